//! Merges the reports of several runs into one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::baseline::Baseline;
use crate::model::{Leak, Mode, REPORT_VERSION, Reached, Report, first_failure};

/// Leaks of different tiers stay apart. The status is that of the first command that failed.
pub fn merge(reports: Vec<Report>) -> Report {
    let mut merged = Report { version: REPORT_VERSION, mode: Mode::Audit, ..Report::default() };
    let (mut positions, mut reached) = (HashMap::new(), BTreeMap::<_, BTreeSet<_>>::new());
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
        merged.tests.append(&mut report.tests);
        for leak in report.leaks {
            let position = *positions.entry(leak.identity()).or_insert(merged.leaks.len());
            match merged.leaks.get_mut(position) {
                Some(entry) => merge_leak(entry, &leak),
                None => merged.leaks.push(leak),
            }
        }
    }
    merged.reached = reached.into_iter().map(|((host, target), tests)| Reached { target, host, tests }).collect();
    remove_repeats(&mut merged.lanes);
    remove_repeats(&mut merged.warnings);
    merged.unguarded.sort();
    merged.unguarded.dedup();
    merged.databases.sort();
    merged.databases.dedup();
    // An entry that is stale in one shard may have matched a leak in another.
    merged.stale = Baseline::new(std::mem::take(&mut merged.stale)).unmatched(&merged).cloned().collect();
    merged.command_status = first_failure(merged.shards.iter());
    merged.settle();
    merged
}

/// Adds a repeat of a leak to its entry. The entry is blocked, known or audited only if both were.
fn merge_leak(entry: &mut Leak, same: &Leak) {
    entry.count = entry.count.saturating_add(same.count);
    let went_through = entry.went_through() || same.went_through();
    entry.blocked &= same.blocked;
    entry.diverted = !entry.blocked && !went_through;
    entry.known &= same.known;
    entry.audited &= same.audited;
}

fn remove_repeats(texts: &mut Vec<String>) {
    let mut seen = HashSet::new();
    texts.retain(|text| seen.insert(text.clone()));
}
