//! Recognises a test runner as it starts, and gets its adapter into it. `policy/src/runners/` lists the
//! runners, and the adapters themselves are in `controller/adapters/`.
//!
//! Python's adapter is there for every process, and wakes when a runner is imported. The other
//! languages' variables would show in ordinary programs, so only a command that is a runner gets them.
//!
//! The launchers above a runner are dealt with here too: those that cache results, and those that filter the environment.

mod bats;
mod bun;
mod changes;
mod deno;
mod filtered;
mod go;
mod hosts;
mod junit;
mod launch;
mod node;
mod php;
pub mod python;
mod result_caches;
mod ruby;
mod started;
mod starter;

use std::ffi::OsString;

pub use self::changes::Changes;
pub use self::filtered::OLD_BYTECODE;
pub use self::launch::Launch;
pub use self::started::StartedRunners;
pub use self::starter::Starter;
use crate::model::{Language, Runner};

/// A variable's name, and its new value or `None` to remove it.
pub type VariableChange = (&'static str, Option<OsString>);

/// The changes that load an adapter, or the reason why this command can't have it.
type Injection = Result<Vec<VariableChange>, String>;

/// The words in a command line that make the shim ask whether it is a runner's or a launcher's.
pub fn trigger_words() -> impl Iterator<Item = &'static str> {
    let with_adapters = Runner::all().filter(|runner| runner.language().is_some());
    with_adapters.flat_map(|runner| runner.programs.iter().copied()).chain(result_caches::trigger_words())
}

/// The runner that a command starts, if it is one that takes an adapter.
pub fn recognise(launch: &Launch) -> Option<&'static Runner> {
    Runner::all().find(|runner| match runner.language() {
        Some(Language::Python) => python::starts(runner, launch),
        Some(Language::Node) => node::starts(runner, launch),
        Some(Language::Go) => go::test_command(launch).is_some(),
        Some(Language::Bash) => launch.names().take(2).any(|name| runner.programs.contains(&name)),
        Some(Language::Ruby) => ruby::starts(runner, launch),
        Some(Language::Php) => php::starts(runner, launch),
        Some(Language::Bun) => bun::starts(runner, launch),
        Some(Language::Deno) => deno::starts(runner, launch),
        Some(Language::Java) => junit::starts(runner, launch),
        None => false,
    })
}

/// How a command must change, given the runner that it was recognised as.
pub fn changes_for(launch: &Launch, runner: Option<&Runner>, starter: &Starter) -> Changes {
    let mut changes = Changes::default();
    result_caches::take_back(launch, starter, &mut changes);
    // Each step builds on the options that the one before it has left.
    result_caches::turn_off(&launch.with(&changes), starter, &mut changes);
    let launch = &launch.with(&changes);
    if let Some(runner) = runner {
        log::debug!("runner: process {} starts {} (program: {})", launch.starter, runner.name, launch.words[0]);
    }
    let hosted = || hosts::language_of(launch).filter(|_| !starter.may_be_a_test());
    if let Some(language) = runner.and_then(Runner::language).or_else(hosted) {
        match inject(language, launch, &mut changes) {
            Ok(()) => changes.keeps_guard = true,
            Err(why) => log::debug!("runner: it gets no adapter: {why}"),
        }
    }
    changes.keeps_guard |= python::may_start_runner(launch);
    if launch.is_filtered && !changes.keeps_guard {
        filtered::carry_shim(launch, starter, &mut changes);
    }
    changes
}

fn inject(language: Language, launch: &Launch, changes: &mut Changes) -> Result<(), String> {
    let variables = match language {
        Language::Python => python::inject(launch)?,
        Language::Node => node::inject(launch)?,
        Language::Go => go::inject(launch)?,
        Language::Bash => bats::inject(launch)?,
        Language::Ruby => ruby::inject(launch)?,
        Language::Php => php::inject(launch, changes)?,
        Language::Bun => bun::inject(launch, changes)?,
        Language::Deno => deno::inject(launch, changes)?,
        Language::Java => {
            changes.words = Some(junit::with_agent(launch)?);
            log::debug!("runner: its adapter comes by -javaagent");
            Vec::new()
        }
    };
    changes.compiles_adapter_in = go::compiles_adapter_in(&variables);
    for (name, value) in variables {
        log::debug!("runner: its adapter comes by {name}");
        changes.set(name, value);
    }
    Ok(())
}
