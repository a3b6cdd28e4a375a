//! The `testfence` command. `docs/architecture.md` has the map.

#![deny(unsafe_code)]

mod adapters;
mod blame;
mod cli;
mod commands;
mod config;
mod error;
mod guard;
mod isolate;
mod judge;
mod lanes;
mod os;
mod parity;
mod redis;
mod report;
mod rules;
mod run;
mod text;
mod trace;

use std::process::ExitCode;

fn main() -> ExitCode {
    let status = cli::parse().and_then(commands::dispatch);
    ExitCode::from(status.unwrap_or_else(|error| error.tell()))
}
