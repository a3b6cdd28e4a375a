//! Works out the entries that `--update-baseline` writes.

use std::collections::{BTreeSet, HashSet};

use super::{Baseline, History, ROOT_SUITE, database_pattern, folders, target_globs, target_pattern, test_globs};
use crate::config::project::Project;
use crate::config::wildcards;
use crate::model::{BaselineEntry, Kind, Leak, Report};

const BATCH_LEN: usize = 4096;

/// What an update did.
pub struct Update {
    pub baseline: Baseline,
    pub added: usize,
    pub removed: usize,
}

impl Baseline {
    /// Returns this baseline without its stale entries, and with entries for the report's other leaks. [`Self::apply`]
    /// must have been called on the report. If it can't be pruned as asked, the report gets a warning.
    pub fn update(&self, report: &mut Report, prunes: bool, project: &Project) -> Update {
        let mut dropped = report.stale.clone();
        if prunes {
            let pruning = super::prune::plan(self, report, project);
            dropped.extend(pruning.dropped);
            report.warnings.extend(pruning.warning);
        }
        let has_suites = report.tests.iter().any(|test| test.suite.is_some())
            || report.leaks.iter().any(|leak| leak.suite.is_some())
            || self.entries.iter().any(|entry| entry.suite.is_some());
        // The leaks are looked up afresh, because one may have been known only through an entry that is dropped.
        let kept = self.without(dropped);
        let new = kept.new_entries(report, has_suites);
        report.warnings.extend(warnings_of_vague(&new));
        let (added, has_creations) = (new.len(), kept.entries.iter().any(|entry| entry.creates));
        let mut baseline = Self::new(new.into_iter().chain(kept.entries).collect());
        // An old entry for a creation is stale once a new entry accounts for the same file.
        if added > 0 && has_creations {
            baseline = baseline.without(baseline.stale(report, project));
        }
        Update { added, removed: (self.entries.len() + added).saturating_sub(baseline.entries.len()), baseline }
    }

    fn without(&self, mut dropped: Vec<BaselineEntry>) -> Self {
        dropped.sort_unstable();
        Self::new(self.entries.iter().filter(|entry| dropped.binary_search(entry).is_err()).cloned().collect())
    }

    fn new_entries(&self, report: &Report, has_suites: bool) -> Vec<BaselineEntry> {
        let (mut history, mut leaks) = (History::default(), Vec::new());
        for leak in &report.leaks {
            let found = self.look_up(leak, &mut history);
            // A file that is known only because its folder was missing gets an entry too, to hold in a used home.
            if found.direct.is_empty() && !found.is_needed_folder {
                leaks.push(leak);
            }
        }
        remove_implied_folders(&mut leaks);
        let mut entries = Vec::new();
        // Many leaks may give the same entry, so the repeats go before they can pile up.
        for batch in leaks.chunks(BATCH_LEN) {
            let mut more = batch.iter().map(|leak| entry_for(leak, has_suites, &history)).collect();
            remove_repeats(&mut more);
            entries.append(&mut more);
        }
        target_globs::widen(&mut entries);
        for entry in entries.iter_mut().filter(|entry| wildcards::literal(&entry.target).is_none()) {
            // A random name is created in any home. Only a missing folder suggests that the files were its first ones.
            entry.creates &= entry.created_path().is_some_and(|folder| history.was_missing(&folder, &entry.tier));
        }
        remove_repeats(&mut entries);
        test_globs::widen(&mut entries);
        remove_repeats(&mut entries);
        entries
    }
}

fn warnings_of_vague(entries: &[BaselineEntry]) -> impl Iterator<Item = String> {
    let paths = entries.iter().filter(|entry| matches!(entry.kind, Kind::Write | Kind::Read));
    let vague = BTreeSet::from_iter(paths.map(|entry| &*entry.target).filter(|target| folders::is_vague(target)));
    vague.into_iter().map(|target| {
        format!("the baseline's new target {target}, for a name that looks random, covers other files too; narrow it if you can")
    })
}

/// A folder that was made needs no entry if the same test wrote inside it, since that write's entry holds for its parents.
fn remove_implied_folders(leaks: &mut Vec<&Leak>) {
    fn key<'a>(leak: &'a Leak, folder: &'a str) -> impl Eq + std::hash::Hash + use<'a> {
        (&leak.tier, &leak.suite, &leak.test, folder)
    }
    let is_made_folder = |leak: &Leak| leak.makes_folder() && !leak.blocked;
    let mut empty: HashSet<_> =
        leaks.iter().filter(|leak| is_made_folder(leak)).map(|&leak| key(leak, &leak.portable_target)).collect();
    for &leak in leaks.iter().filter(|leak| leak.kind == Kind::Write) {
        for folder in folders::above(&leak.portable_target) {
            empty.remove(&key(leak, folder));
        }
    }
    leaks.retain(|&leak| !is_made_folder(leak) || empty.contains(&key(leak, &leak.portable_target)));
}

/// An entry with no suite holds in all of them, so where the project has several, the root's is spelled out.
fn entry_for(leak: &Leak, has_suites: bool, history: &History) -> BaselineEntry {
    let is_in_root_suite = leak.suite.is_none() && leak.test.is_some() && has_suites;
    let is_in_new_folder =
        || folders::parent(&leak.portable_target).is_some_and(|folder| history.was_missing(folder, &leak.tier));
    let target = target_pattern(leak);
    BaselineEntry {
        suite: if is_in_root_suite { Some(ROOT_SUITE.into()) } else { leak.suite.clone() },
        test: leak.test.clone(),
        kind: leak.kind,
        database: database_pattern(leak).map(Into::into),
        tier: leak.tier.clone(),
        creates: leak.creates() || leak.may_create() && is_in_new_folder(),
        // The refusal hid whatever the test would have written in the folder.
        below: leak.makes_folder() && leak.blocked && !folders::is_vague(&target),
        note: None,
        target: if *target == *leak.portable_target { leak.portable_target.clone() } else { target.into() },
    }
}

/// Makes one entry of those that differ only in `creates` and `below`.
fn remove_repeats(entries: &mut Vec<BaselineEntry>) {
    entries.sort_unstable();
    entries.dedup_by(|next, kept| {
        let is_repeat = *kept == BaselineEntry { creates: kept.creates, below: kept.below, ..next.clone() };
        if is_repeat {
            kept.creates &= next.creates;
            kept.below |= next.below;
        }
        is_repeat
    });
}
