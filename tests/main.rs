//! End-to-end tests: real programs under the real binary.
//!
//! Each test works in a scratch [`support::World`], so it is harmless even if the guard is broken.
//! `scripts/test` installs the tools that they drive.

mod support;

mod allowed;
mod bad_input;
mod commands;
mod configuration;
mod connections;
mod daemons;
mod describing;
mod docs;
mod exit_status;
mod exports;
mod faults;
mod incidents;
mod init;
mod isolation;
mod journal;
mod lanes;
mod leaks;
mod load;
mod modes;
mod nesting;
mod other_users;
mod packaging;
mod programs;
mod project;
mod pytest;
mod reporting;
mod resolution;
mod roots;
mod runners;
mod signals;
mod source_lines;
mod start_and_stop;
mod summary;
mod survival;
mod terminal;
mod toolchains;
mod transparency;
mod unguarded;
