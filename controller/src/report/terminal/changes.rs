//! What the diverted writes would have changed, by test.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};

use super::{LABEL, WARNING, entry, list};
use crate::model::{FileChange, Report};
use crate::report::known_changes::KnownChanges;
use crate::text::{self, counted, printable};

/// One group shows this many files, and one diff this many lines. The JSON and HTML reports have the rest.
const MAX_FILES: usize = 8;
const MAX_LINES: usize = 12;
const MAX_LINE_LEN: usize = 160;

/// Files that the same tests wrote are shown together. What only known leaks wrote is no news, and is left out.
pub fn write(out: &mut String, report: &Report) {
    let known = KnownChanges::of(report);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for change in report.changes.iter().filter(|change| !known.contains(change)) {
        groups.entry((&change.tier, &change.tests)).or_default().push(change);
    }
    let nameless = entry::name_for_changes(report);
    list(out, &Vec::from_iter(groups), "more group of changes", |out, ((tier, tests), changes)| {
        let _ = writeln!(out, "{WARNING}would change:{WARNING:#} {}", title(tests, &nameless, tier.as_deref()));
        for change in changes.iter().take(MAX_FILES) {
            file(out, change);
        }
        if changes.len() > MAX_FILES {
            let _ = writeln!(out, "  and {}; --json lists them all", counted(changes.len() - MAX_FILES, "more file"));
        }
        out.push('\n');
    });
}

fn title(tests: &[Arc<str>], nameless: &str, tier: Option<&str>) -> String {
    let first = entry::title(Some(tests.first().map_or(nameless, |test| test)), tier);
    if tests.len() > 1 { format!("{first} and {}", counted(tests.len() - 1, "other test")) } else { first }
}

fn file(out: &mut String, change: &FileChange) {
    let size = change.size.filter(|_| change.diff.is_none()).map(text::size);
    let facts = Vec::from_iter(change.note.iter().cloned().chain(size)).join(", ");
    let facts = if facts.is_empty() { facts } else { format!("  ({})", printable(&facts)) };
    let _ = writeln!(out, "  {WARNING}{:<8}{WARNING:#} {}{facts}", change.change, printable(&change.portable_path));
    let mut lines = change.diff.iter().flat_map(|diff| diff.split_terminator('\n'));
    for line in lines.by_ref().take(MAX_LINES) {
        let style = style_of(line);
        let shown: String = line.replace('\t', "    ").chars().take(MAX_LINE_LEN).collect();
        let cut = if line.chars().count() > MAX_LINE_LEN { "…" } else { "" };
        let _ = writeln!(out, "    {style}{}{cut}{style:#}", printable(&shown));
    }
    if let more @ 1.. = lines.count() {
        let _ = writeln!(out, "    {LABEL}and {}{LABEL:#}", counted(more, "more line"));
    }
}

pub fn style_of(line_of_diff: &str) -> Style {
    match line_of_diff.as_bytes().first() {
        Some(b'+') => AnsiColor::Green.on_default(),
        Some(b'-') => AnsiColor::Red.on_default(),
        Some(b' ') => Style::new(),
        _ => LABEL,
    }
}
