//! Workflow commands, which put a leak beside its source line.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::config::project::Project;
use crate::model::{Leak, Mode, Report};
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
        write_command(&mut out, "error", None, "ceiling", &message);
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
        let title = format!("leak in {}", cause::title(cause));
        write_command(&mut out, level(fails), source(cause.leaks[0], project), &title, &plain(&message));
    }
    let groups = by_test(rest);
    let leak_annotations = common.len() + groups.len();
    for leaks in groups.iter().take(room.saturating_sub(common.len())) {
        let mut message = String::new();
        entry::abridged(&mut message, leaks, project);
        let (fails, title) = (leaks.iter().any(|leak| leak.fails_the_run()), entry::title_of(leaks[0]));
        write_command(&mut out, level(fails), source(leaks[0], project), &format!("leak in {title}"), &plain(&message));
    }
    for stale in report.stale.iter().take(room.saturating_sub(leak_annotations)) {
        let title = entry::title_of_entry(stale);
        let message = format!("{title}: {}; {}", entry::stale(stale), entry::STALE_FIX);
        write_command(&mut out, level(report.mode != Mode::Audit), None, "stale baseline entry", &message);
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

/// The line that made the call, or else the file that the test's name begins with.
fn source(leak: &Leak, project: &Project) -> Option<Source> {
    let in_repository = |file: &str| {
        let candidates = [&project.root, &project.cwd].into_iter().flat_map(|base| base.join(file).canonicalize());
        candidates
            .filter(|path| path.is_file())
            .find_map(|path| path.strip_prefix(&project.root).ok().map(Path::to_owned))
    };
    let by_call = || {
        let at = leak.at.as_deref()?;
        Some((in_repository(&at.file)?, at.line))
    };
    let by_test_name = || {
        let file = leak.test.as_deref()?.split("::").next()?.split(" > ").next()?;
        let in_suite = leak.suite.as_ref().and_then(|suite| in_repository(&format!("{suite}/{file}")));
        Some((in_suite.or_else(|| in_repository(file))?, None))
    };
    by_call().or_else(by_test_name)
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
