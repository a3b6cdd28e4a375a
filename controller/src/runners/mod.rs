//! How each runner's adapter gets into a process. The adapters themselves are in `adapters/`.
//!
//! Python's is there for every process, and wakes when a runner is imported. The other languages'
//! variables would show in ordinary programs, so they are lent only to a command that is a runner.

mod go;
mod junit;
mod launch;
mod node;

use std::path::Path;
use std::process::Command;

use testfence_policy::patch::{EXEC_MESSAGE, Place};

use self::launch::{Launch, Setting};
use crate::config::Environment;
use crate::model::{Answer, Caller};
use crate::state::Variable;
use crate::state::files::RunFiles;
use crate::state::install::Installed;
use crate::{os, text};

/// Says what a command needs in its environment, or `None` if it is not this adapter's runner.
type Adapter = fn(&Launch) -> Option<Vec<Setting>>;

/// Each with the words in a command line that make the shim ask whether it is that runner's.
const ADAPTERS: &[(&[&str], Adapter)] = &[
    (PYTHON_RUNNERS, python),
    (&["jest", "mocha", "node", "nodejs", "vitest"], node::adapt),
    (&["go", "gotestsum"], go::adapt),
    (&["bats-exec-test"], bats),
    (&["rspec"], rspec),
    (&["java"], junit::adapt),
];
const PYTHON_RUNNERS: &[&str] = &["py.test", "pytest", "unittest"];

/// Python 2 writes these beside the source, where later versions use `__pycache__`.
pub const OLD_BYTECODE: [&str; 2] = ["python/sitecustomize.pyc", "python/sitecustomize.pyo"];

pub fn runners() -> impl Iterator<Item = &'static str> {
    ADAPTERS.iter().flat_map(|(words, _)| words.iter().copied())
}

/// What every process gets. `installed` has the contents of `adapters/`.
pub fn variable(installed: &Path) -> Variable {
    Variable::new("PYTHONPATH", installed.join("python"), Place::Front(b':'))
}

/// Gives the run's first command its adapter, which the shim does for all later ones.
pub fn lend_to(command: &mut Command, inherited: &Environment, files: &RunFiles, installed: &Installed) {
    for (name, value) in
        changes(&Launch::of_command(command, inherited, files.directory(), installed)).unwrap_or_default()
    {
        os::set_variable(command, name, value.as_deref());
    }
}

/// Answers the shim's question about an exec. `None` if the message is something else.
pub fn hear(caller: &Caller, message: &[u8], files: &RunFiles, installed: &Installed) -> Option<Answer> {
    let launch = Launch::of_message(message.strip_prefix(EXEC_MESSAGE)?, caller.pid(), files.directory(), installed);
    let file = changes(&launch).and_then(|changes| {
        let mut entries = Vec::new();
        for (name, value) in changes {
            entries.extend(name.bytes());
            entries.extend(value.iter().flat_map(|value| b"=".iter().chain(text::bytes(value))));
            entries.push(0);
        }
        // The shim can't map an empty file.
        entries.push(0);
        files.unnamed(|out| out.write_all(&entries)).ok()
    });
    Some(file.map_or(Answer::Fail(libc::ENOTDIR), Answer::File))
}

fn changes(launch: &Launch) -> Option<Vec<Setting>> {
    ADAPTERS.iter().filter_map(|(_, adapt)| adapt(launch)).reduce(|all, more| [all, more].concat())
}

/// It needs only [`variable`], which a runner gets even in a cleared environment.
fn python(launch: &Launch) -> Option<Vec<Setting>> {
    launch.names().any(|name| PYTHON_RUNNERS.contains(&name)).then(Vec::new)
}

fn bats(launch: &Launch) -> Option<Vec<Setting>> {
    launch.names().take(2).find(|name| *name == "bats-exec-test")?;
    let (ours, theirs) = (launch.adapter("bats/testfence.bash")?, launch.variable("BASH_ENV"));
    if theirs.is_some_and(|theirs| theirs == &*ours) {
        return Some(Vec::new());
    }
    Some(vec![("BASH_ENV", Some(ours.into())), ("TESTFENCE_BASH_ENV", theirs.map(Into::into))])
}

fn rspec(launch: &Launch) -> Option<Vec<Setting>> {
    let program = launch.names().next()?;
    let is_launcher = ["ruby", "jruby", "bundle"].iter().any(|name| program.starts_with(name));
    (program == "rspec" || is_launcher && launch.names().any(|name| name == "rspec")).then_some(())?;
    Some(vec![launch.with_option("SPEC_OPTS", &format!("--require={}", launch.adapter("rspec/testfence.rb")?))])
}
