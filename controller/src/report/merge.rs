//! Merges the reports of several runs into one.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::baseline::Baseline;
use super::positions::Positions;
use crate::model::{Leak, Mode, REPORT_VERSION, Reached, Report, first_failure};

/// Leaks of different tiers stay apart. The status is that of the first command that failed.
pub fn merge(reports: Vec<Report>) -> Report {
    let mut merged = Report { version: REPORT_VERSION, mode: Mode::Audit, ..Report::default() };
    let mut reached = BTreeMap::<_, BTreeSet<_>>::new();
    for (index, mut report) in reports.into_iter().enumerate() {
        if index == 0 {
            merged.run_id = report.run_id.clone();
            merged.command = report.command.clone();
            merged.tier = report.tier.clone();
        }
        if merged.mode == Mode::Audit {
            merged.mode = report.mode;
        }
        merged.tier.take_if(|tier| report.tier.as_ref() != Some(tier));
        merged.lanes.extend(report.lanes.iter().cloned());
        merged.peak_memory_bytes = merged.peak_memory_bytes.max(report.peak_memory_bytes);
        merged.shards.extend(report.as_shards());
        merged.ceiling = merged.ceiling.or(report.ceiling);
        merged.warnings.append(&mut report.warnings);
        merged.unguarded.append(&mut report.unguarded);
        merged.unjudged.append(&mut report.unjudged);
        merged.databases.append(&mut report.databases);
        merged.shadow = merged.shadow.or(report.shadow);
        merged.changes.append(&mut report.changes);
        merged.warned.append(&mut report.warned);
        merged.dropped_secrets = merged.dropped_secrets.max(report.dropped_secrets);
        for Reached { target, host, tests } in report.reached {
            reached.entry((host, target)).or_default().extend(tests);
        }
        merged.stale.append(&mut report.stale);
        move_to_end(&mut merged.tests, report.tests);
        move_to_end(&mut merged.leaks, report.leaks);
    }
    merge_equal_leaks(&mut merged.leaks);
    merged.reached = reached.into_iter().map(|((host, target), tests)| Reached { target, host, tests }).collect();
    remove_repeats(&mut merged.lanes);
    remove_repeats(&mut merged.warnings);
    merged.unguarded.sort();
    merged.unguarded.dedup();
    merged.databases.sort();
    merged.databases.dedup();
    // An entry that is stale in one shard may have matched a leak in another.
    merged.stale = Baseline::new(std::mem::take(&mut merged.stale)).unmatched(&merged);
    merged.command_status = first_failure(merged.shards.iter());
    merged.settle();
    merged
}

/// Appends a list piece by piece, and frees each piece, so that a long list is never in memory twice.
fn move_to_end<T>(all: &mut Vec<T>, mut more: Vec<T>) {
    const PIECE_LEN: usize = 4096;
    more.reverse();
    while !more.is_empty() {
        all.extend(more.drain(more.len().saturating_sub(PIECE_LEN)..).rev());
        more.shrink_to_fit();
    }
}

/// Leaves one entry for each identity, in the order of their first leaks.
fn merge_equal_leaks(leaks: &mut Vec<Leak>) {
    let (mut positions, mut kept) = (Positions::default(), 0);
    for next in 0..leaks.len() {
        let position = positions.find_or_add(&leaks[next], kept);
        if position == kept {
            leaks.swap(kept, next);
            kept += 1;
        } else {
            let (earlier, rest) = leaks.split_at_mut(next);
            merge_leak(&mut earlier[position], &rest[0]);
        }
    }
    leaks.truncate(kept);
}

/// Adds a repeat of a leak to its entry. The entry is blocked, known or audited only if both were. It takes
/// the repeat's source lines if it has none.
fn merge_leak(entry: &mut Leak, same: &Leak) {
    entry.count = entry.count.saturating_add(same.count);
    let went_through = entry.went_through() || same.went_through();
    entry.blocked &= same.blocked;
    entry.diverted = !entry.blocked && !went_through;
    entry.known &= same.known;
    entry.audited &= same.audited;
    if entry.stack.is_none() && (entry.at.is_none() || entry.at == same.at) {
        (entry.at, entry.stack) = (same.at.clone(), same.stack.clone());
    }
}

fn remove_repeats(texts: &mut Vec<String>) {
    let mut seen = HashSet::new();
    texts.retain(|text| seen.insert(text.clone()));
}
