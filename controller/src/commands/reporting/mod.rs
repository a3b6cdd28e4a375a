//! The commands that work on stored files.

mod init;
mod report;

use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Merge the JSON reports of several shards, and exit as one run would
    Report(report::Options),
    /// Write a starting testfence.toml
    Init,
}

pub fn run(command: Command) -> Result<u8> {
    match command {
        Command::Report(options) => report::run(&options),
        Command::Init => init::run(),
    }
}
