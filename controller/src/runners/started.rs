//! Finds the runners that started, but whose adapter never spoke or stepped aside. Their leaks may have no test's name.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Launch;
use crate::model::Runner;
use crate::os::{self, Pid};

/// With one of these, a runner is not expected to run any test.
const NO_TEST_FLAGS: &[&str] = &[
    "--version",
    "-V",
    "--help",
    "-h",
    "--init",
    "--markers",
    "--fixtures",
    "--listTests",
    "--showConfig",
    "--clearCache",
    "--passWithNoTests",
    "--dry-run",
];

#[derive(Default)]
pub struct StartedRunners(Mutex<State>);

#[derive(Default)]
struct State {
    /// For each runner that has yet to speak, the processes that started it.
    silent: BTreeMap<&'static str, HashSet<Pid>>,
    /// The runners that have spoken. One start that speaks is enough, since some start helpers that run no test.
    working: BTreeSet<&'static str>,
    /// The processes that have sent a message.
    speakers: HashSet<Pid>,
    has_adapter_failed: bool,
}

impl StartedRunners {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `chain` gives the starting process and its ancestors.
    pub fn note_start(&self, runner: &'static Runner, launch: &Launch, chain: impl FnOnce() -> Vec<Pid>) {
        let mut flags = launch.words.iter().filter_map(|word| word.split('=').next());
        if flags.any(|flag| NO_TEST_FLAGS.contains(&flag)) || self.state().working.contains(runner.name) {
            return;
        }
        let chain = chain();
        let mut state = self.state();
        // Where a test starts a runner, or a fake of one, that test is named for its leaks anyway.
        if !chain.iter().any(|pid| state.speakers.contains(pid)) {
            state.silent.entry(runner.name).or_default().insert(launch.starter);
        }
    }

    /// For a runner whose adapter is known to be in place, so that it is silent only if no test runs.
    pub fn note_ready(&self, name: &[u8]) {
        if let Some(runner) = Runner::all().find(|runner| runner.name.as_bytes() == name) {
            let mut state = self.state();
            state.silent.remove(runner.name);
            state.working.insert(runner.name);
        }
    }

    /// `chain` gives the speaking process and its ancestors.
    pub fn note_message(&self, speaker: Pid, chain: impl FnOnce() -> Vec<Pid>) {
        let mut state = self.state();
        if !state.speakers.insert(speaker) || state.silent.is_empty() {
            return;
        }
        // The controller starts the first command, and is in no chain.
        let ancestors: Vec<_> = chain().into_iter().chain([os::own_pid()]).collect();
        let State { silent, working, .. } = &mut *state;
        silent.retain(|&name, starters| {
            let has_spoken = ancestors.iter().any(|pid| starters.contains(pid));
            if has_spoken {
                working.insert(name);
            }
            !has_spoken
        });
    }

    pub fn note_error(&self) {
        self.state().has_adapter_failed = true;
    }

    /// The run's one warning about adapters that stepped aside, if any did.
    pub fn error_warning(&self) -> Option<String> {
        let warning = "an adapter stepped aside after an error of its own, so leaks may have no test's name; \
                       TESTFENCE_LOG=FILE shows the error";
        self.state().has_adapter_failed.then(|| warning.to_owned())
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |name| {
            format!(
                "{name} started, but its adapter never reported a test, so its leaks may have no test's name; \
                 TESTFENCE_LOG=FILE may show why"
            )
        };
        let state = self.state();
        // An adapter's error explains the silence better.
        if state.has_adapter_failed { Vec::new() } else { state.silent.keys().map(warning).collect() }
    }
}
