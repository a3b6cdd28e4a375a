//! The two halves of `auto`: putting the detector in place, and guarding a runner that it has found.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use testfence_policy::auto::{DETECTOR_FILE, OUT_OF_REACH, SWITCH_VARIABLE, is_detector, libraries, means_off};
use testfence_policy::runners::{out_of_reach, recognise};

use super::{Handover, Options, become_command};
use crate::config::Environment;
use crate::error::{Context, Result};
use crate::state::install::Installed;
use crate::{cli, os, report, state, text};

pub fn run(options: &Options, environment: &Environment) -> Result<u8> {
    let (flags, command) = (options.flags_from_anywhere()?, &options.run.command);
    let switched_on = (SWITCH_VARIABLE, OsStr::new("on"));
    if state::is_guarded(environment) {
        report::say("warning: `auto` has no effect here, because a run guards all of this command already");
        return Err(become_command(command, &[switched_on]));
    }
    let words = command.iter().map(text::bytes);
    if recognise(words.clone()).is_some() {
        return guard(flags, command, environment);
    }
    if let Some((runner, launcher)) = out_of_reach(words) {
        report::say(&format!("warning: {} is not guarded, because {launcher}{OUT_OF_REACH}", runner.name));
    }
    let installed = Installed::find_or_make(environment)?;
    let directory = state::auto::prepare(&installed, &flags)
        .context(format_args!("put the files of `auto` in {}", text::of(&installed.directory)))?;
    let mut preloaded =
        environment.non_empty(os::PRELOAD_VARIABLE).and_then(state::without_detector).unwrap_or_default();
    if !preloaded.is_empty() {
        preloaded.push(":");
    }
    preloaded.push(directory.join(DETECTOR_FILE));
    let variables = [switched_on, (os::PRELOAD_VARIABLE, &preloaded)];
    #[cfg(target_os = "macos")]
    return Err(super::macos::become_first(command, &variables, &installed, environment));
    #[cfg(not(target_os = "macos"))]
    Err(become_command(command, &variables))
}

pub fn run_handed_over(Handover { directory, mut command }: Handover, environment: &Environment) -> Result<u8> {
    let program = command.remove(0);
    // The first word is what the user typed, and so is best for the report. But a parent may put anything there.
    if os::find_program(command[0].as_ref(), environment.get("PATH"), Path::new("")) != Some(program.clone().into()) {
        command[0] = Path::new(if text::bytes(&program).contains(&b'/') { "" } else { "." }).join(program).into();
    }
    if state::is_guarded(environment) {
        return Err(become_command(&command, &[]));
    }
    guard(flags_in(&directory)?, &command, environment)
}

/// The options of the `auto` that this process is below. They hold for a run that a person or a plugin starts, too.
pub fn inherited_flags(environment: &Environment) -> Result<Option<Vec<OsString>>> {
    let is_off = environment.get(SWITCH_VARIABLE).is_some_and(|value| means_off(text::bytes(value)));
    let preloaded = text::bytes(environment.get(os::PRELOAD_VARIABLE).unwrap_or_default());
    let directory = libraries(preloaded).find(|path| is_detector(path)).and_then(|path| text::path(path).parent());
    directory.filter(|directory| !is_off && directory.exists()).map(flags_in).transpose()
}

fn flags_in(directory: &Path) -> Result<Vec<OsString>> {
    state::auto::options_in(directory).context("read the options that `testfence auto` was given")
}

/// Does what `testfence FLAGS -- COMMAND` does.
fn guard(flags: Vec<OsString>, command: &[OsString], environment: &Environment) -> Result<u8> {
    let words = ["testfence".into(), "run".into()].into_iter().chain(flags).chain(["--".into()]);
    let mut parsed = cli::parse_words(words.chain(command.iter().cloned()).collect(), environment)?;
    if let cli::Command::Run(options) = &mut parsed {
        options.is_automatic = true;
    }
    cli::dispatch(parsed, environment)
}
