//! Finds the entries whose leak no longer happens.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::{Baseline, History, folders, places};
use crate::config::project::Project;
use crate::config::wildcards;
use crate::error::status;
use crate::model::{BaselineEntry, Kind, Leak, Report};

/// What a report's leaks say about a baseline's entries.
pub struct Survey<'a> {
    /// The entries that no leak matched.
    pub unmatched: Vec<&'a BaselineEntry>,
    /// The leaks that create their target, sorted by it.
    creations: Vec<Creation<'a>>,
}

struct Creation<'a> {
    leak: &'a Leak,
    has_entry: bool,
    /// Whether an entry says that its test writes the target even where that exists.
    is_always_written: bool,
}

impl Baseline {
    pub(super) fn survey<'a>(&'a self, report: &'a Report) -> Survey<'a> {
        let (mut is_matched, mut creations) = (vec![false; self.entries.len()], Vec::new());
        let mut history = History::default();
        // A baseline that was written where set 2 is enforced must hold where it only warns.
        for leak in report.leaks.iter().chain(&report.warned) {
            let found = self.look_up(leak, &mut history);
            for &position in found.direct.iter().chain(&found.unreached) {
                is_matched[position] = true;
            }
            if leak.may_create() {
                let is_always_written = found.direct.iter().any(|&position| !self.entries[position].creates);
                creations.push(Creation { leak, has_entry: !found.direct.is_empty(), is_always_written });
            }
        }
        creations.sort_unstable_by_key(|creation| &creation.leak.portable_target);
        let unmatched = self.entries.iter().zip(is_matched).filter(|(_, is_matched)| !is_matched);
        Survey { unmatched: unmatched.map(|(entry, _)| entry).collect(), creations }
    }

    /// The entries that nothing in the report matches.
    pub fn unmatched(&self, report: &Report) -> Vec<BaselineEntry> {
        if self.entries.is_empty() { Vec::new() } else { self.survey(report).unmatched.into_iter().cloned().collect() }
    }

    pub(super) fn stale(&self, report: &Report, project: &Project) -> Vec<BaselineEntry> {
        // A call that was not judged may have been a known leak, so then no entry counts as stale.
        if self.entries.is_empty() || !report.unjudged.is_empty() {
            return Vec::new();
        }
        let survey = self.survey(report);
        let completed = Completed::new(report, &survey.unmatched);
        let mut suspects = survey.unmatched.clone();
        suspects.retain(|entry| completed.covers(entry) && !survey.existed_before_run(entry, project));
        // If a test has stopped writing to an application's folder, it would not have created the files there either.
        let mended: HashSet<_> = suspects
            .iter()
            .filter(|entry| !survey.another_test_was_first(entry))
            .map(|entry| test_and_application(entry))
            .collect();
        let mut stale =
            suspects.into_iter().filter(|entry| mended.contains(&test_and_application(entry))).cloned().collect();
        self.spare_doubtful(&mut stale, report, project);
        stale
    }
}

fn test_and_application(entry: &BaselineEntry) -> impl Eq + Hash {
    (&entry.tier, &entry.suite, &entry.test, entry.kind, folders::application(&entry.target).unwrap_or(&entry.target))
}

