//! The variables that put a command under guard.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use testfence_policy::auto::{is_detector, libraries};
use testfence_policy::patch::{MAX_RUNS, MAX_RUNS_LEN, Patch, Place, RUNS_VARIABLE};

use super::install::Installed;
use crate::config::Environment;
use crate::error::{Error, Result};
use crate::{os, text};

pub const RUN_ID: &str = testfence_policy::patch::RUN_ID_VARIABLE;

/// Something that the command's environment needs, and that the shim puts back at each exec.
pub struct Variable {
    pub name: &'static str,
    value: OsString,
    place: Place,
}

impl Variable {
    pub fn new(name: &'static str, value: impl Into<OsString>, place: Place) -> Self {
        Self { name, value: value.into(), place }
    }

    pub fn patch(&self) -> Patch<'_> {
        Patch { name: self.name.as_bytes(), value: text::bytes(&self.value), place: self.place }
    }

    /// The value for a command that would otherwise have had this one.
    pub fn applied_to(&self, current: Option<&OsStr>) -> OsString {
        // An inner run replaces these two, where a child only has them put back.
        let (patch, current) = (self.patch(), current.filter(|_| ![RUN_ID, RUNS_VARIABLE].contains(&self.name)));
        let patched = patch.mend(current.map(text::bytes));
        patched.map_or_else(|| current.unwrap_or_default().to_owned(), |pieces| OsString::from_vec(pieces.concat()))
    }
}

/// The directories of the runs that already guard this process, outermost first.
pub fn outer_runs(environment: &Environment) -> Vec<PathBuf> {
    let list = environment.get(RUNS_VARIABLE).unwrap_or_default();
    // A run is dropped only if it has surely ended.
    std::env::split_paths(&list).filter(|directory| !matches!(os::exists(directory), Ok(false))).collect()
}

/// Whether a run guards this process. A shell keeps the variables after `testfence stop`, but the run's directory is gone.
pub fn is_guarded(environment: &Environment) -> bool {
    environment.get(RUN_ID).is_some()
        && (environment.get(RUNS_VARIABLE).is_none() || !outer_runs(environment).is_empty())
}

/// A list of libraries to preload, less the one of `testfence auto`. `None` if no other is left.
pub fn without_detector(list: &OsStr) -> Option<OsString> {
    if !libraries(text::bytes(list)).any(is_detector) {
        return Some(list.to_owned());
    }
    let others = Vec::from_iter(libraries(text::bytes(list)).filter(|path| !is_detector(path)));
    (!others.is_empty()).then(|| OsString::from_vec(others.join(&b':')))
}

/// One shim serves all the runs that a process is in, so an outer run's is used if it is the same as ours.
pub fn shim_to_preload(environment: &Environment, installed: &Installed) -> PathBuf {
    let preloaded = environment.get(os::PRELOAD_VARIABLE).unwrap_or_default();
    let outer = std::env::split_paths(preloaded).find(|path| installed.is_same_shim(path) && path.exists());
    outer.unwrap_or_else(|| installed.shim())
}

/// The variables that load the shim, and lead it to the run that has this directory.
pub fn shim_variables(environment: &Environment, shim: &Path, directory: &Path) -> Result<[Variable; 2]> {
    let mut runs = outer_runs(environment);
    runs.push(directory.to_owned());
    let list = std::env::join_paths(&runs).ok().filter(|list| runs.len() <= MAX_RUNS && list.len() <= MAX_RUNS_LEN);
    let list = list.ok_or_else(|| Error::own(format!("runs can be nested only {MAX_RUNS} deep")))?;
    Ok([
        Variable::new(RUNS_VARIABLE, list, Place::Front(b':')),
        Variable::new(os::PRELOAD_VARIABLE, shim, Place::Last(b':')),
    ])
}
