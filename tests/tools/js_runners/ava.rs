//! ava.

use super::{Leaks, names_and_fails, patterns, prints_as_unguarded, project};
use crate::harness::Blamed::{Named, NamedAndFailed, Nobody};
use crate::harness::Pattern::{Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use crate::harness::{Row, Run, check};
use crate::naming::{Runner, USUAL};

#[test]
fn names_and_fails_the_tests_that_leak() {
    names_and_fails(Runner {
        folder: "ava",
        serial: &[("ava --tap --serial --no-worker-threads all.test.mjs", "all.test.mjs > {}")],
        parallel: &[
            ("ava --tap all.test.mjs", "all.test.mjs > {}"),
            ("ava --tap --concurrency=3 child.test.mjs innocent.test.mjs swallows.test.mjs", "{}.test.mjs > {}"),
        ],
        failed: &["not ok", " {}"],
        lanes: &["auto"],
        ..USUAL
    });
}

#[test]
fn blames_each_pattern() {
    check(Row {
        runs: &[Run {
            command: "ava --tap ava.test.mjs",
            name: "ava.test.mjs > {}",
            failed: &["not ok", " {}"],
            expected: &[
                (Timer, Named),
                (Spawner, Named),
                (Pool, NamedAndFailed),
                (Worker, Nobody),
                (Leftover, Named),
                (Overlap, NamedAndFailed),
            ],
        }],
        lacks: &[(Retry, "it tries no test again")],
        ..patterns()
    });
}

#[test]
fn names_hooks_and_takes_no_excuse() {
    let leaks = Leaks {
        command: "ava --tap corners.test.mjs",
        names: &[
            ("after", "corners.test.mjs > <after>"),
            ("before", "corners.test.mjs > <before>"),
            ("expects", "corners.test.mjs > expects"),
            ("load", "corners.test.mjs"),
            ("pooled", "corners.test.mjs > pooled"),
            ("prepared", "corners.test.mjs > prepared"),
            ("tidied", "corners.test.mjs > tidied"),
            ("torn", "corners.test.mjs > torn"),
        ],
        mark: "not ok",
        failed: &["after.always", "expects", "pooled", "prepared", "tidied", "torn"],
        passed: &["innocent"],
    };
    leaks.check(&project("ava"));
}

#[test]
fn a_clean_suite_prints_as_unguarded() {
    let outcome = prints_as_unguarded(&project("ava"), "NODE_OPTIONS=--no-warnings ava clean.test.mjs");
    outcome.assert_stdout_has("2 tests failed").assert_stdout_has("NODE_OPTIONS=--no-warnings");
}
