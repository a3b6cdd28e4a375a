//! Follows what the run does with its variables.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use crate::config::Settings;
use crate::config::contract::Contract;
use crate::judge::members::Members;
use crate::judge::{Caller, Finding};
use crate::os::{self, Pid};
use crate::report::Kind;
use crate::rules::{Effect, Role, Rule};
use crate::text;

#[derive(Default)]
pub struct Watch(Mutex<State>);

#[derive(Default)]
struct State {
    processes: HashMap<Pid, Process>,
    /// Every declared variable that something has set or passed on.
    used: BTreeSet<String>,
    /// The shipped variables that each finished test lacked. `None` before the first.
    lacked_by_all: Option<BTreeSet<String>>,
}

#[derive(Default)]
struct Process {
    /// The undeclared variables that it has set, which its children then inherit.
    undeclared: BTreeSet<Vec<u8>>,
    /// Those that an earlier test left set. Restoring a saved environment sets them again.
    left_over: BTreeSet<Vec<u8>>,
    /// Those that it has passed on in its current test. A search of `PATH` tries many execs.
    passed: BTreeSet<Vec<u8>>,
    /// The shipped variables that it does not have with their shipped value.
    lacks: BTreeSet<String>,
    /// Those that it has lacked at some time in its current test.
    test_lacked: Option<BTreeSet<String>>,
}

impl State {
    fn finish(&mut self, test_lacked: Option<BTreeSet<String>>) {
        if let Some(lacked) = test_lacked {
            self.lacked_by_all.get_or_insert_with(|| lacked.clone()).retain(|name| lacked.contains(name));
        }
    }
}

impl Watch {
    /// `entry` is `NAME=value`, or a bare name for a removal. `is_passed`: it is for a child.
    pub fn observe(
        &self,
        settings: &Settings,
        members: &Members,
        caller: &Caller,
        entry: &[u8],
        is_passed: bool,
    ) -> Option<Finding> {
        let (contract, mut parts) = (&settings.env, entry.splitn(2, |&byte| byte == b'='));
        let (name, value) = (text::of_bytes(parts.next()?), parts.next());
        let in_tier = settings.run.tier.iter().flat_map(|tier| &tier.variables).any(|(declared, _)| *declared == name);
        let is_ours = name == "REDIS_URL" && settings.run.redis.is_some();
        let mut state = self.0.lock().unwrap();
        if let Some(shipped) = contract.shipped.get(&name) {
            let process = state.processes.entry(caller.pid()).or_default();
            if value != Some(shipped.as_bytes()) {
                process.lacks.insert(name.clone());
                process.test_lacked.iter_mut().for_each(|lacked| _ = lacked.insert(name.clone()));
            } else if !is_passed {
                process.lacks.remove(&name);
            }
        }
        if contract.shipped.contains_key(&name) || contract.overrides.contains_key(&name) || in_tier || is_ours {
            let is_inherited = is_passed && contract.shipped.get(&name).map(String::as_bytes) == value;
            state.used.extend((!is_inherited).then_some(name));
            return None;
        }
        if !contract.watched.has(name.as_bytes()) {
            return None;
        }
        if is_passed {
            // Only whoever first set it is to blame.
            let was_set =
                |pid: &Pid| state.processes.get(pid).is_some_and(|process| process.undeclared.contains(entry));
            if members.chain(caller.pid()).iter().any(was_set)
                || os::environment(caller.pid()).iter().any(|own| own == entry)
            {
                return None;
            }
            state.processes.entry(caller.pid()).or_default().passed.insert(entry.to_vec()).then_some(())?;
        } else {
            let process = state.processes.entry(caller.pid()).or_default();
            process.undeclared.retain(|old| !old.starts_with(format!("{name}=").as_bytes()));
            process.undeclared.insert(value.map(|_| entry.to_vec())?);
            (!process.left_over.contains(entry)).then_some(())?;
        }
        Some(undeclared(contract, name))
    }

    pub fn begin_test(&self, pid: Pid) {
        let mut state = self.0.lock().unwrap();
        let process = state.processes.entry(pid).or_default();
        process.passed.clear();
        process.left_over = process.undeclared.clone();
        let before = process.test_lacked.replace(process.lacks.clone());
        state.finish(before);
    }

    /// `started_with` gives a variable's value in the command's own environment.
    pub fn warnings(&self, contract: &Contract, started_with: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let mut state = self.0.lock().unwrap();
        for process in std::mem::take(&mut state.processes).into_values() {
            state.finish(process.test_lacked);
        }
        // testfence itself sets an override that has a value, and no lane sees a variable being read.
        let unused = contract
            .overrides
            .iter()
            .filter(|(name, declared)| declared.value.is_none() && !state.used.contains(*name));
        let unused = unused.map(|(name, declared)| format!("nothing used the override {name} ({})", declared.origin));
        let never_reached = contract.shipped.iter().filter(|(name, value)| {
            started_with(name).as_ref() != Some(value)
                || state.lacked_by_all.as_ref().is_some_and(|lacked| lacked.contains(*name))
        });
        unused
            .chain(never_reached.map(|(name, _)| format!("{name} never reached a test with its shipped value")))
            .collect()
    }
}

fn undeclared(contract: &Contract, name: String) -> Finding {
    let base =
        contract.base.as_deref().and_then(|base| base.path.file_name()).map_or("a base file".to_owned(), text::of);
    let rule = Rule::built_in(Effect::Live, "[env] watch", Role::Plain, "");
    let fix = format!("ship it in {base}, or declare it under [env.override]: {name} = {{ reason = \"…\" }}");
    let because = format!("{name} is watched, and is in neither {base} nor [env.override]");
    Finding { because, ..Finding::new(Kind::Env, name, &rule, fix) }
}
