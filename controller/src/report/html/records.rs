//! What the page's script is told of each leak, change and allowed server. `templates/script/records.js` describes the
//! fields. Every text is safe to show, and an absent one is empty.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::batch::Record;
use super::visible;
use crate::config::project::Project;
use crate::model::{FileChange, Leak, Report};
use crate::report::terminal::entry;
use crate::text;

pub fn leaks(report: &Report, project: &Project) -> impl Iterator<Item = Record<17>> {
    report.leaks.iter().map(|leak| {
        [
            ("kind", leak.kind.to_string()),
            ("path", visible(&leak.portable_target)),
            ("target", visible(&entry::target(leak, project))),
            ("address", address(leak)),
            ("host", optional(leak.host.as_deref())),
            ("database", optional(leak.database.as_deref())),
            ("test", visible(&entry::title_of(leak))),
            ("status", status(leak.known)),
            ("outcome", outcome(leak).to_owned()),
            ("count", leak.count.to_string()),
            ("action", visible(&leak.action)),
            ("spelled", optional(leak.spelled.as_deref())),
            ("by", visible(&process_chain(leak))),
            ("at", leak.at.as_ref().map(|at| visible(&at.to_string())).unwrap_or_default()),
            ("because", visible(&leak.because)),
            ("fix", visible(&leak.fix)),
            ("toml", joined(leak.fix_toml.iter().flat_map(|toml| toml.lines()))),
        ]
    })
}

/// The server that a leak tried to reach. A socket's file counts only if a database is behind it.
fn address(leak: &Leak) -> String {
    let is_by_network = leak.target.parse::<std::net::SocketAddr>().is_ok() && &*leak.action != "bind";
    if is_by_network || leak.host.is_some() || leak.database.is_some() { visible(&leak.target) } else { String::new() }
}

fn outcome(leak: &Leak) -> &'static str {
    match (leak.blocked, leak.diverted) {
        (true, _) => "blocked",
        (false, true) => "diverted",
        (false, false) => "went through",
    }
}

fn process_chain(leak: &Leak) -> String {
    let commands = leak.processes.iter().map(|process| match &*process.argv {
        [] => process.pid.to_string(),
        argv => entry::command_line(argv),
    });
    Vec::from_iter(commands).join(" > ")
}

pub fn changes(report: &Report) -> impl Iterator<Item = Record<7>> {
    let known = KnownChanges::of(report);
    report.changes.iter().map(move |change| {
        [
            ("path", visible(&change.portable_path)),
            ("change", change.change.to_string()),
            ("tests", titles(&change.tests, change.tier.as_deref())),
            ("status", status(known.contains(change))),
            ("size", change.size.map(text::size).unwrap_or_default()),
            ("note", optional(change.note.as_deref())),
            ("diff", joined(change.diff.iter().flat_map(|diff| diff_lines(diff)))),
        ]
    })
}

/// Keeps each carriage return, since a change of line endings would otherwise look like no change.
fn diff_lines(diff: &str) -> impl Iterator<Item = String> {
    diff.split_terminator('\n').map(|line| line.replace('\t', "    "))
}

/// A tier, and a path or a test's name.
type InTier<'a, Name> = (Option<&'a str>, Name);

/// A baseline lists leaks and no changes. So a change is known if the diverted leaks of its own path are all known. If
/// there is none, as for a file in a renamed folder, those of its tests decide.
struct KnownChanges<'a> {
    by_path: HashMap<InTier<'a, &'a str>, Option<bool>>,
    by_test: HashMap<InTier<'a, Option<&'a str>>, Option<bool>>,
}

impl<'a> KnownChanges<'a> {
    fn of(report: &'a Report) -> Self {
        let (mut by_path, mut by_test) = (HashMap::new(), HashMap::new());
        for change in &report.changes {
            by_path.insert((change.tier.as_deref(), &*change.path), None);
            by_test.extend(tests_of(change).map(|test| ((change.tier.as_deref(), test), None)));
        }
        for leak in report.leaks.iter().filter(|leak| leak.diverted) {
            let tier = leak.tier.as_deref();
            let entries = [by_path.get_mut(&(tier, &*leak.target)), by_test.get_mut(&(tier, leak.test.as_deref()))];
            for all_known in entries.into_iter().flatten() {
                *all_known = Some(all_known.unwrap_or(true) && leak.known);
            }
        }
        Self { by_path, by_test }
    }

    fn contains(&self, change: &'a FileChange) -> bool {
        let tier = change.tier.as_deref();
        let by_tests = || tests_of(change).all(|test| self.by_test[&(tier, test)] == Some(true));
        self.by_path[&(tier, &*change.path)].unwrap_or_else(by_tests)
    }
}

/// `None` stands for code outside any test, as it does in a leak.
fn tests_of(change: &FileChange) -> impl Iterator<Item = Option<&str>> {
    let outside = change.tests.is_empty().then_some(None);
    change.tests.iter().map(|test| Some(&**test)).chain(outside)
}

/// The other machines and the databases that the run was free to use.
pub fn allowed(report: &Report) -> impl Iterator<Item = Record<4>> {
    let record = |address, host, database, tests| {
        [("address", address), ("host", host), ("database", database), ("tests", tests)]
    };
    let machines = report.reached.iter().map(move |reached| {
        record(visible(&reached.target), optional(reached.host.as_deref()), String::new(), titles(&reached.tests, None))
    });
    let databases = report
        .databases
        .iter()
        .map(move |used| record(visible(&used.target), String::new(), visible(&used.database), String::new()));
    machines.chain(databases)
}

fn titles(tests: &BTreeSet<Arc<str>>, tier: Option<&str>) -> String {
    if tests.is_empty() {
        return visible(&entry::title(None, tier));
    }
    joined(tests.iter().map(|test| entry::title(Some(test), tier)))
}

fn status(is_known: bool) -> String {
    if is_known { "known" } else { "new" }.to_owned()
}

fn optional(text: Option<&str>) -> String {
    visible(text.unwrap_or_default())
}

/// Puts each text on a line of its own. The script can split them again, because `visible` spells out any line break.
fn joined(texts: impl Iterator<Item = impl AsRef<str>>) -> String {
    Vec::from_iter(texts.map(|text| visible(text.as_ref()))).join("\n")
}
