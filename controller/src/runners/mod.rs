//! Recognises a test runner as it starts, and gets its adapter into it. `model/runner.rs` lists the
//! runners, and the adapters themselves are in `controller/adapters/`.
//!
//! Python's adapter is there for every process, and wakes when a runner is imported. The other
//! languages' variables would show in ordinary programs, so only a command that is a runner gets them.

mod bats;
mod go;
mod junit;
mod launch;
mod node;
pub mod python;
mod rspec;
mod started;

use std::ffi::OsString;

pub use self::go::compiles_adapter_in;
pub use self::launch::Launch;
pub use self::started::StartedRunners;
use crate::model::{Language, RUNNERS, Runner};
use crate::text;

/// A variable's name, and its new value or `None` to remove it.
pub type VariableChange = (&'static str, Option<OsString>);

/// The changes that load an adapter, or the reason why this command can't have it.
type Injection = Result<Vec<VariableChange>, String>;

/// The words in a command line that make the shim ask whether it is a runner's.
pub fn trigger_words() -> impl Iterator<Item = &'static str> {
    let with_adapters = RUNNERS.iter().filter(|runner| runner.language().is_some());
    with_adapters.flat_map(|runner| runner.programs.iter().copied())
}

/// The runner that a command starts, if it is one that takes an adapter.
pub fn recognise(launch: &Launch) -> Option<&'static Runner> {
    RUNNERS.iter().find(|runner| match runner.language() {
        Some(Language::Python) => python::starts(runner, launch),
        Some(Language::Node) => node::starts(runner, launch),
        Some(Language::Go) => go::test_command(launch).is_some(),
        Some(Language::Bash) => launch.names().take(2).any(|name| runner.programs.contains(&name)),
        Some(Language::Ruby) => rspec::starts(runner, launch),
        Some(Language::Java) => junit::starts(runner, launch),
        None => false,
    })
}

/// How a command's environment must change, given the runner that it was recognised as. `None` if it need not.
///
/// Even an empty list has an effect: the shim then puts the guard's own variables back into a cleared environment.
pub fn changes_for(launch: &Launch, runner: Option<&Runner>) -> Option<Vec<VariableChange>> {
    if let Some(runner) = runner {
        log::debug!("runner: process {} starts {} (program: {})", launch.starter, runner.name, launch.words[0]);
    }
    let language = runner.and_then(Runner::language);
    let injected = language.and_then(|language| {
        let injection = inject(language, launch);
        match &injection {
            Ok(changes) => changes.iter().for_each(|(name, _)| log::debug!("runner: its adapter comes by {name}")),
            Err(why) => log::debug!("runner: it gets no adapter: {why}"),
        }
        injection.ok()
    });
    let removed = if language == Some(Language::Java) { None } else { junit::remove_agent(launch) };
    if injected.is_none() && removed.is_none() && !python::may_start_runner(launch) {
        return None;
    }
    Some(injected.into_iter().chain(removed).flatten().collect())
}

fn inject(language: Language, launch: &Launch) -> Injection {
    match language {
        Language::Python => python::inject(launch),
        Language::Node => node::inject(launch),
        Language::Go => go::inject(launch),
        Language::Bash => bats::inject(launch),
        Language::Ruby => rspec::inject(launch),
        Language::Java => junit::inject(launch),
    }
}

/// The changes in the form that the shim reads, which `testfence_policy::patch::EXEC_MESSAGE` describes.
pub fn encode(changes: &[VariableChange]) -> Vec<u8> {
    let mut entries = Vec::new();
    for (name, value) in changes {
        entries.extend(name.as_bytes());
        if let Some(value) = value {
            entries.push(b'=');
            entries.extend(text::bytes(value));
        }
        entries.push(0);
    }
    // An empty entry ends the list. It also keeps the file from being empty, which the shim could not map.
    entries.push(0);
    entries
}
