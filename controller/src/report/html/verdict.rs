//! The top of the page, which needs no script: how the run ended, and all that qualifies that.

use clap::ValueEnum;

use crate::config::project::Project;
use crate::model::{Leak, Mode, Report, ShadowMethod};
use crate::report::terminal::{entry, plain, summary, unguarded_programs};
use crate::text::printable;
use crate::text::{self, counted};

/// A notice shows this many lines at once, and up to `MAX_LINES` on request. It only counts the rest.
const FIRST_LINES: usize = 3;
const MAX_LINES: usize = 100;

// These are classes in the style sheet.
const GOOD: &str = "good";
const WARNING: &str = "warning";
const BAD: &str = "bad";

pub struct Verdict {
    pub heading: String,
    pub tone: &'static str,
    pub summary: String,
    pub command: String,
    /// Whether the report was merged from runs of other commands too.
    pub has_other_commands: bool,
    /// Each has a label and a value.
    pub facts: Vec<(&'static str, String)>,
    pub notices: Vec<Notice>,
}

/// A list of things of one sort, such as unguarded programs.
pub struct Notice {
    pub title: &'static str,
    pub tone: &'static str,
    pub first: Vec<String>,
    pub further: Vec<String>,
    pub left_out: usize,
}

impl Verdict {
    pub fn of(report: &Report, project: &Project) -> Self {
        let notices = notices(report, project);
        let has_findings = !report.leaks.is_empty() || !report.changes.is_empty();
        let tone = if report.leaks.iter().any(Leak::fails_the_run) || notices.iter().any(|notice| notice.tone == BAD) {
            BAD
        } else if has_findings || !notices.is_empty() {
            WARNING
        } else {
            GOOD
        };
        let words = report.command.iter().map(|word| text::quoted(word.as_bytes()));
        Self {
            heading: heading(report),
            tone,
            summary: printable(&plain(&summary::line(report))),
            command: printable(&Vec::from_iter(words).join(" ")),
            has_other_commands: report.shards.iter().any(|shard| shard.command != report.command),
            facts: facts(report),
            notices,
        }
    }
}

fn heading(report: &Report) -> String {
    let new = report.leaks.iter().filter(|leak| !leak.known).count();
    if new > 0 {
        return counted(new, if new < report.leaks.len() { "new leak" } else { "leak" });
    }
    let heading = if !report.unjudged.is_empty() {
        "Some calls were not judged"
    } else if !report.leaks.is_empty() {
        "No new leaks"
    } else if !report.changes.is_empty() {
        "Files would have changed"
    } else if report.warned.iter().any(|leak| !leak.known) {
        "No leaks under --defaults 1"
    } else if report.ceiling.is_some() {
        "No leaks before the run was cut short"
    } else if unguarded_programs(report).next().is_some() {
        "No leaks in the guarded programs"
    } else {
        "No leaks"
    };
    heading.to_owned()
}

fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let mode = report.mode.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
    let copy = match (report.mode, report.shadow) {
        (Mode::Shadow, Some(ShadowMethod::Overlay)) => " (overlay)",
        (Mode::Shadow, Some(ShadowMethod::Home)) => " (throwaway home)",
        _ => "",
    };
    let mut facts = vec![("Mode", mode + copy), ("Exit status", report.exit_status.to_string())];
    if let tests @ 1.. = report.tests.iter().filter(|test| !test.scope).count() {
        facts.push(("Tests", tests.to_string()));
    }
    facts.extend(report.tier.as_deref().map(|tier| ("Tier", printable(tier))));
    facts.push(("Lanes", printable(&report.lanes.join(", "))));
    // `testfence report` gives its report an id of its own, which is that of no run.
    facts.push(match &report.shards[..] {
        [] => ("Run", printable(&report.run_id)),
        [only] => ("Run", printable(&only.run_id)),
        shards => ("Merged from", counted(shards.len(), "run")),
    });
    facts
}

fn notices(report: &Report, project: &Project) -> Vec<Notice> {
    let ceiling = report.ceiling.iter().flat_map(|ceiling| {
        let running = report.unfinished_tests.iter().map(|test| format!("{} was running", entry::title_of_test(test)));
        [format!("{ceiling} was hit")].into_iter().chain(running)
    });
    let stale = report.stale.iter().map(|stale| format!("{}: {}", entry::title_of_entry(stale), entry::stale(stale)));
    let stale_tone = if report.mode == Mode::Audit { WARNING } else { BAD };
    let failed_tiers = report.tiers.iter().filter(|tier| tier.exit_status != 0);
    let failed_tiers = failed_tiers.map(|tier| format!("{} failed with status {}", tier.name, tier.exit_status));
    let unguarded = report.unguarded.iter().map(|found| format!("{}: {}", found.what, found.why));
    let warned = report.warned.iter().filter(|leak| !leak.known).map(|leak| entry::warned(leak, project));

    // A leak or a ceiling explains a failure. Without one, the page must not look as if the tests had passed.
    let mut failure = None;
    if report.command_status != 0 && report.ceiling.is_none() && !report.leaks.iter().any(Leak::fails_the_run) {
        failure = Some(format!("it ended with status {}, so some tests may not have run", report.command_status));
    }

    let all = [
        notice("Unjudged calls", BAD, report.unjudged.iter().map(entry::unjudged)),
        notice("Ceiling", BAD, ceiling),
        notice("Stale baseline entries", stale_tone, stale),
        notice("Failed tiers", BAD, failed_tiers),
        notice("The command failed", WARNING, failure.into_iter()),
        notice("Unguarded", WARNING, unguarded),
        notice("Warnings", WARNING, report.warnings.iter().cloned().chain(warned)),
    ];
    all.into_iter().filter(|notice| !notice.first.is_empty()).collect()
}

fn notice(title: &'static str, tone: &'static str, lines: impl Iterator<Item = String>) -> Notice {
    let mut lines = lines.fuse();
    let mut take = |count| Vec::from_iter(lines.by_ref().take(count).map(|line| printable(&line)));
    let (first, further) = (take(FIRST_LINES), take(MAX_LINES - FIRST_LINES));
    Notice { title, tone, first, further, left_out: lines.count() }
}
