//! End-to-end tests: real programs under the real binary.
//!
//! Each test works in a scratch [`support::World`], so it is harmless even if the guard is broken.
//! `scripts/setup` installs the tools that they drive.

pub mod support;

mod isolation;
mod leaks;
mod platforms;
mod reporting;
mod runners;
