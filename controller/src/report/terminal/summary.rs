//! The last line of a report, and the only one of a clean run.

use std::collections::{BTreeMap, HashSet};

use super::{ERROR, WARNING, entry, unguarded_programs};
use crate::model::{Leak, Locus, Report, ShadowMethod, Unguarded};
use crate::text::{counted, printable};

pub fn memory(bytes: u64) -> String {
    if bytes == 0 { "not measured".to_owned() } else { crate::text::size(bytes) }
}

pub fn line(report: &Report) -> String {
    let (known, new): (Vec<_>, Vec<_>) = report.leaks.iter().partition(|leak| leak.known);
    let unguarded = unguarded_programs(report).count();
    let warned = report.warned.iter().filter(|leak| !leak.known).count();
    let mut parts = Vec::new();
    match (new.len(), known.len(), report.unjudged.is_empty()) {
        (0, 0, true) if warned > 0 => parts.push("no leaks under --defaults 1".to_owned()),
        (0, 0, true) => parts.push("no leaks".to_owned()),
        (0, 0, false) => {}
        (0, known, true) => parts.push(format!("no new leaks, {known} known")),
        (0, known, false) => parts.push(counted(known, "known leak")),
        (count, 0, _) => parts.push(format!("{ERROR}{}{ERROR:#}{}", counted(count, "leak"), leak_locations(&new))),
        (count, known, _) => {
            parts.push(format!("{ERROR}{}{ERROR:#}{}, {known} known", counted(count, "new leak"), leak_locations(&new)))
        }
    }
    if !report.leaks.is_empty() {
        let was_all_checked = unguarded == 0 && report.unjudged.iter().all(|entry| entry.blocked);
        parts.push(
            match report.leaks.iter().filter(|leak| leak.went_through() && leak.kind.can_be_refused()).count() {
                0 if report.leaks.iter().any(takes_away_git) => {
                    "all were blocked, but the checkout's own files were not protected (see --protect-data)".to_owned()
                }
                0 if was_all_checked => "nothing live was changed".to_owned(),
                0 if report.leaks.iter().any(|leak| leak.diverted) => "all were diverted or blocked".to_owned(),
                0 => "all were blocked".to_owned(),
                through => format!("{through} went through"),
            },
        );
    }
    parts.extend(report.unjudged.first().map(|first| format!("{ERROR}{}{ERROR:#}", entry::unjudged(first))));
    match report.stale.len() {
        0 => {}
        1 => parts.push(format!("{ERROR}1 stale baseline entry{ERROR:#}")),
        stale => parts.push(format!("{ERROR}{stale} stale baseline entries{ERROR:#}")),
    }
    parts.extend(report.ceiling.iter().map(|ceiling| format!("{ERROR}ended by {}{ERROR:#}", printable(ceiling))));
    let failed = report.tiers.iter().filter(|tier| tier.exit_status != 0).count();
    if failed > 0 {
        parts.push(format!("{ERROR}{failed} of {} failed{ERROR:#}", counted(report.tiers.len(), "tier")));
    }
    if unguarded > 0 {
        parts.push(format!("{WARNING}{} unguarded{WARNING:#}", counted(unguarded, "program")));
    }
    if warned > 0 {
        parts.push(format!("{WARNING}{} under --defaults 2{WARNING:#}", counted(warned, "leak")));
    }
    parts.extend(machines_reached(report));
    parts.extend(report.dropped_secrets.map(|count| format!("{} dropped", counted(count, "secret"))));
    let is_short = parts.len() == 1 && report.unjudged.is_empty() && report.peak_memory_bytes > 0;
    let peak = || is_short.then(|| format!("peak memory {}", memory(report.peak_memory_bytes)));
    let summary = parts.join("; ");
    let home = (report.shadow == Some(ShadowMethod::Home)).then(|| "in a throwaway home".to_owned());
    let asides = Vec::from_iter(home.into_iter().chain(lanes_note(report).or_else(peak)));
    if asides.is_empty() { summary } else { format!("{summary} ({})", asides.join("; ")) }
}

/// Whether a leak looks like the end of removing the whole checkout, whose other files may be gone by then.
fn takes_away_git(leak: &Leak) -> bool {
    let is_whole = matches!(&*leak.portable_target, "." | ".git" | ".git/HEAD") || leak.target.ends_with("/.git");
    leak.blocked && &*leak.action == "delete" && leak.locus == Locus::Checkout && is_whole
}

fn machines_reached(report: &Report) -> Option<String> {
    const MOST_NAMED: usize = 3;
    let mut names = Vec::from_iter(report.reached.iter().map(|at| entry::by_host(&at.target, at.host.as_deref())));
    names.sort();
    names.dedup();
    let (named, rest) = names.split_at(names.len().min(MOST_NAMED));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    (!named.is_empty()).then(|| format!("reached {}{more}", printable(&named.join(", "))))
}

/// What follows the number of leaks, as in "3 leaks: 2 in 1 test, 1 outside any test".
fn leak_locations(leaks: &[&Leak]) -> String {
    let tests: HashSet<_> = leaks.iter().filter_map(|leak| Some((&leak.suite, leak.test.as_ref()?))).collect();
    let mut places = Vec::new();
    if !tests.is_empty() {
        let named = leaks.iter().filter(|leak| leak.test.is_some()).count();
        places.push((format!("in {}", counted(tests.len(), "test")), named));
    }
    let mut reasons = BTreeMap::<_, usize>::new();
    for leak in leaks.iter().filter(|leak| leak.test.is_none()) {
        *reasons.entry(entry::why_unnamed(leak)).or_default() += 1;
    }
    places.extend(reasons);
    match &places[..] {
        [(place, _)] => format!(" {place}"),
        _ => format!(": {}", Vec::from_iter(places.iter().map(|(place, count)| format!("{count} {place}"))).join(", ")),
    }
}

/// A note about the lanes, unless both were in use.
fn lanes_note(report: &Report) -> Option<String> {
    let missing = report.unguarded.iter().find(|found| found.what == Unguarded::KERNEL_LANE);
    match (&report.lanes[..], missing.map(|found| printable(&found.why))) {
        ([lane], None) => Some(format!("{} lane only", printable(lane))),
        ([lane], Some(why)) => Some(format!("{} lane only; no kernel lane: {why}", printable(lane))),
        (_, why) => why.map(|why| format!("no kernel lane in some shards: {why}")),
    }
}
