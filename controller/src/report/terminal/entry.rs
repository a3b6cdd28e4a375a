//! Formats a leak for people: the test, what it touched, through which processes, and how to fix it.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use super::{ERROR, LABEL};
use crate::config::project::Project;
use crate::model::Unjudged;
use crate::model::{BaselineEntry, EVERY_DATABASE, Kind, Leak, Process, Report, Test};
use crate::text::{self, counted, printable};

const MAX_COMMAND_LEN: usize = 60;

/// For what has no test's name, where the reason is not known: a baseline's entry, or a leak in an older report.
pub const NO_TEST: &str = "(no named test)";

/// A leak's test, or else why it has none, in brackets. It is not yet safe to show.
pub fn name_of(leak: &Leak) -> Cow<'_, str> {
    match (&leak.test, &leak.unnamed) {
        (Some(test), _) => Cow::Borrowed(test),
        (None, Some(unnamed)) => format!("({unnamed})").into(),
        (None, None) => NO_TEST.into(),
    }
}

/// Why a leak has no test, as a phrase that can follow "1 leak".
pub fn why_unnamed(leak: &Leak) -> String {
    leak.unnamed.as_ref().map_or("with no named test".to_owned(), |unnamed| printable(&unnamed.to_string()))
}

/// What stands for the test of a changed file that has none: the reason that the diverted leaks with no test share.
pub fn name_for_changes(report: &Report) -> Cow<'_, str> {
    let mut leaks = report.leaks.iter().filter(|leak| leak.diverted && leak.test.is_none());
    match leaks.next() {
        Some(first) if leaks.all(|leak| leak.unnamed == first.unnamed) => name_of(first),
        _ => NO_TEST.into(),
    }
}

/// A test's name, made safe to show.
pub fn title(test: Option<&str>, tier: Option<&str>) -> String {
    let test = test.unwrap_or(NO_TEST);
    printable(&tier.map_or(test.to_owned(), |tier| format!("{test} (tier {tier})")))
}

/// The same, for a test that may be in a suite.
pub fn title_in(suite: Option<&str>, test: Option<&str>, tier: Option<&str>) -> String {
    match suite {
        Some(suite) => title(Some(&format!("{} (in {suite})", test.unwrap_or(NO_TEST))), tier),
        None => title(test, tier),
    }
}

pub fn title_of(leak: &Leak) -> String {
    title_in(leak.suite.as_deref(), Some(&name_of(leak)), leak.tier.as_deref())
}

pub fn title_of_test(test: &Test) -> String {
    title_in(test.suite.as_deref(), Some(&test.name), test.tier.as_deref())
}

pub fn title_of_entry(entry: &BaselineEntry) -> String {
    title_in(entry.suite.as_deref(), entry.test.as_deref(), entry.tier.as_deref())
}

pub fn target(leak: &Leak, project: &Project) -> String {
    let in_its_home = leak.portable_target.strip_prefix('~').is_some_and(|rest| leak.target.ends_with(rest));
    let target = match leak.kind {
        Kind::Env | Kind::Redis => leak.target.to_string(),
        _ if leak.host.is_some() && &*leak.action == "lookup" => {
            format!("{} (by the name server {})", leak.host.as_deref().unwrap_or_default(), leak.target)
        }
        _ if leak.host.is_some() => format!("{} ({})", by_host(&leak.target, leak.host.as_deref()), leak.target),
        // The report may be from another machine.
        _ if in_its_home => leak.portable_target.to_string(),
        _ => text::of(project.abbreviate(Path::new(&*leak.target))),
    };
    printable(&with_database(target, leak.database.as_deref()))
}

/// `host:port` where the host's name is known, and otherwise the address.
pub fn by_host(address: &str, host: Option<&str>) -> String {
    match (host, address.rsplit_once(':')) {
        (Some(host), Some((_, port))) => format!("{host}:{port}"),
        _ => address.to_owned(),
    }
}

/// A call that only set 2 of the defaults would have stopped.
pub fn warned(leak: &Leak, project: &Project) -> String {
    let (title, target, because) = (title_of(leak), target(leak, project), printable(&leak.because));
    format!("{title}: {} {target} went through, and is a leak under --defaults 2: {because}", leak.kind)
}

/// Adds the database to a server's address, if there is one.
pub fn with_database(target: String, database: Option<&str>) -> String {
    match database {
        Some(EVERY_DATABASE) => format!("the whole server at {target}"),
        Some(database) => format!("database {database} at {target}"),
        None => target,
    }
}

