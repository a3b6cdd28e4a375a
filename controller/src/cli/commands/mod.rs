//! One module for each command.

pub mod describing;
mod doctor;
pub mod explain;
mod init;
pub mod policy;
pub mod prune;
pub mod report;
pub mod run;
pub mod start;
pub mod stop;

use std::io::{ErrorKind, Write};

use crate::cli::Command;
use crate::error::{Doing, Result};

/// Returns the status to exit with.
pub fn dispatch(command: Command) -> Result<u8> {
    match command {
        Command::Run(options) => run::run(options),
        Command::Explain(options) => explain::run(&options),
        Command::Policy(options) => policy::run(&options),
        Command::Doctor => doctor::run(),
        Command::Start(options) => start::run(&options),
        Command::Stop(options) => stop::run(&options),
        Command::Prune(options) => prune::run(&options),
        Command::Report(options) => report::run(&options),
        Command::Init => init::run(),
        Command::Describing(command) => describing::run(command),
    }
}

/// Writes a command's result to standard output. A reader that has seen enough is no error.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.doing("write to standard output"),
    }
}
