//! The report for people.

pub mod cause;
mod changes;
pub mod entry;
pub mod summary;

use std::fmt::Write as _;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};

use self::entry::detail;
use super::{by_test, causes};
use crate::config::project::Project;
use crate::model::{Leak, Report, Unguarded};
use crate::os;
use crate::text::{counted, printable};

/// A list shows this many items, and only counts the rest.
const MAX_ITEMS: usize = 20;

const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const LABEL: Style = Style::new().dimmed();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Brief,
    /// With the shards and the slowest tests.
    Full,
    /// With an entry for each cause, however few tests have it.
    ByCause,
}

pub fn print(report: &Report, project: &Project, level: Detail) {
    let mut out = String::new();
    new_leaks(&mut out, report, project, level);
    changes::write(&mut out, report);
    known_leaks(&mut out, report, project);
    list(&mut out, &report.stale, "more stale one", |out, stale| {
        let title = entry::title_of_entry(stale);
        let _ = writeln!(out, "{ERROR}stale:{ERROR:#} {title}: {}", entry::stale(stale));
    });
    if !report.stale.is_empty() {
        detail(&mut out, "fix", entry::STALE_FIX);
    }
    ceiling_and_slowest(&mut out, report, level);
    shards_and_tiers(&mut out, report, level);
    list(&mut out, &Vec::from_iter(report.warned.iter().filter(|leak| !leak.known)), "more call", |out, leak| {
        let _ = writeln!(out, "{WARNING}warning:{WARNING:#} {}", entry::warned(leak, project));
    });
    for warning in &report.warnings {
        let _ = writeln!(out, "{WARNING}warning:{WARNING:#} {}", printable(warning));
    }
    list(&mut out, &Vec::from_iter(unguarded_programs(report)), "more program", |out, Unguarded { what, why }| {
        let _ = writeln!(out, "{WARNING}unguarded:{WARNING:#} {}: {}", printable(what), printable(why));
    });
    // The summary line shows the first cause.
    list(&mut out, report.unjudged.get(1..).unwrap_or_default(), "more cause", |out, unjudged| {
        let _ = writeln!(out, "{ERROR}unjudged:{ERROR:#} {}", entry::unjudged(unjudged));
    });
    let _ = writeln!(out, "testfence: {}", summary::line(report));
    show(&out);
}

fn new_leaks(out: &mut String, report: &Report, project: &Project, level: Detail) {
    let (common, rest) = match level {
        Detail::ByCause => (causes::all(&report.leaks), Vec::new()),
        _ => causes::common(report.leaks.iter().filter(|leak| !leak.known)),
    };
    list(out, &common, "more cause", |out, cause| {
        cause::write(out, cause, project);
        out.push('\n');
    });
    list(out, &by_test(rest), "more test", |out, leaks| {
        entry::abridged(out, leaks, project);
        out.push('\n');
    });
}

fn known_leaks(out: &mut String, report: &Report, project: &Project) {
    let (common, rest) = causes::common(report.leaks.iter().filter(|leak| leak.known));
    list(out, &common, "more known cause", |out, cause| {
        let _ = writeln!(out, "{LABEL}known:{LABEL:#} {}", cause::line(cause, project));
    });
    list(out, &rest, "more known leak", |out, leak| {
        let (title, target, outcome) = (entry::title_of(leak), entry::target(leak, project), entry::outcome(leak));
        let _ = writeln!(out, "{LABEL}known:{LABEL:#} {title}: {} {target}  ({outcome})", leak.kind);
    });
}

/// Prints what `learn` would add to a policy file, given as the hunks of a diff.
pub fn print_proposal(name: &str, hunks: &str) {
    let mut out = format!("\n{WARNING}proposed:{WARNING:#} {}\n", printable(name));
    for line in hunks.lines().filter(|line| line.starts_with(['+', '-'])) {
        let style = changes::style_of(line);
        let _ = writeln!(out, "  {style}{}{style:#}", printable(line));
    }
    show(&(out + "\n"));
}

/// Prints one line to standard error, with the `testfence:` prefix.
pub fn say(line: &str) {
    show(&format!("testfence: {}\n", printable(line)));
}

fn show(text: &str) {
    let has_colour = anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never;
    os::descriptors::print_error(if has_colour { escape_ci_commands(text) } else { plain(&escape_ci_commands(text)) });
}

/// Escapes the markers that GitHub's runner and Azure's agent treat as commands anywhere in a line of the log.
fn escape_ci_commands(text: &str) -> String {
    text.replace("##[", r"##\[").replace("##vso[", r"##vso\[")
}

/// Removes the colours.
pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// What a runner shows as the test's failure. `more` counts the calls that are not among `leaks`.
pub fn failure_message(leaks: &[Arc<Leak>], more: u64, project: &Project) -> String {
    let mut out = "testfence ".to_owned();
    entry::group(&mut out, &leaks.iter().map(|leak| &**leak).collect::<Vec<_>>(), more, project);
    escape_ci_commands(&plain(&out))
}

pub fn unguarded_programs(report: &Report) -> impl Iterator<Item = &Unguarded> {
    report.unguarded.iter().filter(|found| found.what != Unguarded::KERNEL_LANE)
}

fn list<T>(out: &mut String, items: &[T], rest: &str, show: impl Fn(&mut String, &T)) {
    for item in items.iter().take(MAX_ITEMS) {
        show(out, item);
    }
    if items.len() > MAX_ITEMS {
        let _ = writeln!(out, "and {}; --json lists them all", counted(items.len() - MAX_ITEMS, rest));
    }
}

fn ceiling_and_slowest(out: &mut String, report: &Report, level: Detail) {
    if let Some(ceiling) = &report.ceiling {
        let _ = writeln!(out, "{ERROR}ceiling:{ERROR:#} {} was hit", printable(ceiling));
        list(out, &report.unfinished_tests, "more test", |out, test| {
            detail(out, "running", &format!("{}  (for {:.2} s)", entry::title_of_test(test), test.seconds));
        });
        if report.peak_memory_bytes > 0 {
            detail(out, "memory", &format!("{} at its peak", summary::memory(report.peak_memory_bytes)));
        }
    }
    if (report.ceiling.is_some() || level == Detail::Full) && !report.slowest_tests.is_empty() {
        out.push_str("slowest tests:\n");
        for test in &report.slowest_tests {
            detail(out, &format!("{:.2} s", test.seconds), &entry::title_of_test(test));
        }
    }
}

fn shards_and_tiers(out: &mut String, report: &Report, level: Detail) {
    let shards = if level == Detail::Full { &report.shards[..] } else { &[] };
    for shard in shards {
        let _ = writeln!(
            out,
            "shard {}: status {}, {}, peak memory {}  {LABEL}{}{LABEL:#}",
            entry::title(Some(&shard.run_id), shard.tier.as_deref()),
            shard.exit_status,
            counted(shard.leak_count, "leak"),
            summary::memory(shard.peak_memory_bytes),
            printable(&entry::command_line(&shard.command)),
        );
    }
    for tier in &report.tiers {
        let _ = match tier.exit_status {
            0 => writeln!(out, "tier {}: passed", printable(&tier.name)),
            status => writeln!(out, "tier {}: {ERROR}failed{ERROR:#} with status {status}", printable(&tier.name)),
        };
    }
}
