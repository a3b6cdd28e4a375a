//! One module for each command.

pub mod attach;
pub mod auto;
pub mod describing;
mod doctor;
pub mod explain;
mod github_env;
mod init;
pub mod learn;
pub mod look_up;
pub mod policy;
pub mod prune;
pub mod report;
pub mod run;
pub mod start;
pub mod stop;

use std::io::ErrorKind;

use crate::cli::Command;
use crate::config::Environment;
use crate::error::{Context, Result};
use crate::os;

/// Returns the status to exit with.
pub fn dispatch(command: Command, environment: &Environment) -> Result<u8> {
    match command {
        Command::Auto(options) => auto::run(&options, environment),
        Command::AutoRun(handover) => auto::run_handed_over(handover, environment),
        #[cfg(target_os = "macos")]
        Command::AutoTwin(handover) => auto::start_as_twin(handover, environment),
        Command::Run(options) if auto::is_second_wrapping(&options.command, environment) => {
            Err(auto::become_command(&options.command, &[]))
        }
        Command::Run(options) => run::run(options, environment),
        Command::Learn(options) => learn::run(&options, environment),
        Command::Attach(options) => attach::attach(options, environment),
        Command::AttachedRun(options) => attach::run(options, environment),
        Command::LookUp(options) => look_up::run(&options),
        Command::Explain(options) => explain::run(&options, environment),
        Command::Policy(options) => policy::run(&options, environment),
        Command::Doctor => doctor::run(environment),
        Command::Start(options) => start::run(&options, environment),
        Command::Stop(options) => stop::run(&options, environment),
        Command::Prune(options) => prune::run(&options, environment),
        Command::Report(options) => report::run(&options, environment),
        Command::Init => init::run(environment),
        Command::Describing(command) => describing::run(command),
    }
}

/// Writes a command's result to standard output. A closed pipe, as with `| head`, is not an error.
fn print(text: &str) -> Result<()> {
    match os::descriptors::write_all(std::io::stdout(), text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("write to standard output"),
    }
}
