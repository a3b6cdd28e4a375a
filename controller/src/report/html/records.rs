//! What the page's script is told of each leak, change and allowed server. `templates/script/records.js` describes the
//! fields. Every text is safe to show, and an absent one is empty.

use std::sync::Arc;

use super::batch::Record;
use crate::config::project::Project;
use crate::model::{Leak, Report};
use crate::report::known_changes::KnownChanges;
use crate::report::terminal::entry;
use crate::text;
use crate::text::printable;

pub fn leaks(report: &Report, project: &Project) -> impl Iterator<Item = Record<18>> {
    report.leaks.iter().map(|leak| {
        [
            ("kind", leak.kind.to_string()),
            ("path", printable(&leak.portable_target)),
            ("target", printable(&entry::target(leak, project))),
            ("address", address(leak)),
            ("host", optional(leak.host.as_deref())),
            ("database", optional(leak.database.as_deref())),
            ("test", printable(&entry::title_of(leak))),
            ("status", status(leak.known)),
            ("outcome", outcome(leak).to_owned()),
            ("count", leak.count.to_string()),
            ("action", printable(&leak.action)),
            ("spelled", optional(leak.spelled.as_deref())),
            ("by", printable(&process_chain(leak))),
            ("at", leak.at.as_ref().map(|at| printable(&at.to_string())).unwrap_or_default()),
            ("stack", joined(leak.stack.iter().flat_map(|stack| stack.iter().map(ToString::to_string)))),
            ("because", printable(&leak.because)),
            ("fix", printable(&leak.fix)),
            ("toml", joined(leak.fix_toml.iter().flat_map(|toml| toml.lines()))),
        ]
    })
}

/// The server that a leak tried to reach. A socket's file counts only if a database is behind it.
fn address(leak: &Leak) -> String {
    let is_by_network = leak.target.parse::<std::net::SocketAddr>().is_ok() && &*leak.action != "bind";
    if is_by_network || leak.host.is_some() || leak.database.is_some() {
        printable(&leak.target)
    } else {
        String::new()
    }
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
    let nameless = [entry::name_for_changes(report).into()];
    report.changes.iter().map(move |change| {
        let tests = if change.tests.is_empty() { &nameless[..] } else { &change.tests };
        [
            ("path", printable(&change.portable_path)),
            ("change", change.change.to_string()),
            ("tests", titles(tests, change.tier.as_deref())),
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

/// The other machines and the databases that the run was free to use.
pub fn allowed(report: &Report) -> impl Iterator<Item = Record<4>> {
    let record = |address, host, database, tests| {
        [("address", address), ("host", host), ("database", database), ("tests", tests)]
    };
    let machines = report.reached.iter().map(move |reached| {
        record(
            printable(&reached.target),
            optional(reached.host.as_deref()),
            String::new(),
            titles(&reached.tests, None),
        )
    });
    let databases = report
        .databases
        .iter()
        .map(move |used| record(printable(&used.target), String::new(), printable(&used.database), String::new()));
    machines.chain(databases)
}

fn titles<'a>(tests: impl IntoIterator<Item = &'a Arc<str>>, tier: Option<&str>) -> String {
    let titles = joined(tests.into_iter().map(|test| entry::title(Some(test), tier)));
    if titles.is_empty() { entry::title(None, tier) } else { titles }
}

fn status(is_known: bool) -> String {
    if is_known { "known" } else { "new" }.to_owned()
}

fn optional(text: Option<&str>) -> String {
    printable(text.unwrap_or_default())
}

/// Puts each text on a line of its own. The script can split them again, because `printable` spells out any line break.
fn joined(texts: impl Iterator<Item = impl AsRef<str>>) -> String {
    Vec::from_iter(texts.map(|text| printable(text.as_ref()))).join("\n")
}
