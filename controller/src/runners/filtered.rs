//! Carries the shim through a launcher that filters the environment, as tox and `env -i` do.
//!
//! The kernel lane guards such a launcher's children anyway. But only the shim can give an adapter to a runner that
//! starts further down, behind a shell script or a package manager. So the guard's variables go back in for the exec,
//! and the shim takes them out again as the program starts. It then does the same at that program's own execs.

use std::ffi::OsString;
use std::path::Path;

use testfence_policy::patch::RUNS_VARIABLE;

use super::{Changes, Launch, Starter};
use crate::state::RUN_ID;
use crate::{os, text};

const PYTHONPATH: &str = "PYTHONPATH";
/// Its `sitecustomize` takes itself and the next directory off `PYTHONPATH`.
const PYTHON_CLEANER: &str = "launchers/python";
/// Python 2 writes these beside the source.
pub const OLD_BYTECODE: [&str; 2] = ["launchers/python/sitecustomize.pyc", "launchers/python/sitecustomize.pyo"];

/// For a command that is no runner, and whose environment lacks the guard's variables.
pub fn carry_shim(launch: &Launch, starter: &Starter, changes: &mut Changes) {
    let Some(shim) = starter.shim else { return };
    // A test that filters an environment gets just what it asked for, and is named for its children's leaks anyway.
    if starter.may_be_a_test() {
        return;
    }
    // A launcher that lets the shim through, as turbo does, only needs the rest put back.
    if launch.variable(os::PRELOAD_VARIABLE).is_some_and(|list| std::env::split_paths(list).any(|path| path == shim)) {
        changes.keeps_guard = true;
        return;
    }
    // Without the shim in it, nothing would take the variables out of the program's sight.
    let Some(program) = launch.executable() else { return };
    let interpreter = os::interpreter_of(&program).ok().flatten();
    if !matches!(os::beyond_the_shim(interpreter.as_ref().unwrap_or(&program)), Ok(None)) {
        return;
    }
    changes.keeps_guard = true;
    for name in [RUNS_VARIABLE, RUN_ID, os::PRELOAD_VARIABLE] {
        changes.restore_at_start(name, launch.variable(name));
    }
    // Any Python program may import a runner, and Python reads its variable only after the shim has started.
    let loads_site = runs_python(interpreter.as_ref().unwrap_or(&program)) && !ignores_variables(launch);
    match python_path(launch).filter(|_| loads_site) {
        Some(path) => changes.set(PYTHONPATH, Some(path)),
        None => changes.restore_at_start(PYTHONPATH, launch.variable(PYTHONPATH)),
    }
}

fn runs_python(program: &Path) -> bool {
    let name = program.file_name().map(text::of).unwrap_or_default();
    name.starts_with("python") || name.starts_with("pypy")
}

/// Whether Python has `-I`, `-E` or `-S`, under which it loads no `sitecustomize` from `PYTHONPATH`.
fn ignores_variables(launch: &Launch) -> bool {
    let options =
        launch.words.iter().skip(1).take_while(|word| word.starts_with('-') && !matches!(&***word, "-m" | "-c"));
    options
        .filter(|word| !["--", "-W", "-X"].iter().any(|start| word.starts_with(start)))
        .any(|word| word.contains(['I', 'E', 'S']))
}

fn python_path(launch: &Launch) -> Option<OsString> {
    let mut path =
        OsString::from(format!("{}:{}", launch.adapter(PYTHON_CLEANER).ok()?, launch.adapter("python").ok()?));
    if let Some(theirs) = launch.variable(PYTHONPATH).filter(|theirs| !theirs.is_empty()) {
        path.push(":");
        path.push(theirs);
    }
    Some(path)
}
