//! The leaks of a run, while it runs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use super::{Kind, Leak, Outcome, Process, Report, Test, TestRun, Unguarded, VERSION, mask};
use crate::config::Mode;

/// Whether a leak fails its test and the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    New,
}

type Key = (Option<Arc<str>>, Kind, Arc<str>);

fn key(leak: &Leak) -> Key {
    (leak.test.clone(), leak.kind, leak.target.clone())
}

#[derive(Default)]
pub struct Ledger {
    leaks: Vec<Leak>,
    positions: HashMap<Key, usize>,
    texts: HashSet<Arc<str>>,
    chains: HashSet<Arc<[Process]>>,
    unguarded: BTreeSet<Unguarded>,
}

fn share<T: ?Sized + Eq + Hash>(known: &mut HashSet<Arc<T>>, value: &mut Arc<T>) {
    match known.get(value) {
        Some(same) => *value = same.clone(),
        None => drop(known.insert(value.clone())),
    }
}

impl Ledger {
    pub fn has(&self, leak: &Leak) -> bool {
        self.positions.contains_key(&key(leak))
    }

    /// Returns the entry that the leak went into.
    pub fn record(&mut self, mut leak: Leak) -> (Arc<Leak>, Standing) {
        for text in
            [&mut leak.call, &mut leak.rule, &mut leak.because].into_iter().chain(&mut leak.test).chain(&mut leak.at)
        {
            share(&mut self.texts, text);
        }
        let position = *self.positions.entry(key(&leak)).or_insert(self.leaks.len());
        match self.leaks.get_mut(position) {
            Some(entry) => entry.count += 1,
            None => {
                share(&mut self.chains, &mut leak.processes);
                self.leaks.push(leak);
            }
        }
        (self.leaks[position].clone().into(), Standing::New)
    }

    pub fn note(&mut self, unguarded: Unguarded) {
        self.unguarded.insert(unguarded);
    }

    pub fn into_report(mut self, outcome: Outcome) -> Report {
        let tier: Option<Arc<str>> = outcome.tier.map(Into::into);
        for leak in &mut self.leaks {
            leak.tier = tier.clone();
            leak.audited = outcome.mode == Mode::Audit;
        }
        let stored = |test: TestRun| Test {
            name: test.name,
            seconds: test.duration.as_micros() as f64 / 1e6,
            finished: test.is_finished,
            scope: test.is_scope,
            tier: tier.clone(),
        };
        let mut report = Report {
            version: VERSION,
            run_id: outcome.run_id,
            command: mask::command_line(outcome.command),
            command_status: outcome.command_status,
            mode: outcome.mode,
            lanes: outcome.lanes,
            peak_memory_bytes: outcome.peak_memory_bytes,
            tests: outcome.tests.into_iter().map(stored).collect(),
            tier,
            ceiling: outcome.ceiling,
            warnings: outcome.warnings,
            unguarded: self.unguarded.into_iter().collect(),
            leaks: self.leaks,
            ..Report::default()
        };
        report.settle();
        report
    }
}
