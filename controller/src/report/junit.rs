//! The JUnit report: a suite for each tier, and a case for each test, which fails if it leaked.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::baseline::ROOT_SUITE;
use super::terminal::entry::{self, NO_TEST};
use super::terminal::plain;
use crate::config::project::Project;
use crate::model::{BaselineEntry, Kind, Leak, Mode, Report};
use crate::text::printable;

const PROPERTY: &str = "test_live_path_rejections_total";

/// Everything that a report says about one test.
#[derive(Default)]
struct Case<'a> {
    /// The test's file and line, where they are known.
    source: Option<(&'a String, Option<NonZeroU32>)>,
    seconds: f64,
    /// False for a wider scope, such as a module's fixture.
    is_test: bool,
    was_cut_short: bool,
    leaks: Vec<&'a Leak>,
    stale: Vec<&'a BaselineEntry>,
}

/// The key is a test's suite and its name. Leaks with no test have a case for each reason why.
type Cases<'a> = BTreeMap<(Option<&'a str>, Cow<'a, str>), Case<'a>>;

pub fn write(report: &Report, project: &Project, out: &mut dyn Write) -> io::Result<()> {
    let mut xml = quick_junit::Report::new("testfence");
    for (tier, cases) in by_tier(report) {
        let name = xml_safe(&entry::title(Some("testfence"), tier));
        let mut suite = TestSuite::new(&name);
        suite.add_property(("run_id", &*xml_safe(&printable(&report.run_id))));
        suite.set_time(duration(cases.values().filter(|case| case.is_test).map(|case| case.seconds).sum()));
        for ((package, test), case) in cases {
            let mut rendered = case.render(&test, report, project);
            // Readers tell cases apart by class and name.
            rendered.set_classname(xml_safe(&entry::title_in(package, Some("testfence"), tier)));
            if let Some(package) = package {
                rendered.add_property(("suite", &*xml_safe(&printable(package))));
            }
            suite.add_test_case(rendered);
        }
        xml.add_test_suite(suite);
    }
    if !report.unjudged.is_empty() {
        xml.add_test_suite(unjudged_suite(report));
    }
    xml.serialize(out).map_err(io::Error::other)
}

/// Calls that were not judged belong to no test, but a reader of this file must not take the run for clean.
fn unjudged_suite(report: &Report) -> TestSuite {
    let mut suite = TestSuite::new("testfence guard");
    for unjudged in &report.unjudged {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_type("unjudged").set_message(xml_safe(&entry::unjudged(unjudged)));
        let mut case =
            TestCase::new(xml_safe(&entry::title(Some("(unjudged calls)"), unjudged.tier.as_deref())), status);
        case.set_classname("testfence guard");
        suite.add_test_case(case);
    }
    suite
}

fn by_tier(report: &Report) -> BTreeMap<Option<&str>, Cases<'_>> {
    let mut tiers = BTreeMap::<_, Cases>::new();
    for test in &report.tests {
        let case = tiers
            .entry(test.tier.as_deref())
            .or_default()
            .entry((test.suite.as_deref(), Cow::Borrowed(&test.name)))
            .or_default();
        case.source = case.source.or(test.file.as_deref().map(|file| (file, test.line)));
        case.seconds += test.seconds;
        case.is_test |= !test.scope;
        case.was_cut_short |= !test.finished && report.ceiling.is_some();
    }
    for leak in &report.leaks {
        tiers
            .entry(leak.tier.as_deref())
            .or_default()
            .entry((leak.suite.as_deref(), entry::name_of(leak)))
            .or_default()
            .leaks
            .push(leak);
    }
    for stale in &report.stale {
        let tier = stale.tier.as_deref().or(report.tier.as_deref());
        let suite = stale.suite.as_deref().filter(|&suite| suite != ROOT_SUITE);
        tiers
            .entry(tier)
            .or_default()
            .entry((suite, stale.test.as_deref().unwrap_or(NO_TEST).into()))
            .or_default()
            .stale
            .push(stale);
    }
    for cases in tiers.values_mut() {
        cases.retain(|_, case| case.is_test || case.was_cut_short || !case.leaks.is_empty() || !case.stale.is_empty());
    }
    tiers.retain(|_, cases| !cases.is_empty());
    // Many readers treat a file with no test case as an error, and a ceiling that was hit needs a case to show in.
    let is_unexplained = report.ceiling.is_some() && report.unfinished_tests.is_empty();
    if tiers.is_empty() || is_unexplained {
        tiers.entry(report.tier.as_deref()).or_default().entry((None, NO_TEST.into())).or_default().was_cut_short =
            is_unexplained;
    }
    tiers
}

impl Case<'_> {
    fn render(&self, test: &str, report: &Report, project: &Project) -> TestCase {
        let (failing, non_failing): (Vec<&Leak>, Vec<&Leak>) = self.leaks.iter().partition(|leak| leak.fails_the_run());
        let describe = |leaks: &[&Leak]| {
            let mut text = String::new();
            entry::abridged(&mut text, leaks, project);
            xml_safe(&plain(&text))
        };
        let fail = |how, kind: &str, message: String, description: String| {
            let mut status = TestCaseStatus::non_success(how);
            status.set_type(kind).set_message(xml_safe(&message)).set_description(description);
            status
        };
        let status = if let Some(first) = failing.first() {
            let message = format!("{} {}", first.kind, entry::target(first, project));
            fail(NonSuccessKind::Failure, "leak", message, describe(&failing))
        } else if let Some(first) = self.stale.first()
            && report.mode != Mode::Audit
        {
            let lines: String = self.stale.iter().map(|stale| entry::stale(stale) + "\n").collect();
            fail(NonSuccessKind::Failure, "stale", entry::stale(first), xml_safe(&lines) + entry::STALE_FIX)
        } else if let Some(ceiling) = &report.ceiling
            && self.was_cut_short
        {
            fail(NonSuccessKind::Error, "ceiling", format!("{} was hit", printable(ceiling)), String::new())
        } else {
            TestCaseStatus::success()
        };

        let mut case = TestCase::new(xml_safe(&printable(test)), status);
        case.set_time(duration(self.seconds));
        // A leak's stack can show a file that the test's name does not.
        let by_leak = self.leaks.iter().find_map(|leak| Some((leak.test_file.as_deref()?, leak.test_line)));
        if let Some((file, line)) = by_leak.or(self.source) {
            case.extra.insert("file".into(), xml_safe(&printable(file)).into());
            case.extra.extend(line.map(|line| ("line".into(), line.to_string().into())));
        }
        if !non_failing.is_empty() {
            case.set_system_out(describe(&non_failing));
        }
        let mut counts = BTreeMap::<Kind, u64>::new();
        for leak in &self.leaks {
            let count = counts.entry(leak.kind).or_default();
            *count = count.saturating_add(leak.count);
        }
        for (kind, count) in counts {
            case.add_property((format!("{PROPERTY}.{kind}"), count.to_string()));
        }
        case
    }
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

/// Escapes the two characters that XML forbids and that `printable` lets through.
fn xml_safe(text: &str) -> String {
    text.replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}