impl Survey<'_> {
    /// Whether the entry's target was there before its test needed it, so that the run says nothing about the entry.
    pub fn had_nothing_to_create(&self, entry: &BaselineEntry, project: &Project) -> bool {
        self.another_test_was_first(entry) || self.existed_before_run(entry, project)
    }

    fn another_test_was_first(&self, entry: &BaselineEntry) -> bool {
        // Without `creates`, only an entry for one folder can be for a creation.
        let is_one_path = wildcards::literal(&entry.target).is_some();
        if entry.kind != Kind::Write || !entry.creates && !is_one_path {
            return false;
        }
        self.creations_from(wildcards::fixed_start(&entry.target)).any(|creation| {
            let leak = creation.leak;
            let could_be_anyones = match (is_one_path, leak.makes_folder()) {
                (true, true) => entry.creates || leak.diverted,
                (true, false) => entry.creates && !creation.is_always_written,
                // Two tests that both have an entry for `tmp*` each make their own files.
                (false, _) => !creation.has_entry,
            };
            could_be_anyones && !leak.blocked && wildcards::matches(&entry.target, &leak.portable_target)
        })
    }

    fn existed_before_run(&self, entry: &BaselineEntry, project: &Project) -> bool {
        if !entry.creates {
            return false;
        }
        let Some(path) = entry.created_path() else { return false };
        let was_created =
            |path: &str| self.creations_from(path).next().is_some_and(|first| &*first.leak.portable_target == path);
        !folders::above(&path).chain([&*path]).any(was_created)
            && places::on_this_machine(&path, project).symlink_metadata().is_ok()
    }

    /// The creations whose target begins with this text.
    fn creations_from(&self, start: &str) -> impl Iterator<Item = &Creation<'_>> {
        let first = self.creations.partition_point(|creation| &*creation.leak.portable_target < start);
        self.creations[first..].iter().take_while(move |creation| creation.leak.portable_target.starts_with(start))
    }
}

/// A status of `CEILING` or above means that a command was cut short or never started.
pub fn was_cut_short(report: &Report) -> bool {
    let of_shards = report.shards.iter().map(|shard| shard.command_status);
    of_shards.chain([report.command_status]).any(|status| status >= status::CEILING)
}

/// A test that had the chance to leak.
#[derive(Clone, Copy)]
pub struct TestThatRan<'a> {
    pub id: &'a str,
    pub suite: Option<&'a str>,
    pub tier: Option<&'a str>,
}

/// The tests that finished or leaked. A test that only TESTFENCE_TEST names is seen only when it leaks.
pub fn tests_that_ran(report: &Report) -> impl Iterator<Item = TestThatRan<'_>> {
    let finished = report.tests.iter().filter(|test| test.finished).map(|test| (&*test.name, &test.suite, &test.tier));
    let leaked = report.leaks.iter().filter_map(|leak| Some((leak.test.as_deref()?, &leak.suite, &leak.tier)));
    finished.chain(leaked).map(|(id, suite, tier)| TestThatRan { id, suite: suite.as_deref(), tier: tier.as_deref() })
}

/// The suite and the tier in which a test ran.
type Setting<'a> = (Option<&'a str>, Option<&'a str>);

/// For each test that some entries name, the settings in which it ran to its end. The key `None` stands for the command
/// as a whole.
struct Completed<'a>(HashMap<Option<String>, HashSet<Setting<'a>>>);

impl<'a> Completed<'a> {
    fn new(report: &'a Report, entries: &[&BaselineEntry]) -> Self {
        let wanted: HashSet<_> = entries.iter().flat_map(|entry| exact_ids(entry)).flatten().collect();
        let mut completed = HashMap::<_, HashSet<_>>::new();
        for test in tests_that_ran(report).filter(|test| wanted.contains(test.id)) {
            completed.entry(Some(test.id.to_owned())).or_default().insert((test.suite, test.tier));
        }
        for test in &report.unfinished_tests {
            completed.remove(&Some(test.name.to_string()));
        }
        if !was_cut_short(report) {
            let tiers = report.shards.iter().map(|shard| shard.tier.as_deref());
            completed.insert(None, tiers.chain([report.tier.as_deref()]).map(|tier| (None, tier)).collect());
        }
        Self(completed)
    }

    /// A glob is never covered, because no run can show that all of its tests ran.
    fn covers(&self, entry: &BaselineEntry) -> bool {
        let mut settings = exact_ids(entry).filter_map(|id| self.0.get(&id)).flatten();
        settings.any(|&(suite, tier)| entry.holds_in(suite, tier))
    }
}

/// The ids that an entry's `test` spells out. An id with a star of its own may be written with or without an escape.
fn exact_ids(entry: &BaselineEntry) -> impl Iterator<Item = Option<String>> {
    let test = entry.test.as_deref();
    let unescaped = test.filter(|test| test.contains('*')).and_then(wildcards::literal);
    [test.map(str::to_owned)].into_iter().chain(unescaped.map(Some))
}
