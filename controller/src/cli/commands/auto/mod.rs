//! `testfence auto -- CMD`
//!
//! This process preloads the detector and becomes CMD, so signals, job control and the exit status are CMD's own. The
//! detector then starts testfence again for each runner.

mod detector;
#[cfg(target_os = "macos")]
mod macos;
mod options;

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use testfence_policy::auto::SWITCH_VARIABLE;

pub use self::detector::{inherited_flags, run, run_handed_over};
#[cfg(target_os = "macos")]
pub use self::macos::start_as_twin;
pub use self::options::Options;
use crate::config::project::Project;
use crate::config::{self, Environment, Settings};
use crate::error::Error;
use crate::{os, state, text};

/// The tools that can be told to start each test binary through testfence.
const BUILD_TOOLS: [&str; 3] = ["cargo", "cargo-nextest", "go"];

// What the detector passes on. A doc comment here would show in the help.
#[derive(clap::Args)]
pub struct Handover {
    directory: PathBuf,
    /// The program's file, and then its words.
    #[arg(required = true, num_args = 2.., trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

/// Whether this is a bare `testfence -- BINARY` from cargo's `runner`, Go's `-exec` or a package's script, where `auto` has
/// guarded that tool already. A second run would add nothing, unless it has options or a policy file of its own.
pub fn is_second_wrapping(command: &[OsString], environment: &Environment) -> bool {
    if environment.get(SWITCH_VARIABLE).is_none() || !state::is_guarded(environment) {
        return false;
    }
    let has_options = std::env::args_os().rev().skip(command.len()).filter(|word| word != "--").count() > 1;
    let parent = std::os::unix::process::parent_id() as os::Pid;
    let program = os::executable(parent).ok().flatten();
    let is_by_tool = program.is_some_and(|program| BUILD_TOOLS.iter().any(|name| program.ends_with(name)));
    let script = environment.get("npm_lifecycle_script").map(text::of).unwrap_or_default();
    // A script can also give options as variables.
    let is_by_script =
        script.contains(&format!("testfence -- {}", text::of(&command[0]))) && !script.contains("TESTFENCE_");
    !has_options && (is_by_tool || is_by_script) && has_same_policy_as(parent, environment)
}

/// cargo and Go start each test binary in its own package's folder, which may have a policy file of its own.
fn has_same_policy_as(parent: os::Pid, environment: &Environment) -> bool {
    let policy_file_of = |pid| {
        let project = Project::around(os::working_directory(pid)?, environment).ok()?;
        Settings::for_project(&config::Options::default(), project).ok().map(|settings| settings.file)
    };
    let own = policy_file_of(os::own_pid());
    own.is_some() && own == policy_file_of(parent)
}

/// Replaces this process with the command. It returns only if that fails.
pub fn become_command(words: &[OsString], variables: &[(&str, &OsStr)]) -> Error {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(variables.iter().copied());
    exec(command, &words[0])
}

fn exec(mut command: Command, name: &OsStr) -> Error {
    os::signals::restore_in(&mut command);
    let (error, name) = (command.exec(), text::of(name));
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NotFound(name),
        _ => Error::NotRunnable(name, error),
    }
}