/// Says whether the call was blocked, and how often it was made.
pub fn outcome(leak: &Leak) -> String {
    outcome_of_calls(leak, leak.count)
}

/// The same, for `count` calls that all ended as this leak did.
pub fn outcome_of_calls(leak: &Leak, count: u64) -> String {
    let outcome = match (leak.blocked, leak.diverted) {
        (true, _) => "blocked",
        (false, true) => "diverted",
        (false, false) => "went through",
    };
    if count > 1 { format!("{outcome}, {count} times") } else { outcome.to_owned() }
}

pub fn stale(entry: &BaselineEntry) -> String {
    let target = with_database(entry.target.to_string(), entry.database.as_deref());
    format!("the baseline has {} {}, which no longer happens", entry.kind, printable(&target))
}

pub fn unjudged(entry: &Unjudged) -> String {
    let what = match (entry.blocked, entry.count) {
        (false, _) => "some calls went unchecked".to_owned(),
        (true, 1) => "1 call could not be judged, and was refused".to_owned(),
        (true, count) => format!("{count} calls could not be judged, and were refused"),
    };
    format!("{}: {}", title(Some(&what), entry.tier.as_deref()), printable(&entry.cause))
}

pub const STALE_FIX: &str = "remove the entry, or run with --update-baseline";

/// Writes the leaks of one test. `more` counts its leaking calls that are not among them.
pub fn group(out: &mut String, leaks: &[&Leak], more: u64, project: &Project) {
    let _ = writeln!(out, "{ERROR}leak:{ERROR:#} {}", leaks.first().map_or(NO_TEST.to_owned(), |leak| title_of(leak)));
    for leak in leaks {
        let _ = writeln!(out, "  {ERROR}{:<8}{ERROR:#} {}  ({})", leak.kind, target(leak, project), outcome(leak));
        details(out, leak);
    }
    if more > 0 {
        let _ = writeln!(out, "  and {}; --json lists them all", counted(more, "more call"));
    }
}

/// Writes the lines below a target: what the call was, who made it, and how to fix it.
pub fn details(out: &mut String, leak: &Leak) {
    let chain = leak.processes.iter().map(command);
    let chain = chain.collect::<Vec<_>>().join(" > ");
    let at = leak.at.as_ref().map(ToString::to_string);
    let command_name = (leak.database.is_some() && &*leak.call != "connect").then_some(&*leak.call);
    let details = [
        ("action", Some(&*leak.action).filter(|action| **action != leak.kind.to_string())),
        ("as", leak.spelled.as_deref().or(command_name)),
        ("by", Some(&*chain)),
        ("at", at.as_deref()),
        ("because", Some(&*leak.because)),
        ("fix", Some(&*leak.fix)),
    ];
    for (label, text) in details {
        if let Some(text) = text
            && !text.is_empty()
        {
            detail(out, label, text);
        }
    }
    for (line, label) in leak.fix_toml.iter().flat_map(|toml| toml.lines()).zip(["toml", ""]) {
        detail(out, label, line);
    }
}

/// Writes the first few leaks of one test, and a count of the rest.
pub fn abridged(out: &mut String, leaks: &[&Leak], project: &Project) {
    let (shown, rest) = leaks.split_at(leaks.len().min(5));
    group(out, shown, rest.iter().fold(0, |calls, leak| leak.count.saturating_add(calls)), project);
}

pub fn detail(out: &mut String, label: &str, text: &str) {
    let _ = writeln!(out, "  {LABEL}{label:<8}{LABEL:#} {}", printable(text));
}

fn command(Process { pid, argv }: &Process) -> String {
    if argv.is_empty() { pid.to_string() } else { command_line(argv) }
}

/// Shortens a command line for display.
pub fn command_line(argv: &[String]) -> String {
    let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    // A script is known by its own name, not its interpreter's.
    let is_script = argv.get(1).is_some_and(|second| second.contains("/bin/")) && name(&argv[0]).starts_with("python");
    let mut words = argv.iter().skip(is_script.into());
    let program = words.next().map(|program| name(program)).unwrap_or_default();
    let words = words.take(MAX_COMMAND_LEN).map(|word| text::quoted(word.as_bytes()));
    let line = words.fold(program, |line, word| format!("{line} {word}"));
    match line.char_indices().nth(MAX_COMMAND_LEN) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
