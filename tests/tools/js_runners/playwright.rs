//! Playwright Test. No test here needs a browser.

use super::{Leaks, names_and_fails, patterns, prints_as_unguarded, project};
use crate::harness::Blamed::{Named, NamedAndFailed, Nobody};
use crate::harness::Pattern::{Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use crate::harness::{Row, Run, check};
use crate::naming::{Runner, USUAL};

/// How the list at the end starts a test that failed.
const FAILED: &str = ") ";

#[test]
fn names_and_fails_the_tests_that_leak() {
    names_and_fails(Runner {
        folder: "playwright",
        serial: &[(
            "playwright test --reporter=dot -c projects.config.mjs --project=second all",
            "all.test.mjs > acme > {}",
        )],
        parallel: &[("playwright test --reporter=dot --fully-parallel --workers=3 all", "all.test.mjs > acme > {}")],
        failed: &[FAILED, "› acme › {}"],
        lanes: &["auto"],
        ..USUAL
    });
}

#[test]
fn blames_each_pattern() {
    check(Row {
        runs: &[Run {
            // A test that passes on a later try is listed too, so the count must show that none did.
            command: "playwright test --reporter=dot playwright.test >out; status=$?
                grep -q ' flaky$' out || cat out; exit $status",
            name: "playwright.test.mjs > {}",
            failed: &[FAILED, "› {}"],
            expected: &[
                (Timer, Named),
                (Spawner, Named),
                (Pool, NamedAndFailed),
                (Worker, Nobody),
                (Leftover, Named),
                (Retry, NamedAndFailed),
            ],
        }],
        lacks: &[(Overlap, "a process runs one test at a time")],
        ..patterns()
    });
}

#[test]
fn names_hooks_and_fixtures_and_takes_no_excuse() {
    let leaks = Leaks {
        command: "playwright test --reporter=dot corners",
        names: &[
            ("after", "corners.test.mjs > suite > <afterAll>"),
            ("before", "corners.test.mjs > suite > <beforeAll>"),
            ("by-helper", "<fixture helper>"),
            ("expects", "corners.test.mjs > expects"),
            ("load", "corners.test.mjs"),
            ("pooled", "corners.test.mjs > pooled"),
            ("prepared", "corners.test.mjs > hooks > prepared"),
            ("skips", "corners.test.mjs > skips"),
            ("torn", "corners.test.mjs > torn"),
            ("worker-teardown", "<fixture helper>"),
        ],
        mark: FAILED,
        failed: &["› expects", "› pooled", "› prepared", "› skips", "› torn"],
        passed: &["› innocent", "› asks"],
    };
    leaks.check(&project("playwright")).assert_stdout_has("5 failed").assert_stdout_has("2 passed");
}

#[test]
fn a_clean_suite_prints_as_unguarded() {
    let command = "NODE_OPTIONS=--no-warnings playwright test --reporter=list clean";
    let outcome = prints_as_unguarded(&project("playwright"), command);
    outcome.assert_stdout_has("1 flaky").assert_stdout_has("NODE_OPTIONS=--no-warnings");
}

#[test]
fn a_command_that_runs_no_test_gets_no_warning() {
    let command = "NODE_OPTIONS=--no-warnings playwright test --list all";
    prints_as_unguarded(&project("playwright"), command).assert_stdout_has("3 tests");
}
