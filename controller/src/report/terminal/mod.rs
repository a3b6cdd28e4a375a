//! The report for people.

pub mod entry;
pub mod summary;

use std::fmt::Write as _;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};

use self::entry::detail;
use super::by_test;
use crate::config::project::Project;
use crate::model::{Leak, Report, Test, Unguarded};
use crate::os;
use crate::text::{counted, printable};

/// The length at which a list is cut.
const MOST: usize = 20;

const BAD: Style = AnsiColor::Red.on_default().bold();
const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
const LABEL: Style = Style::new().dimmed();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Brief,
    /// With the shards and the slowest tests.
    Full,
}

pub fn print(report: &Report, project: &Project, depth: Detail) {
    let mut out = String::new();
    list(&mut out, &by_test(report.leaks.iter().filter(|leak| !leak.known)), "more test", |out, leaks| {
        entry::abridged(out, leaks, project);
        out.push('\n');
    });
    list(&mut out, &Vec::from_iter(report.leaks.iter().filter(|leak| leak.known)), "more known leak", |out, leak| {
        let (title, target, fate) = (entry::title_of(leak), entry::target(leak, project), entry::fate(leak));
        let _ = writeln!(out, "{LABEL}known:{LABEL:#} {title}: {} {target}  ({fate})", leak.kind);
    });
    list(&mut out, &report.stale, "more stale one", |out, stale| {
        let title = entry::title(stale.test.as_deref(), stale.tier.as_deref());
        let _ = writeln!(out, "{BAD}stale:{BAD:#} {title}: {}", entry::stale(stale));
    });
    if !report.stale.is_empty() {
        detail(&mut out, "fix", entry::STALE_FIX);
    }
    times(&mut out, report, depth);
    runs(&mut out, report, depth);
    for warning in &report.warnings {
        let _ = writeln!(out, "{DOUBTFUL}warning:{DOUBTFUL:#} {}", printable(warning));
    }
    list(&mut out, &Vec::from_iter(unguarded_programs(report)), "more program", |out, Unguarded { what, why }| {
        let _ = writeln!(out, "{DOUBTFUL}unguarded:{DOUBTFUL:#} {}: {}", printable(what), printable(why));
    });
    // The summary gives the first.
    list(&mut out, report.unjudged.get(1..).unwrap_or_default(), "more cause", |out, unjudged| {
        let _ = writeln!(out, "{BAD}unjudged:{BAD:#} {}", entry::unjudged(unjudged));
    });
    let _ = writeln!(out, "testfence: {}", summary::line(report));
    show(&out);
}

/// One more line of testfence's own.
pub fn say(news: &str) {
    show(&format!("testfence: {}\n", printable(news)));
}

fn show(text: &str) {
    let has_colour = anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never;
    os::descriptors::print_error(if has_colour { inert(text) } else { plain(&inert(text)) });
}

/// GitHub's runner and Azure's agent obey these marks anywhere in a line of the log.
fn inert(text: &str) -> String {
    text.replace("##[", r"##\[").replace("##vso[", r"##vso\[")
}

/// Without its colours.
pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// What a runner shows as the test's failure. `more` counts the calls that are not among `leaks`.
pub fn failure_message(leaks: &[Arc<Leak>], more: u64, project: &Project) -> String {
    let mut out = "testfence ".to_owned();
    entry::group(&mut out, &leaks.iter().map(|leak| &**leak).collect::<Vec<_>>(), more, project);
    inert(&plain(&out))
}

pub fn unguarded_programs(report: &Report) -> impl Iterator<Item = &Unguarded> {
    report.unguarded.iter().filter(|found| found.what != Unguarded::KERNEL_LANE)
}

fn list<T>(out: &mut String, items: &[T], rest: &str, show: impl Fn(&mut String, &T)) {
    items.iter().take(MOST).for_each(|item| show(out, item));
    if items.len() > MOST {
        let _ = writeln!(out, "and {}; --json lists them all", counted(items.len() - MOST, rest));
    }
}

fn times(out: &mut String, report: &Report, depth: Detail) {
    let title = |test: &Test| entry::title(Some(&test.name), test.tier.as_deref());
    if let Some(ceiling) = &report.ceiling {
        let _ = writeln!(out, "{BAD}ceiling:{BAD:#} {} was hit", printable(ceiling));
        list(out, &report.unfinished_tests, "more test", |out, test| {
            detail(out, "running", &format!("{}  (for {:.2} s)", title(test), test.seconds));
        });
        if report.peak_memory_bytes > 0 {
            detail(out, "memory", &format!("{} at its peak", summary::memory(report.peak_memory_bytes)));
        }
    }
    if (report.ceiling.is_some() || depth == Detail::Full) && !report.slowest_tests.is_empty() {
        out.push_str("slowest tests:\n");
        report.slowest_tests.iter().for_each(|test| detail(out, &format!("{:.2} s", test.seconds), &title(test)));
    }
}

fn runs(out: &mut String, report: &Report, depth: Detail) {
    for shard in report.shards.iter().filter(|_| depth == Detail::Full) {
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
            status => writeln!(out, "tier {}: {BAD}failed{BAD:#} with status {status}", printable(&tier.name)),
        };
    }
}
