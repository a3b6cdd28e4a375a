//! `[[test]]`: a call that is a leak for other tests is judged again, under its own test's rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::sync::{Arc, Mutex};

use testfence_policy::call::Call;

use super::Guard;
use crate::blame::Owner;
use crate::config::Exception;
use crate::judge::{Judge, Verdict};
use crate::model::{Caller, Origin, TestRun};
use crate::text;

/// Each exception is known by its position in the settings.
#[derive(Default)]
pub struct Exceptions {
    /// A judge for each set of exceptions that some test has needed.
    judges: Mutex<HashMap<Vec<usize>, Arc<Judge>>>,
    used: Mutex<BTreeSet<usize>>,
}

impl Guard {
    pub(super) fn judge_with(&self, exceptions: &[usize]) -> io::Result<Arc<Judge>> {
        let mut judges = self.exceptions.judges.lock().unwrap();
        if !judges.contains_key(exceptions) {
            judges.insert(exceptions.to_vec(), self.judge.with_exceptions(exceptions)?.into());
        }
        Ok(judges[exceptions].clone())
    }

    /// The judge that has every exception that a test has used.
    pub(super) fn judge_with_used(&self) -> io::Result<Arc<Judge>> {
        let used = Vec::from_iter(self.exceptions.used.lock().unwrap().iter().copied());
        self.judge_with(&used)
    }

    fn exceptions_of(&self, owner: &Owner) -> Vec<usize> {
        owner.vouched_name.as_ref().map(|test| self.exceptions_for(test, owner.origin.as_ref())).unwrap_or_default()
    }

    /// A runner's ids may start from the project's root or from a suite, depending on its arguments. Both spellings match.
    fn exceptions_for(&self, test: &str, origin: Option<&Origin>) -> Vec<usize> {
        let from_root = self.ledger().suite_of(origin).map(|suite| format!("{suite}/{test}"));
        let spellings = [Some(test), from_root.as_deref()].into_iter().flatten();
        Vec::from_iter(BTreeSet::from_iter(spellings.flat_map(|id| self.settings().exceptions_for(id))))
    }

    /// `verdict` is the one for a test that has no exception.
    pub(super) fn with_exceptions(&self, caller: &Caller, call: &Call, verdict: Verdict) -> io::Result<Verdict> {
        if self.settings().exceptions.is_empty() {
            return Ok(verdict);
        }
        let chain = || self.members().chain(caller.pid());
        let owner = match &verdict {
            Verdict::Leak(finding) if !finding.is_vital => {
                self.blame.owner_of_leak(caller, &chain()?, finding, &self.settings().project)
            }
            Verdict::Gated(_) => self.blame.owner_of_connection(caller, &chain()?),
            _ => return Ok(verdict),
        };
        let exceptions = self.exceptions_of(&owner);
        if exceptions.is_empty() {
            return Ok(verdict);
        }
        let own_verdict = self.judge_with(&exceptions)?.judge(caller, call);
        let is_milder = |other: &Verdict| match (&verdict, other) {
            (_, Verdict::Leak(_) | Verdict::Unknown(_)) => false,
            (Verdict::Gated(server), Verdict::Gated(own_server)) => server.rules != own_server.rules,
            _ => true,
        };
        if is_milder(&own_verdict) {
            self.note_use(&exceptions, |judge| is_milder(&judge.judge(caller, call)))?;
        }
        Ok(own_verdict)
    }

    /// Whether a test's exceptions lift the warning that set 2 gives about its call.
    pub(super) fn is_excepted_from_warning(&self, owner: &Owner, caller: &Caller, call: &Call) -> io::Result<bool> {
        let (exceptions, is_lifted) =
            (self.exceptions_of(owner), |judge: &Judge| judge.warning(caller, call).is_none());
        if exceptions.is_empty() || !is_lifted(&*self.judge_with(&exceptions)?) {
            return Ok(false);
        }
        self.note_use(&exceptions, is_lifted).map(|()| true)
    }

    /// Of exceptions that together have let a call through, those count as used that would do so alone. If none would, all do.
    fn note_use(&self, exceptions: &[usize], suffices: impl Fn(&Judge) -> bool) -> io::Result<()> {
        let mut sufficient = Vec::new();
        for &position in exceptions.iter().filter(|_| exceptions.len() > 1) {
            if suffices(&*self.judge_with(&[position])?) {
                sufficient.push(position);
            }
        }
        self.exceptions.used.lock().unwrap().extend(if sufficient.is_empty() { exceptions } else { &sufficient });
        Ok(())
    }

    /// A warning for each exception whose tests have run, and have not needed it.
    pub(super) fn unused_exceptions(&self, tests: &[TestRun]) -> Vec<String> {
        if self.settings().exceptions.is_empty() {
            return Vec::new();
        }
        let mut counts = BTreeMap::<usize, usize>::new();
        for test in tests.iter().filter(|test| test.is_finished && !test.is_scope) {
            for position in self.exceptions_for(&test.name, test.origin.as_ref()) {
                *counts.entry(position).or_default() += 1;
            }
        }
        let used = self.exceptions.used.lock().unwrap();
        let warning = |(position, count): (usize, usize)| {
            let Exception { origin, patterns, .. } = &self.settings().exceptions[position];
            format!(
                "the [[test]] for {} ({origin}) was not needed by the {} that ran",
                patterns.join(", "),
                text::counted(count, "matching test")
            )
        };
        counts.into_iter().filter(|(position, _)| !used.contains(position)).map(warning).collect()
    }
}
