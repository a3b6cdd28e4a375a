//! The baseline: the leaks that a project knows of and has not fixed yet.

pub mod file;
pub mod outdated;
mod places;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

pub use self::places::Places;
use crate::config::wildcards;
use crate::error::status;
use crate::model::{BaselineEntry, Kind, Leak, Report};
use crate::rules::random_names;

/// How an entry spells the suite at the project's root, which a report leaves out.
pub const ROOT_SUITE: &str = ".";

impl BaselineEntry {
    /// An entry with no suite holds in all of them, so where the project has several, the root's is spelled out.
    fn of(leak: &Leak, has_suites: bool) -> Self {
        let is_in_root_suite = leak.suite.is_none() && leak.test.is_some() && has_suites;
        let suite = if is_in_root_suite { Some(ROOT_SUITE.into()) } else { leak.suite.clone() };
        let target = match leak.kind {
            Kind::Signal => "*".to_owned(),
            Kind::Connect if !leak.target.starts_with(['/', '@']) => wildcards::escape(&leak.portable_target),
            Kind::Exec | Kind::Env => wildcards::escape(&leak.portable_target),
            _ => random_names::generalise(&wildcards::escape(&leak.portable_target)),
        };
        Self {
            suite,
            test: leak.test.clone(),
            kind: leak.kind,
            target: target.into(),
            database: leak.database.as_deref().map(|name| random_names::generalise(&wildcards::escape(name)).into()),
            tier: leak.tier.clone(),
            note: None,
        }
    }

    fn holds_for(&self, database: Option<&str>) -> bool {
        self.database.as_deref().is_none_or(|own| database.is_some_and(|database| wildcards::matches(own, database)))
    }

    fn holds_in(&self, suite: Option<&str>, tier: Option<&str>) -> bool {
        self.suite.as_deref().is_none_or(|own| own == suite.unwrap_or(ROOT_SUITE))
            && self.tier.as_deref().is_none_or(|own| Some(own) == tier)
    }
}

/// A test, a kind, and a target unless that is a pattern.
type Key = (Option<Arc<str>>, Kind, Option<Arc<str>>);

#[derive(Default)]
pub struct Baseline {
    pub entries: Vec<BaselineEntry>,
    positions: HashMap<Key, Vec<usize>>,
}

/// What an update did.
pub struct Update {
    pub baseline: Baseline,
    pub added: usize,
    pub removed: usize,
}

impl Baseline {
    pub fn new(mut entries: Vec<BaselineEntry>) -> Self {
        entries.sort();
        entries.dedup();
        let mut positions = HashMap::<Key, Vec<usize>>::new();
        for (position, entry) in entries.iter().enumerate() {
            let key = (entry.test.clone(), entry.kind, wildcards::literal(&entry.target).map(Into::into));
            positions.entry(key).or_default().push(position);
        }
        Self { entries, positions }
    }

    /// The positions of the entries that match this leak.
    fn matching(&self, leak: &Leak) -> impl Iterator<Item = usize> {
        let with_target = move |target: Option<Arc<str>>| {
            // Shared set-up is outside any test, so an entry with no test holds for it, whether it has a name or not.
            let tests = [leak.test.clone()].into_iter().chain(leak.scope.then_some(None));
            tests.flat_map(move |test| self.positions.get(&(test, leak.kind, target.clone()))).flatten().copied()
        };
        // An entry for a connection may have the address, where a later run knows the host's name.
        let by_address = (leak.host.is_some() && leak.target != leak.portable_target).then_some(&leak.target);
        let spellings = move || [&leak.portable_target].into_iter().chain(by_address);
        let matches_target = move |&position: &usize| {
            spellings().any(|spelling| wildcards::matches(&self.entries[position].target, spelling))
        };
        let holds_here = |&position: &usize| {
            let entry = &self.entries[position];
            entry.holds_in(leak.suite.as_deref(), leak.tier.as_deref()) && entry.holds_for(leak.database.as_deref())
        };
        spellings()
            .flat_map(move |spelling| with_target(Some(spelling.clone())))
            .chain(with_target(None).filter(matches_target))
            .filter(holds_here)
    }

