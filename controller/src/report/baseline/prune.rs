//! Works out which entries `--prune-baseline` drops, besides the stale ones.

use super::index::names_test;
use super::stale::{self, TestThatRan};
use super::{Baseline, sources};
use crate::config::project::Project;
use crate::config::wildcards;
use crate::model::{BaselineEntry, Report};
use crate::text::counted;

pub struct Pruning {
    pub dropped: Vec<BaselineEntry>,
    /// Says why entries that nothing matched were kept.
    pub warning: Option<String>,
}

pub fn plan(baseline: &Baseline, report: &Report, project: &Project) -> Pruning {
    let mut ran: Vec<_> = stale::tests_that_ran(report).collect();
    ran.sort_unstable_by_key(|test| test.id);
    let survey = baseline.survey(report);
    let shards = report.as_shards();
    // An update gives an entry the tier of its run. So a run in another tier, or in none, says nothing about it.
    let is_of_this_run = |entry: &&BaselineEntry| shards.iter().any(|shard| shard.tier == entry.tier);
    let unmatched: Vec<_> = survey.unmatched.iter().copied().filter(is_of_this_run).collect();
    if let Some(reason) = reason_to_doubt(report, &ran, &unmatched) {
        return Pruning { dropped: Vec::new(), warning: Some(format!("nothing was pruned, because {reason}")) };
    }

    let (with_run, with_no_run): (Vec<_>, Vec<_>) =
        unmatched.into_iter().partition(|entry| had_its_chance(entry, &ran));
    let mended = with_run.into_iter().filter(|entry| !survey.had_nothing_to_create(entry, project));
    // A report leaves skipped tests out, so only the source can tell them from deleted ones.
    let (skipped, deleted) = sources::partition_by_presence(with_no_run, project);
    let warning = skipped.first().map(|first| {
        format!(
            "kept {} whose test did not run but is still in the source, such as {}",
            counted(skipped.len(), "known leak"),
            first.test.as_deref().unwrap_or_default(),
        )
    });
    Pruning { dropped: mended.chain(deleted).cloned().collect(), warning }
}

/// Why this report may not be of the whole suite after all.
fn reason_to_doubt(report: &Report, ran: &[TestThatRan], unmatched: &[&BaselineEntry]) -> Option<String> {
    let lacks_tests =
        |entry: &&BaselineEntry| entry.test.is_some() && !ran.iter().any(|test| test.tier == entry.tier.as_deref());
    if stale::was_cut_short(report) || !report.unfinished_tests.is_empty() {
        Some("the command was cut short".to_owned())
    } else if !report.unjudged.is_empty() {
        Some("some calls could not be judged".to_owned())
    } else if report.command_status != 0 {
        Some(format!("the command failed with status {}, so some tests may not have run", report.command_status))
    } else if unmatched.iter().any(lacks_tests) {
        Some("the baseline names tests, and no test was seen to run".to_owned())
    } else {
        None
    }
}

/// Whether a test that the entry is for has run. `ran` is sorted by id.
fn had_its_chance(entry: &BaselineEntry, ran: &[TestThatRan]) -> bool {
    let Some(pattern) = &entry.test else { return true };
    let start = wildcards::fixed_start(pattern);
    let mut near =
        ran[ran.partition_point(|test| test.id < start)..].iter().take_while(|test| test.id.starts_with(start));
    near.any(|test| names_test(pattern, test.id) && entry.holds_in(test.suite, test.tier))
}
