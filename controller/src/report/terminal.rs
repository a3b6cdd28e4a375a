//! The report for people: which test, what it touched, through which processes, and what to do.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::Path;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};

use super::{Kind, Leak, Process, Report, Unguarded};
use crate::config::project::Project;
use crate::text::{self, counted, printable};

const MOST_TESTS: usize = 20;
const MOST_PER_TEST: usize = 5;
const MOST_UNGUARDED: usize = 10;
const LONGEST_COMMAND: usize = 60;

const BAD: Style = AnsiColor::Red.on_default().bold();
const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
const LABEL: Style = Style::new().dimmed();

pub fn print(report: &Report, project: &Project) {
    let mut out = String::new();
    let groups = by_test(&report.leaks);
    for leaks in groups.iter().take(MOST_TESTS) {
        let (shown, rest) = leaks.split_at(leaks.len().min(MOST_PER_TEST));
        group(&mut out, shown, rest.iter().map(|leak| leak.count).sum(), project);
        out.push('\n');
    }
    if groups.len() > MOST_TESTS {
        let _ = writeln!(
            out,
            "and {} with leaks; --json lists them all\n",
            counted(groups.len() - MOST_TESTS, "more test")
        );
    }
    runs(&mut out, report);
    for warning in &report.warnings {
        let _ = writeln!(out, "{DOUBTFUL}warning:{DOUBTFUL:#} {}", printable(warning));
    }
    let programs: Vec<_> = report.unguarded.iter().filter(|found| found.what != Unguarded::KERNEL_LANE).collect();
    for Unguarded { what, why } in programs.iter().take(MOST_UNGUARDED) {
        let _ = writeln!(out, "{DOUBTFUL}unguarded:{DOUBTFUL:#} {}: {}", printable(what), printable(why));
    }
    let _ = writeln!(out, "testfence: {}", summary(report, &groups, programs.len()));
    let _ = anstream::stderr().write_all(out.as_bytes());
}

/// What a runner shows as the test's failure. `more` counts the calls that are not among `leaks`.
pub fn failure_message(leaks: &[Arc<Leak>], more: u64, project: &Project) -> String {
    let mut out = "testfence ".to_owned();
    group(&mut out, &leaks.iter().map(|leak| &**leak).collect::<Vec<_>>(), more, project);
    anstream::adapter::strip_str(&out).to_string()
}

fn in_tier(name: &str, tier: Option<&str>) -> String {
    tier.map_or(name.to_owned(), |tier| format!("{name} (tier {tier})"))
}

fn runs(out: &mut String, report: &Report) {
    if let Some(ceiling) = &report.ceiling {
        let _ = writeln!(out, "{BAD}ceiling:{BAD:#} {} was hit", printable(ceiling));
        for (label, tests) in [("running", &report.unfinished_tests), ("slowest", &report.slowest_tests)] {
            for test in tests.iter().take(MOST_TESTS) {
                let name = printable(&in_tier(&test.name, test.tier.as_deref()));
                let _ = writeln!(out, "  {LABEL}{label:<8}{LABEL:#} {name}  ({:.2} s)", test.seconds);
            }
        }
    }
    for tier in &report.tiers {
        let fate = if tier.exit_status == 0 {
            "passed".to_owned()
        } else {
            format!("failed with status {}", tier.exit_status)
        };
        let _ = writeln!(out, "tier {}: {fate}", printable(&tier.name));
    }
}

fn by_test(leaks: &[Leak]) -> Vec<Vec<&Leak>> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for leak in leaks {
        let position = *positions.entry((&leak.tier, &leak.test)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[position].push(leak);
    }
    groups
}

fn group(out: &mut String, leaks: &[&Leak], more: u64, project: &Project) {
    let test = leaks.first().and_then(|leak| leak.test.as_deref()).unwrap_or("(outside any test)");
    let tier = leaks.first().and_then(|leak| leak.tier.as_deref());
    let _ = writeln!(out, "{BAD}leak:{BAD:#} {}", printable(&in_tier(test, tier)));
    for leak in leaks {
        let fate = if leak.blocked { "blocked" } else { "went through" };
        let times = if leak.count > 1 { format!(", {} times", leak.count) } else { String::new() };
        let target = match leak.kind {
            Kind::Env | Kind::Redis => leak.target.to_string(),
            _ => text::of(project.abbreviate(Path::new(&*leak.target))),
        };
        let _ = writeln!(out, "  {BAD}{:<8}{BAD:#} {}  ({fate}{times})", leak.kind, printable(&target));
        let chain = leak.processes.iter().map(command).collect::<Vec<_>>().join(" > ");
        let details = [
            ("as", leak.spelled.as_deref()),
            ("by", Some(&*chain)),
            ("at", leak.at.as_deref()),
            ("because", Some(&*leak.because)),
            ("fix", Some(&*leak.fix)),
        ];
        for (label, detail) in details {
            if let Some(detail) = detail.filter(|detail| !detail.is_empty()) {
                let _ = writeln!(out, "  {LABEL}{label:<8}{LABEL:#} {}", printable(detail));
            }
        }
    }
    if more > 0 {
        let _ = writeln!(out, "  and {}; --json lists them all", counted(more, "more call"));
    }
}

fn command(process: &Process) -> String {
    let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    // A script is known by its own name, not its interpreter's.
    let is_script = process.argv.get(1).is_some_and(|second| second.contains("/bin/"))
        && name(&process.argv[0]).starts_with("python");
    let mut words = process.argv.iter().skip(is_script.into());
    let program = words.next().map_or_else(|| process.pid.to_string(), |program| name(program));
    let line = words.fold(program, |line, word| format!("{line} {}", text::quoted(word.as_bytes())));
    match line.char_indices().nth(LONGEST_COMMAND) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

fn summary(report: &Report, groups: &[Vec<&Leak>], unguarded: usize) -> String {
    let mut line = "no leaks".to_owned();
    if !report.leaks.is_empty() {
        let tests = groups.iter().filter(|leaks| leaks[0].test.is_some()).count();
        let place = match (tests, groups.len() - tests) {
            (0, _) => "outside any test".to_owned(),
            (_, 0) => format!("in {}", counted(tests, "test")),
            _ => format!("in {} and outside any", counted(tests, "test")),
        };
        let fate = match report.leaks.iter().filter(|leak| !leak.blocked && leak.kind.can_be_refused()).count() {
            0 if unguarded == 0 => "nothing live was changed".to_owned(),
            0 => "all were blocked".to_owned(),
            through => format!("{through} went through"),
        };
        line = format!("{BAD}{}{BAD:#} {place}; {fate}", counted(report.leaks.len(), "leak"));
    }
    if let Some(ceiling) = &report.ceiling {
        let _ = write!(line, "; ended by {}", printable(ceiling));
    }
    if unguarded > 0 {
        let _ = write!(line, "; {DOUBTFUL}{} unguarded{DOUBTFUL:#}", counted(unguarded, "program"));
    }
    if let [lane] = &report.lanes[..] {
        let missing = report.unguarded.iter().find(|found| found.what == Unguarded::KERNEL_LANE);
        let why = missing.map(|found| format!("; no kernel lane: {}", printable(&found.why))).unwrap_or_default();
        let _ = write!(line, " ({} lane only{why})", printable(lane));
    }
    line
}
