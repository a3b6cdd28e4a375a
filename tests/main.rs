//! End-to-end tests: real programs under the real binary.
//!
//! Each test works in a scratch [`support::World`], so it is harmless even if the guard is broken.
//! `scripts/test` installs the tools that they drive.

mod support;

mod auto;
mod commands;
mod defaults;
mod faults;
mod isolation;
mod lanes;
mod leaks;
mod processes;
mod reporting;
mod repository;
mod rules;
mod runners;
mod shadow;
