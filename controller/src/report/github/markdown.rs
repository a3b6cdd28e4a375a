//! The step summary.

use std::fmt::Write;

use crate::config::project::Project;
use crate::model::Report;
use crate::report::terminal::{entry, plain, summary, unguarded_programs};
use crate::text::printable;

/// With these two, a summary stays far below the 1 MiB at which GitHub drops it.
const MOST_ROWS: usize = 50;
const LONGEST_CELL: usize = 300;

pub fn render(report: &Report, project: &Project) -> String {
    let mut out = format!("\n**testfence:** {}\n", prose(&plain(&summary::line(report))));
    for (heading, known) in [("Leaks", false), ("Known leaks", true)] {
        let rows = report.leaks.iter().filter(|leak| leak.known == known);
        table(&mut out, heading, ["Test", "Kind", "Target", "Call", "At", "Fix"], rows, |leak| {
            let (test, target) = (code(&entry::title_of(leak)), code(&entry::target(leak, project)));
            let at = leak.at.as_ref().map(|at| code(&at.to_string())).unwrap_or_default();
            [test, leak.kind.to_string(), target, entry::fate(leak), at, code(&leak.fix)]
        });
    }
    table(&mut out, "Stale baseline entries", ["Test", "Kind", "Target"], report.stale.iter(), |stale| {
        [code(&entry::title(stale.test.as_deref(), stale.tier.as_deref())), stale.kind.to_string(), code(&stale.target)]
    });
    let running = report.unfinished_tests.iter().filter(|_| report.ceiling.is_some());
    table(&mut out, "Running at the ceiling", ["Test", "Seconds"], running, |test| {
        [code(&entry::title(Some(&test.name), test.tier.as_deref())), format!("{:.2}", test.seconds)]
    });
    table(&mut out, "Tiers", ["Tier", "Status"], report.tiers.iter(), |tier| {
        [code(&tier.name), tier.exit_status.to_string()]
    });
    table(&mut out, "Shards", ["Run", "Command", "Status", "Leaks", "Peak memory"], report.shards.iter(), |shard| {
        [
            code(&entry::title(Some(&shard.run_id), shard.tier.as_deref())),
            code(&entry::command_line(&shard.command)),
            shard.exit_status.to_string(),
            shard.leak_count.to_string(),
            summary::memory(shard.peak_memory_bytes),
        ]
    });
    table(&mut out, "Not judged", ["Cause"], report.unjudged.iter(), |unjudged| [prose(&entry::unjudged(unjudged))]);
    table(&mut out, "Unguarded", ["What", "Why"], unguarded_programs(report), |found| {
        [code(&found.what), prose(&found.why)]
    });
    table(&mut out, "Warnings", ["Warning"], report.warnings.iter(), |warning| [prose(warning)]);
    out
}

fn table<T, const N: usize>(
    out: &mut String,
    heading: &str,
    columns: [&str; N],
    mut rows: impl Iterator<Item = T>,
    cells: impl Fn(T) -> [String; N],
) {
    let shown: String = rows.by_ref().take(MOST_ROWS).map(|row| format!("| {} |\n", cells(row).join(" | "))).collect();
    if !shown.is_empty() {
        let _ = write!(out, "\n#### {heading}\n\n| {} |\n|{}\n{shown}", columns.join(" | "), "---|".repeat(N));
    }
    if let more @ 1.. = rows.count() {
        let _ = writeln!(out, "\nAnd {more} more; `--json` lists them all.");
    }
}

/// As HTML, since no span of backquotes can hold both a pipe and a backslash in a table.
fn code(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("<code>{}</code>", prose(text)) }
}

/// Writes each mark that Markdown or HTML would act on as a character reference.
fn prose(text: &str) -> String {
    let (mut out, text) = (String::new(), printable(text));
    let mut letters = text.char_indices();
    for (at, letter) in letters.by_ref().take(LONGEST_CELL) {
        let is_word = |next: Option<char>| next.is_some_and(char::is_alphanumeric);
        let is_active = match letter {
            // Inside a word it is no emphasis, and the source stays readable.
            '_' => !is_word(text[..at].chars().next_back()) || !is_word(text[at + 1..].chars().next()),
            ':' => text[at..].starts_with("://"),
            '.' => text[..at].ends_with("www"),
            _ => "\\`*[]<>&|~$@".contains(letter),
        };
        let _ = if is_active { write!(out, "&#{};", u32::from(letter)) } else { write!(out, "{letter}") };
    }
    out.extend(letters.next().map(|_| '…'));
    out
}
