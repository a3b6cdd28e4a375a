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

use self::launch::{Change, Launch};
use crate::guard::Answer;
use crate::judge::Caller;
use crate::run::environment::Variable;
use crate::run::files::RunFiles;
use crate::run::install::Installed;
use crate::text;

/// Words in a command line that make the shim ask whether it is a runner's.
pub const RUNNERS: &[&str] = &[
    "bats-exec-test",
    "go",
    "gotestsum",
    "java",
    "jest",
    "mocha",
    "node",
    "nodejs",
    "py.test",
    "pytest",
    "rspec",
    "unittest",
    "vitest",
];

/// Says what a command needs in its environment, or `None` if it is not this adapter's runner.
type Adapter = fn(&Launch) -> Option<Vec<Change>>;

const ADAPTERS: &[Adapter] = &[python, node::adapt, go::adapt, bats, rspec, junit::adapt];

/// `installed` has the contents of `adapters/`, and `_run` is this run's own directory.
pub fn variables(installed: &Path, _run: &Path) -> Vec<Variable> {
    vec![Variable::new("PYTHONPATH", installed.join("python"), Place::Front(b':'))]
}

/// Gives the run's first command its adapter, which the shim does for all later ones.
pub fn lend_to(command: &mut Command, files: &RunFiles) {
    for (name, value) in changes(&Launch::of_command(command, files.directory())).unwrap_or_default() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}

/// Answers the shim's question about an exec. `None` if the message is something else.
pub fn hear(caller: &Caller, message: &[u8], files: &RunFiles) -> Option<Answer> {
    let launch = Launch::of_message(message.strip_prefix(EXEC_MESSAGE)?, caller.pid(), files.directory());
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

fn changes(launch: &Launch) -> Option<Vec<Change>> {
    ADAPTERS.iter().filter_map(|adapt| adapt(launch)).reduce(|all, more| [all, more].concat())
}

/// Where one of the files of `adapters/` is.
fn installed(name: &str) -> Option<String> {
    Installed::find_or_make().ok().map(|installed| text::of(installed.directory.join(name)))
}

/// It needs only [`variables`], which a runner gets even in a cleared environment.
fn python(launch: &Launch) -> Option<Vec<Change>> {
    launch.names().any(|name| matches!(name, "pytest" | "py.test" | "unittest")).then(Vec::new)
}

fn bats(launch: &Launch) -> Option<Vec<Change>> {
    launch.names().take(2).find(|name| *name == "bats-exec-test")?;
    let (ours, theirs) = (installed("bats/testfence.bash")?, launch.variable("BASH_ENV"));
    if theirs.is_some_and(|theirs| theirs == &*ours) {
        return Some(Vec::new());
    }
    Some(vec![("BASH_ENV", Some(ours.into())), ("TESTFENCE_BASH_ENV", theirs.map(Into::into))])
}

fn rspec(launch: &Launch) -> Option<Vec<Change>> {
    let program = launch.names().next()?;
    let is_launcher = ["ruby", "jruby", "bundle"].iter().any(|name| program.starts_with(name));
    (program == "rspec" || is_launcher && launch.names().any(|name| name == "rspec")).then_some(())?;
    Some(vec![launch.with_option("SPEC_OPTS", &format!("--require={}", installed("rspec/testfence.rb")?))])
}
