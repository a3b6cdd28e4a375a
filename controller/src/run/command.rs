//! The run's first command.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;

use testfence_policy::call::{At, Call, Invocation};
use testfence_policy::patch::RUNS_VARIABLE;

use super::launcher::Launcher;
use crate::config::CommandEnvironment;
use crate::error::{Error, Result};
use crate::guard::Guard;
use crate::model::{Answer, Caller};
use crate::os::{self, Pid, find_program, signals};
use crate::state::{self, Variable};
use crate::text;

pub fn start(
    launcher: &Launcher,
    guard: &Guard,
    words: &[OsString],
    environment: &CommandEnvironment,
    variables: &[Variable],
) -> Result<Pid> {
    let name = text::of(&words[0]);
    let program = find_program(words[0].as_ref(), environment.get("PATH"), Path::new(""));
    // No shim is loaded yet, so without the kernel lane nothing else would judge this first exec.
    if let Some(program) = &program
        && !guard.has_kernel_lane()
    {
        let arguments = Vec::from_iter(words[1..].iter().map(text::bytes)).join(&0);
        let display = |name| text::bytes(environment.get(&text::of_bytes(name)).unwrap_or_default());
        let invocation = Invocation::new(&arguments, Invocation::DISPLAY_VARIABLES.map(display));
        let call = Call::ExecWith(At::cwd(text::bytes(program), true), invocation);
        if !matches!(guard.decide(&Caller::own(), &call), Answer::Proceed) {
            return Err(Error::NotRunnable(name, io::Error::from_raw_os_error(libc::EACCES)));
        }
    }
    let prepare = |words: &[OsString]| {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        environment.apply_to(&mut command);
        // Within a run, `testfence auto` has nothing left to do.
        let preloaded = environment.get(os::PRELOAD_VARIABLE).and_then(state::without_detector);
        os::set_variable(&mut command, os::PRELOAD_VARIABLE, preloaded.as_deref());
        // A list of runs that have all ended would make the command look unguarded.
        if state::outer_runs(&guard.settings().project.environment).is_empty() {
            command.env_remove(RUNS_VARIABLE);
        }
        for variable in variables {
            let is_preload = variable.name == os::PRELOAD_VARIABLE;
            let current = if is_preload { preloaded.as_deref() } else { environment.get(variable.name) };
            command.env(variable.name, variable.applied_to(current));
        }
        command
    };
    let as_given = prepare(words);
    let changes = guard.changes_for_first(&as_given);
    let mut command = changes.words.as_deref().map_or(as_given, prepare);
    for (name, value) in &changes.variables {
        os::set_variable(&mut command, name, value.as_deref());
    }
    let mut command = os::fit_to_shim(command, program.as_deref());
    signals::restore_in(&mut command);
    os::descriptors::restore_limit_in(&mut command);
    // A Ctrl-C that came before the command did must still be passed on to it.
    signals::INTERRUPTIONS.into_iter().for_each(|signal| _ = signals::take(signal));
    launcher.start(command).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => not_found(name, program.as_deref()),
        _ => {
            // The command is not at fault, and a run that was never made must not be called clean.
            if os::is_shortage(&error) {
                guard.count_unjudged(&error);
            }
            Error::NotRunnable(name, error)
        }
    })
}

/// The kernel says the same of a missing program and of one whose interpreter is missing.
fn not_found(name: String, program: Option<&Path>) -> Error {
    let Some(program) = program.filter(|program| program.is_file()) else { return Error::NotFound(name) };
    let missing = match os::interpreter_of(program) {
        Ok(Some(interpreter)) if !interpreter.exists() => format!("its interpreter {}", text::of(interpreter)),
        _ => "the loader that it needs, which may be another libc's,".to_owned(),
    };
    Error::NoInterpreter(name, missing)
}
