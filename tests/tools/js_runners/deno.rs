//! `deno test`. A suite that imports a `node:` module gets `--no-check`, since older releases would download its types.

use super::{Leaks, names_and_fails, patterns, prints_as_unguarded, project};
use crate::harness::Blamed::{Named, NamedAndFailed, Nobody};
use crate::harness::Pattern::{Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use crate::harness::{Row, Run, check};
use crate::naming::{Runner, USUAL};
use crate::support::table;

/// What a line in the list of failures has, between a test's title and its place.
const FAILED: &str = " => ./";

#[test]
fn names_and_fails_the_tests_that_leak() {
    names_and_fails(Runner {
        folder: "deno",
        serial: &[("deno test -A --no-check all.test.mjs", "all.test.mjs > acme > {}")],
        parallel: &[(
            "DENO_JOBS=3 deno test -RWE --allow-run --no-check --parallel child* innocent* swallows*",
            "{}.test.mjs > {}",
        )],
        failed: &["{} => ./"],
        ..USUAL
    });
}

#[test]
fn blames_each_pattern() {
    check(Row {
        runs: &[
            Run {
                command: "deno test -A --no-check deno.test.mjs",
                name: "deno.test.mjs > acme > {}",
                failed: &["{} => ./"],
                expected: &[
                    (Timer, Nobody),
                    (Spawner, Nobody),
                    (Pool, NamedAndFailed),
                    (Worker, Nobody),
                    (Leftover, Named),
                    (Overlap, NamedAndFailed),
                ],
            },
            Run {
                command: "deno test -A --no-check deno-retry.test.mjs",
                name: "deno-retry.test.mjs > {}",
                failed: &["{} => ./"],
                expected: &[(Retry, NamedAndFailed)],
            },
        ],
        ..patterns()
    });
}

#[test]
fn names_hooks_and_rows_and_takes_no_excuse() {
    let leaks = Leaks {
        command: "deno test -A --no-check corners.test.mjs",
        names: &[
            ("after", "corners.test.mjs > <afterAll>"),
            ("before", "corners.test.mjs > <beforeAll>"),
            ("by-node", "corners.test.mjs > by node"),
            ("load", "corners.test.mjs"),
            ("prepared", "corners.test.mjs > <beforeEach>"),
            ("retried", "corners.test.mjs > retried > step"),
            ("row", "corners.test.mjs > a row"),
            ("stray", "nobody"),
            ("tidied", "corners.test.mjs > tidied"),
        ],
        mark: FAILED,
        failed: &["by node =>", "prepared =>", "retried", "a row =>", "tidied =>"],
        passed: &["innocent", "leaves", "stands by"],
    };
    leaks.check(&project("deno")).assert_stdout_has("| 3 passed");
}

#[test]
fn names_tests_that_have_few_permissions() {
    let leaks = Leaks {
        command: "deno test --cached-only --allow-env=HOME --allow-write=$HOME narrow.test.mjs",
        names: &[
            ("limited", "narrow.test.mjs > limited"),
            ("pooled", "narrow.test.mjs > pooled"),
            ("slashes", "narrow.test.mjs > at file:/\u{2215}\u{2215}..\u{2215}a/b"),
            ("unheard", "nobody"),
        ],
        mark: FAILED,
        failed: &["limited =>", "pooled =>", "at file:///../a/b =>"],
        passed: &["innocent", "revokes", "unheard"],
    };
    leaks.check(&project("deno"));
}

fn permits_as_unguarded(flags: &str) {
    let outcome =
        prints_as_unguarded(&project("deno"), &format!("deno test --cached-only {flags} permissions.test.mjs"));
    outcome.assert_stdout_has("4 passed").assert_stdout_has("NotCapable");
}

table! { permits_as_unguarded;
    no_flag_permits_as_unguarded: "",
    another_permission_permits_as_unguarded: "--allow-env",
    reading_permits_as_unguarded: "--allow-read",
    a_list_permits_as_unguarded: "-RW=written",
    everything_permits_as_unguarded: "-A",
}

#[test]
fn a_clean_suite_prints_as_unguarded() {
    // Deno says that it checks a file's types only the first time.
    let command = "export DENO_DIR=$TMPDIR/deno; rm -rf $DENO_DIR
        deno test -A --cached-only --coverage --clean clean.test.ts; deno coverage";
    let outcome = prints_as_unguarded(&project("deno"), command);
    outcome.assert_stdout_has("Check ").assert_stdout_has("4 failed").assert_stdout_has(" double.ts ");
}

#[test]
fn a_test_sees_nothing_of_the_adapter() {
    prints_as_unguarded(&project("deno"), "deno test -A --no-check look.test.mjs").assert_stdout_has("1 passed");
}
