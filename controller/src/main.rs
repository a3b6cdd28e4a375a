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
mod shadow;
mod state;
mod text;
mod trace;

use std::process::ExitCode;

fn main() -> ExitCode {
    let environment = config::Environment::of_this_process();
    let status = cli::parse(&environment).and_then(|command| cli::dispatch(command, &environment));
    ExitCode::from(status.unwrap_or_else(|error| error.print()))
}
