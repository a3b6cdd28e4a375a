//! How each runner's adapter gets into a process. The adapters themselves are in `adapters/`.

use std::path::Path;

use testfence_policy::patch::Place;

use crate::run::environment::Variable;

/// Words in a command line that mark a runner, which gets its adapter even in a cleared environment.
pub const RUNNERS: &[&str] = &["pytest", "py.test"];

/// `installed` has the contents of `adapters/`, and `_run` is this run's own directory.
pub fn variables(installed: &Path, _run: &Path) -> Vec<Variable> {
    vec![Variable::new("PYTHONPATH", installed.join("python"), Place::Front(b':'))]
}
