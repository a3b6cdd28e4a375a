//! Gets the detector into a launcher that macOS would keep it out of, by running that launcher's twin.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use testfence_policy::auto::SWITCH_VARIABLE;

use super::{Handover, become_command, exec};
use crate::config::Environment;
use crate::error::{Error, Result};
use crate::os::{self, Twins, Way};
use crate::state::install::Installed;
use crate::{report, state, text};

/// Replaces this process with the command that `auto` was given. It returns only if that fails.
pub fn become_first(
    words: &[OsString],
    variables: &[(&str, &OsStr)],
    installed: &Installed,
    environment: &Environment,
) -> Error {
    match os::find_program(words[0].as_ref(), environment.get("PATH"), Path::new("")) {
        Some(path) => become_fitted(&path, words, variables, installed, environment),
        None => become_command(words, variables),
    }
}

/// The detector can't make a twin, so it hands a launcher's first start to this command.
pub fn start_as_twin(Handover { command, .. }: Handover, environment: &Environment) -> Result<u8> {
    let installed = Installed::find_or_make(environment)?;
    Err(become_fitted(command[0].as_ref(), &command[1..], &[], &installed, environment))
}

fn become_fitted(
    path: &Path,
    words: &[OsString],
    variables: &[(&str, &OsStr)],
    installed: &Installed,
    environment: &Environment,
) -> Error {
    let (mut command, way) = os::fit_to_detector(path, words, Twins { base: &installed.base, shim: &installed.shim() });
    command.envs(variables.iter().copied());
    if let Way::None(why) = way {
        // `testfence auto -- true` is how a shell's start-up file tries `auto`.
        if !path.ends_with("true") {
            let name = text::printable(&text::of(path));
            report::say(&format!("warning: no runner that {name} starts is guarded, because {why}"));
        }
        // Otherwise a detector in this process would hand the launcher back, and a start-up file would start `auto` again.
        command.env(SWITCH_VARIABLE, "off");
        let others = environment.get(os::PRELOAD_VARIABLE).and_then(state::without_detector);
        os::set_variable(&mut command, os::PRELOAD_VARIABLE, others.as_deref());
    }
    exec(command, &words[0])
}
