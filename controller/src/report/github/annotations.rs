//! Workflow commands, which put a leak beside its source line.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::config::project::Project;
use crate::model::{BaselineEntry, Leak, Mode, Report, Test};
use crate::report::baseline::ROOT_SUITE;
use crate::report::terminal::{cause, entry, plain};
use crate::report::{by_test, causes};
use crate::text::{self, printable};

/// GitHub shows ten errors for a step. It uses one itself for the exit status, and one is kept to count the rest.
const MAX_ANNOTATIONS: usize = 8;

pub fn render(report: &Report, project: &Project) -> String {
    let mut out = String::new();
    let level = |fails| if fails { "error" } else { "warning" };
    if let Some(ceiling) = &report.ceiling {
        let mut message = format!("{} was hit", printable(ceiling));
        for test in report.unfinished_tests.iter().take(MAX_ANNOTATIONS) {
            let _ = write!(message, "\nrunning: {}", entry::title_of_test(test));
        }
        write_command(&mut out, "error", report.unfinished_tests.iter().find_map(source_of_test), "ceiling", &message);
    }
    if !report.unjudged.is_empty() {
        let causes: Vec<_> = report.unjudged.iter().take(MAX_ANNOTATIONS).map(entry::unjudged).collect();
        write_command(&mut out, "error", None, "unjudged calls", &causes.join("\n"));
    }
    let room = MAX_ANNOTATIONS - usize::from(report.ceiling.is_some()) - usize::from(!report.unjudged.is_empty());
    let (common, rest) = causes::common(report.leaks.iter().filter(|leak| !leak.known));
    for cause in common.iter().take(room) {
        let mut message = String::new();
        cause::write(&mut message, cause, project);
        let fails = cause.leaks.iter().any(|leak| leak.fails_the_run());
        write_leak(&mut out, level(fails), cause.leaks[0], &cause::title(cause), message, project);
    }
    let groups = by_test(rest);
    let leak_annotations = common.len() + groups.len();
    for leaks in groups.iter().take(room.saturating_sub(common.len())) {
        let mut message = String::new();
        entry::abridged(&mut message, leaks, project);
        let (fails, title) = (leaks.iter().any(|leak| leak.fails_the_run()), entry::title_of(leaks[0]));
        write_leak(&mut out, level(fails), leaks[0], &title, message, project);
    }
    for stale in report.stale.iter().take(room.saturating_sub(leak_annotations)) {
        let title = entry::title_of_entry(stale);
        let message = format!("{title}: {}; {}", entry::stale(stale), entry::STALE_FIX);
        write_command(
            &mut out,
            level(report.mode != Mode::Audit),
            source_of_entry(stale, report),
            "stale baseline entry",
            &message,
        );
    }
    let rest = (leak_annotations + report.stale.len()).saturating_sub(room);
    if rest > 0 {
        let message = format!("and {rest} more; see the step summary");
        write_command(&mut out, level(report.mode != Mode::Audit), None, "more", &message);
    }
    out
}

/// A file as the repository spells it, and a line in it.
type Source = (PathBuf, Option<u32>);

/// The line that made the call, or else the test's own.
fn source(leak: &Leak, project: &Project) -> Option<Source> {
    let by_call = || {
        let at = leak.at.as_deref()?;
        let paths = [&project.root, &project.cwd].into_iter().flat_map(|base| base.join(&at.file).canonicalize());
        let file = paths.filter(|path| path.is_file()).find(|path| path.starts_with(&project.root))?;
        Some((file.strip_prefix(&project.root).ok()?.to_owned(), at.line))
    };
    by_call().or_else(|| Some((leak.test_file.as_deref()?.into(), leak.test_line.map(Into::into))))
}

fn source_of_test(test: &Test) -> Option<Source> {
    Some((test.file.as_deref()?.into(), test.line.map(Into::into)))
}

/// The test of a stale entry has run, so it is among the report's.
fn source_of_entry(entry: &BaselineEntry, report: &Report) -> Option<Source> {
    let is_in_suite =
        |test: &Test| entry.suite.as_deref().is_none_or(|suite| suite == test.suite.as_deref().unwrap_or(ROOT_SUITE));
    source_of_test(report.tests.iter().find(|test| Some(&test.name) == entry.test.as_ref() && is_in_suite(test))?)
}

/// Writes the annotation for a leak. If that is placed in another file than the test's, its message names the test's.
fn write_leak(out: &mut String, level: &str, leak: &Leak, title: &str, mut message: String, project: &Project) {
    let source = source(leak, project);
    if let Some(test_file) = leak.test_file.as_deref()
        && source.as_ref().is_some_and(|(file, _)| file != Path::new(test_file))
    {
        let line = leak.test_line.map(|line| format!(":{line}")).unwrap_or_default();
        entry::detail(&mut message, "test", &format!("{test_file}{line}"));
    }
    write_command(out, level, source, &format!("leak in {title}"), &plain(&message));
}

fn write_command(out: &mut String, level: &str, source: Option<Source>, title: &str, message: &str) {
    let _ = write!(out, "::{level} ");
    if let Some((file, line)) = source {
        let line = line.map(|line| format!("line={line},")).unwrap_or_default();
        let _ = write!(out, "file={},{line}", escape_property(&printable(&text::of(file))));
    }
    let _ =
        writeln!(out, "title={}::{}", escape_property(&format!("testfence: {title}")), escape_data(message.trim_end()));
}

fn escape_data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}
