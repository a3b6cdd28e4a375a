//! The `testfence` command. `docs/architecture.md` has the map.

#![deny(unsafe_code)]

mod blame;
mod cli;
mod config;
mod env_contract;
mod error;
mod gates;
mod guard;
mod isolate;
mod judge;
mod lanes;
mod model;
mod os;
mod report;
mod rules;
mod run;
mod runners;
mod text;
mod trace;

use std::process::ExitCode;

fn main() -> ExitCode {
    let status = cli::parse().and_then(cli::commands::dispatch);
    ExitCode::from(status.unwrap_or_else(|error| error.tell()))
}
