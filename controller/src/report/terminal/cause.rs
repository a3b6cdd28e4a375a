//! Formats the leaks of one cause as one entry.

use std::collections::HashSet;
use std::fmt::Write;

use super::ERROR;
use super::entry::{self, detail};
use crate::config::project::Project;
use crate::model::Leak;
use crate::report::baseline::{database_pattern, folders, target_pattern};
use crate::report::causes::Cause;
use crate::text::{counted, printable};

const MAX_NAMED_TESTS: usize = 3;

/// Says whose leaks these are, such as "300 tests", or the name of the only test.
pub fn title(cause: &Cause) -> String {
    let first = cause.leaks[0];
    let named = cause.tests().filter(|leak| leak.test.is_some()).count();
    let tests = match (named, cause.leaks.iter().find(|leak| leak.test.is_none())) {
        (0, _) | (1, None) => return entry::title_of(first),
        (_, None) => counted(named, "test"),
        (_, Some(nameless)) => format!("{} and code {}", counted(named, "test"), entry::why_unnamed(nameless)),
    };
    entry::title(Some(&tests), first.tier.as_deref())
}

/// Writes the entry. The details at its end are those of the first leak.
pub fn write(out: &mut String, cause: &Cause, project: &Project) {
    let first = cause.leaks[0];
    let _ = writeln!(out, "{ERROR}leak:{ERROR:#} {}", title(cause));
    let _ = writeln!(out, "  {ERROR}{:<8}{ERROR:#} {}  ({})", first.kind, targets(cause, project), outcome(cause));
    let test_count = cause.tests().count();
    if test_count > 1 {
        for (index, leak) in cause.tests().take(MAX_NAMED_TESTS).enumerate() {
            detail(out, if index == 0 { "in" } else { "" }, &name_of_test(leak));
        }
    }
    if test_count > MAX_NAMED_TESTS {
        detail(out, "", &format!("and {} more; --json lists them all", test_count - MAX_NAMED_TESTS));
    }
    if !has_one_target(cause) {
        detail(out, "first", &entry::target(first, project));
    }
    entry::details(out, first);
}

/// The same in one line, with no details.
pub fn line(cause: &Cause, project: &Project) -> String {
    let first = cause.leaks[0];
    let (title, targets) = (title(cause), targets(cause, project));
    format!("{title}, such as {}: {} {targets}  ({})", name_of_test(first), first.kind, outcome(cause))
}

/// The tier is left out, because the title has it.
fn name_of_test(leak: &Leak) -> String {
    entry::title_in(leak.suite.as_deref(), Some(&entry::name_of(leak)), None)
}

fn has_one_target(cause: &Cause) -> bool {
    let first = cause.leaks[0];
    cause.leaks.iter().all(|leak| leak.portable_target == first.portable_target && leak.database == first.database)
}

fn targets(cause: &Cause, project: &Project) -> String {
    let first = cause.leaks[0];
    if has_one_target(cause) {
        return entry::target(first, project);
    }
    if !cause.is_by_folder {
        return printable(&entry::with_database(target_pattern(first), database_pattern(first).as_deref()));
    }
    let paths: HashSet<_> = cause.leaks.iter().map(|leak| &leak.portable_target).collect();
    let holds_all = |folder: &&str| paths.iter().all(|path| folders::is_below(path, folder));
    let folder = folders::above(&first.portable_target).rev().find(holds_all).unwrap_or(".");
    format!("{} in {}", counted(paths.len(), "path"), printable(folder))
}

fn outcome(cause: &Cause) -> String {
    entry::outcome_of_calls(cause.leaks[0], cause.leaks.iter().fold(0, |calls, leak| leak.count.saturating_add(calls)))
}