    pub fn has(&self, leak: &Leak) -> bool {
        self.matching(leak).next().is_some()
    }

    /// The entries that nothing in the report matches.
    pub fn unmatched<'a>(&'a self, report: &Report) -> impl Iterator<Item = &'a BaselineEntry> + use<'a> {
        // A baseline that was written where set 2 is enforced must hold where it only warns.
        let matched: HashSet<_> =
            report.leaks.iter().chain(&report.warned).flat_map(|leak| self.matching(leak)).collect();
        self.entries.iter().enumerate().filter(move |(position, _)| !matched.contains(position)).map(|(_, entry)| entry)
    }

    /// Marks the report's known leaks, and lists its stale entries.
    pub fn apply(&self, report: &mut Report) {
        for leak in report.leaks.iter_mut().chain(&mut report.warned) {
            leak.known = self.has(leak);
        }
        // A call that was not judged may have been a known leak, so then no entry counts as stale.
        let completed = if report.unjudged.is_empty() { Completed::new(report) } else { Completed::default() };
        report.stale = self.unmatched(report).filter(|entry| completed.covers(entry)).cloned().collect();
        report.settle();
    }

    /// Returns this baseline without the report's stale entries and with its new leaks. [`Self::apply`] must have been
    /// called on the report.
    pub fn updated(&self, report: &Report) -> Update {
        let has_suites = report.tests.iter().any(|test| test.suite.is_some())
            || report.leaks.iter().any(|leak| leak.suite.is_some())
            || self.entries.iter().any(|entry| entry.suite.is_some());
        let new_leaks = report.leaks.iter().filter(|leak| !leak.known);
        let new: BTreeSet<_> = new_leaks.map(|leak| BaselineEntry::of(leak, has_suites)).collect();
        let kept = self.entries.iter().filter(|entry| report.stale.binary_search(entry).is_err()).cloned();
        Update { added: new.len(), removed: report.stale.len(), baseline: Self::new(kept.chain(new).collect()) }
    }
}

/// The suite and the tier in which a test ran.
type Setting<'a> = (Option<&'a str>, Option<&'a str>);

/// The tests that ran to their end, and so had the chance to leak, each with the settings in which it did. The key `None`
/// stands for the command as a whole.
#[derive(Default)]
struct Completed<'a>(HashMap<Option<&'a str>, HashSet<Setting<'a>>>);

impl<'a> Completed<'a> {
    fn new(report: &'a Report) -> Self {
        let mut completed = HashMap::<_, HashSet<_>>::new();
        let finished =
            report.tests.iter().filter(|test| test.finished).map(|test| (&*test.name, &test.suite, &test.tier));
        // A test that only TESTFENCE_TEST names is seen only when it leaks.
        let leaked = report.leaks.iter().filter_map(|leak| Some((leak.test.as_deref()?, &leak.suite, &leak.tier)));
        for (test, suite, tier) in finished.chain(leaked) {
            completed.entry(Some(test)).or_default().insert((suite.as_deref(), tier.as_deref()));
        }
        for test in &report.unfinished_tests {
            completed.remove(&Some(&*test.name));
        }
        // A status of `CEILING` or above means that the command was cut short or never started.
        let ran_to_end = |command_status| command_status < status::CEILING;
        if ran_to_end(report.command_status) && report.shards.iter().all(|shard| ran_to_end(shard.command_status)) {
            let tiers = report.shards.iter().map(|shard| shard.tier.as_deref());
            completed.insert(None, tiers.chain([report.tier.as_deref()]).map(|tier| (None, tier)).collect());
        }
        Self(completed)
    }

    fn covers(&self, entry: &BaselineEntry) -> bool {
        self.0.get(&entry.test.as_deref()).into_iter().flatten().any(|&(suite, tier)| entry.holds_in(suite, tier))
    }
}
