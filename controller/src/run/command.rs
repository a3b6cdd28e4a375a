//! The run's first command.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::Access;
use testfence_policy::call::{At, Call};

use super::environment::Variable;
use super::launcher::Launcher;
use super::surroundings::Changes;
use crate::error::{Error, Result};
use crate::guard::Guard;
use crate::model::{Answer, Caller};
use crate::os::{self, Pid, signals};
use crate::{runners, text};

/// The file that a shell would run for this name, given its `PATH` and its working directory.
pub fn find_program(name: &Path, path: Option<&OsStr>, directory: &Path) -> Option<PathBuf> {
    if text::bytes(name).contains(&b'/') {
        return Some(directory.join(name)).filter(|file| file.exists());
    }
    let folders = std::env::split_paths(path.unwrap_or("/bin:/usr/bin".as_ref()));
    let mut candidates = folders.map(|folder| directory.join(folder).join(name));
    candidates.find(|file| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok())
}

pub fn start(
    launcher: &Launcher,
    guard: &Guard,
    words: &[OsString],
    changes: &Changes,
    variables: &[Variable],
) -> Result<Pid> {
    let name = text::of(&words[0]);
    let program = find_program(words[0].as_ref(), changes.get("PATH").as_deref(), Path::new(""));
    // No shim is there yet to ask about this first exec.
    if let Some(program) = program.as_ref().filter(|_| !guard.judge.sight.kernel_lane) {
        let call = Call::Exec(At::cwd(text::bytes(program), true));
        if !matches!(guard.decide(&Caller::own(), &call), Answer::Proceed) {
            return Err(Error::NotRunnable(name, io::Error::from_raw_os_error(libc::EACCES)));
        }
    }
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    changes.apply(&mut command);
    for variable in variables {
        command.env(variable.name, variable.applied_to(changes.get(variable.name).as_deref()));
    }
    runners::lend_to(&mut command, &guard.files);
    let mut command = os::fit_to_shim(command, program.as_deref());
    signals::restore_in(&mut command);
    // A Ctrl-C that came before the command did must still be passed on to it.
    signals::INTERRUPTIONS.into_iter().for_each(|signal| _ = signals::take(signal));
    launcher.start(command).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Error::NotFound(name),
        _ => Error::NotRunnable(name, error),
    })
}
