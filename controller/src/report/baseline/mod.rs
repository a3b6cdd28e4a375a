//! The leaks that a project knows of, and has yet to mend.

pub mod file;
mod pattern;
mod places;
mod random;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

pub use self::places::Places;
use crate::error::status;
use crate::model::{BaselineEntry, Kind, Leak, Report};

impl BaselineEntry {
    fn of(leak: &Leak) -> Self {
        let target = match leak.kind {
            Kind::Signal => "*".to_owned(),
            Kind::Connect if !leak.target.starts_with(['/', '@']) => pattern::escape(&leak.portable_target),
            Kind::Exec | Kind::Env => pattern::escape(&leak.portable_target),
            _ => random::generalise(&pattern::escape(&leak.portable_target)),
        };
        Self { test: leak.test.clone(), kind: leak.kind, target: target.into(), tier: leak.tier.clone(), note: None }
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
            let key = (entry.test.clone(), entry.kind, pattern::literal(&entry.target).map(Into::into));
            positions.entry(key).or_default().push(position);
        }
        Self { entries, positions }
    }

    fn matching(&self, leak: &Leak) -> impl Iterator<Item = usize> {
        let under = |target| self.positions.get(&(leak.test.clone(), leak.kind, target)).into_iter().flatten().copied();
        let fits = |&position: &usize| pattern::matches(&self.entries[position].target, &leak.portable_target);
        let holds =
            |&position: &usize| self.entries[position].tier.is_none() || self.entries[position].tier == leak.tier;
        under(Some(leak.portable_target.clone())).chain(under(None).filter(fits)).filter(holds)
    }

    pub fn has(&self, leak: &Leak) -> bool {
        self.matching(leak).next().is_some()
    }

    /// The entries that none of these leaks matches.
    pub fn unmatched(&self, leaks: &[Leak]) -> impl Iterator<Item = &BaselineEntry> {
        let matched: HashSet<_> = leaks.iter().flat_map(|leak| self.matching(leak)).collect();
        self.entries.iter().enumerate().filter(move |(position, _)| !matched.contains(position)).map(|(_, entry)| entry)
    }

    /// Marks the report's known leaks, and lists its stale entries.
    pub fn apply(&self, report: &mut Report) {
        for leak in &mut report.leaks {
            leak.known = self.has(leak);
        }
        // A call that was not judged may have been a known leak, so then no entry counts as stale.
        let ran = if report.unjudged.is_empty() { Ran::new(report) } else { Ran::default() };
        report.stale = self.unmatched(&report.leaks).filter(|entry| ran.covers(entry)).cloned().collect();
        report.settle();
    }

    /// Without the stale entries and with the new leaks of a report that this baseline was applied to.
    pub fn updated(&self, report: &Report) -> Update {
        let new: BTreeSet<_> = report.leaks.iter().filter(|leak| !leak.known).map(BaselineEntry::of).collect();
        let kept = self.entries.iter().filter(|entry| report.stale.binary_search(entry).is_err()).cloned();
        Update { added: new.len(), removed: report.stale.len(), baseline: Self::new(kept.chain(new).collect()) }
    }
}

/// What ran to its end, and so had its chance to leak: each test, or with none the whole command, by tier.
#[derive(Default)]
struct Ran<'a>(HashMap<Option<&'a str>, HashSet<Option<&'a str>>>);

impl<'a> Ran<'a> {
    fn new(report: &'a Report) -> Self {
        let mut ran = HashMap::<_, HashSet<_>>::new();
        let finished = report.tests.iter().filter(|test| test.finished).map(|test| (&*test.name, &test.tier));
        // A test that only TESTFENCE_TEST names is heard of only when it leaks.
        let leaked = report.leaks.iter().filter_map(|leak| Some((leak.test.as_deref()?, &leak.tier)));
        for (test, tier) in finished.chain(leaked) {
            ran.entry(Some(test)).or_default().insert(tier.as_deref());
        }
        for test in &report.unfinished_tests {
            ran.remove(&Some(&*test.name));
        }
        // From here up, a status says that the command was cut short or never began.
        let is_whole = |command_status| command_status < status::CEILING;
        if is_whole(report.command_status) && report.shards.iter().all(|shard| is_whole(shard.command_status)) {
            let tiers = report.shards.iter().map(|shard| shard.tier.as_deref());
            ran.insert(None, tiers.chain([report.tier.as_deref()]).collect());
        }
        Self(ran)
    }

    fn covers(&self, entry: &BaselineEntry) -> bool {
        let tiers = self.0.get(&entry.test.as_deref());
        tiers.is_some_and(|tiers| entry.tier.is_none() || tiers.contains(&entry.tier.as_deref()))
    }
}
