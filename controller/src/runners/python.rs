//! pytest and unittest, whose adapters come by a `sitecustomize` module on `PYTHONPATH`.

use std::path::Path;

use testfence_policy::patch::Place;

use super::Launch;
use crate::model::{Language, Runner};
use crate::state::Variable;

/// Python 2 writes these beside the source, where later versions use `__pycache__`.
pub const OLD_BYTECODE: [&str; 2] = ["python/sitecustomize.pyc", "python/sitecustomize.pyo"];

/// The variable that every process gets. `installed` has the contents of `adapters/`.
pub fn variable(installed: &Path) -> Variable {
    Variable::new("PYTHONPATH", installed.join("python"), Place::Front(b':'))
}

/// Whether the command is the runner's own program, or Python running that as a script or a module.
pub(super) fn starts(runner: &Runner, launch: &Launch) -> bool {
    let names: Vec<_> = launch.names().collect();
    let Some(position) = names.iter().position(|name| runner.programs.contains(name)) else { return false };
    let is_python = names[0].starts_with("python") || names[0].starts_with("pypy");
    let follows_options = || names[1..position].iter().all(|word| word.starts_with('-') && *word != "-c");
    position == 0 || is_python && (names[position - 1] == "-m" || follows_options())
}

/// Whether a Python runner is named at all, as in `uv run pytest`. Such a command keeps
/// [`variable`] even if its environment was cleared.
pub(super) fn may_start_runner(launch: &Launch) -> bool {
    launch.names().filter_map(Runner::with_program).any(|runner| runner.language() == Some(Language::Python))
}
