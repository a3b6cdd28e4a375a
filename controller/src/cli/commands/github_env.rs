//! Passes a started run to the later steps of a GitHub job, and takes it away again.
//!
//! The runner gives each variable in `GITHUB_ENV` to every later step, a Docker action's container included, where it
//! replaces the image's own value. A variable can be emptied there, but never unset. So only those that load the shim
//! are passed on. The shim adds the rest, such as `PYTHONPATH`, to each program that a step starts.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use testfence_policy::auto::libraries;
use testfence_policy::patch::RUNS_VARIABLE;

use super::stop::StartRecord;
use crate::config::Environment;
use crate::error::{Context, Result};
use crate::state::{self, RUN_ID, Variable};
use crate::{os, text};

const FILE_VARIABLE: &str = "GITHUB_ENV";

pub fn is_available(environment: &Environment) -> bool {
    environment.non_empty(FILE_VARIABLE).is_some()
}

/// Puts the later steps under the run that has these variables.
pub fn pass_on(variables: &[Variable], environment: &Environment) -> Result<()> {
    let needed =
        variables.iter().filter(|variable| [RUN_ID, RUNS_VARIABLE, os::PRELOAD_VARIABLE].contains(&variable.name));
    let values = needed.map(|variable| {
        let value = variable.applied_to(environment.get(variable.name));
        // `testfence auto` covers one command, and not the rest of the job.
        let is_preload = variable.name == os::PRELOAD_VARIABLE;
        (variable.name, if is_preload { state::without_detector(&value).unwrap_or_default() } else { value })
    });
    append(&Vec::from_iter(values), environment)
}

/// Leaves the later steps under only those runs that are still going, which is usually none.
pub fn take_back(environment: &Environment) -> Result<()> {
    // A wrapped command's run has no record, and ends with this step.
    let recorded =
        state::outer_runs(environment).into_iter().filter_map(|run| Some((StartRecord::read_from(&run)?, run)));
    let (records, runs): (Vec<_>, Vec<_>) = recorded.filter(|(record, _)| record.is_in_github_env).unzip();
    let preloaded = environment.get(os::PRELOAD_VARIABLE).and_then(state::without_detector).unwrap_or_default();
    let values = [
        (RUN_ID, records.last().map(|record| record.run_id.clone()).unwrap_or_default().into()),
        (RUNS_VARIABLE, std::env::join_paths(&runs).expect("they were split at the separator")),
        (os::PRELOAD_VARIABLE, if runs.is_empty() { without_shim(&preloaded) } else { preloaded }),
    ];
    append(&values, environment)
}

/// What else the list has stays, whether it was there before `start` or a step has added it since.
fn without_shim(list: &OsStr) -> OsString {
    let others = libraries(text::bytes(list)).filter(|path| !state::install::is_shim(text::path(path)));
    OsString::from_vec(Vec::from_iter(others).join(&b':'))
}

fn append(values: &[(&str, OsString)], environment: &Environment) -> Result<()> {
    let Some(path) = environment.non_empty(FILE_VARIABLE) else { return Ok(()) };
    let entries = Vec::from_iter(values.iter().flat_map(|(name, value)| entry(name, text::bytes(value))));
    let written = open_to_append(Path::new(path)).and_then(|mut file| file.write_all(&entries));
    written.context(format_args!("append to {FILE_VARIABLE}, {}", text::of(path)))
}

/// By rustix, as `stop` must not depend on the shim's verdict.
fn open_to_append(path: &Path) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::from_raw_mode(0o666))?.into())
}

/// A value of several lines goes between two lines of a word that it can't hold.
fn entry(name: &str, value: &[u8]) -> Vec<u8> {
    if !value.contains(&b'\n') {
        return [name.as_bytes(), b"=", value, b"\n"].concat();
    }
    let word = format!("end-{:016x}", os::random());
    [format!("{name}<<{word}\n").as_bytes(), value, format!("\n{word}\n").as_bytes()].concat()
}
