//! pytest and unittest, whose adapters come by a `sitecustomize` module on `PYTHONPATH`.

use std::path::Path;

use testfence_policy::patch::Place;

use super::{Injection, Launch};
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
    let follows_options = || names[1..position].iter().all(|word| word.starts_with('-') && *word != "-c");
    position == 0 || is_python(names[0]) && (names[position - 1] == "-m" || follows_options())
}

/// Every process has [`variable`] already, so there is nothing to add.
pub(super) fn inject(launch: &Launch) -> Injection {
    let is_short_option = |word: &&String| word.starts_with('-') && !word.starts_with("--") && *word != "-m";
    let mut options = launch.words[1..]
        .iter()
        .take_while(is_short_option)
        .filter(|word| !word.starts_with("-W") && !word.starts_with("-X"));
    match options.find(|word| word.contains(['I', 'E', 'S'])) {
        Some(option) if launch.names().next().is_some_and(is_python) => {
            Err(format!("under {option}, Python does not load a sitecustomize from PYTHONPATH"))
        }
        _ => {
            log::debug!("runner: its adapter comes by PYTHONPATH, and needs Python 3.7 or later");
            Ok(Vec::new())
        }
    }
}

fn is_python(name: &str) -> bool {
    name.starts_with("python") || name.starts_with("pypy")
}

/// Whether a Python runner is named at all, as in `uv run pytest`. Such a command keeps
/// [`variable`] even if its environment was cleared.
pub(super) fn may_start_runner(launch: &Launch) -> bool {
    launch.names().filter_map(Runner::with_program).any(|runner| runner.language() == Some(Language::Python))
}
