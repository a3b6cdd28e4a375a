//! `bun test`. Bun makes its own system calls, so only the kernel lane sees them.

use super::{Leaks, names_and_fails, patterns, prints_as_unguarded, project};
use crate::harness::Blamed::{Named, NamedAndFailed, Nobody};
use crate::harness::Pattern::{Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use crate::harness::{Row, Run, check};
use crate::naming::{Runner, USUAL};

const NAME: &str = "all.test.mjs > acme > {}";

#[test]
fn names_and_fails_the_tests_that_leak() {
    names_and_fails(Runner {
        folder: "bun",
        serial: &[
            ("bun test all.test", NAME),
            ("bun --config=early.toml test all.test", NAME),
            ("bun test --parallel=2 all.test", NAME),
        ],
        parallel: &[("bun test --concurrent all.test", NAME)],
        failed: &["(fail) acme > {}"],
        lanes: &["auto"],
        ..USUAL
    });
}

#[test]
fn a_suite_that_imports_jests_module_is_named_too() {
    let world = project("bun");
    world.write("all.test.mjs", world.read("all.test.mjs").replace("bun:test", "@jest/globals"));
    let names = [("child", "all.test.mjs > acme > child"), ("swallows", "all.test.mjs > acme > swallows")];
    let failed = &["child", "swallows"];
    Leaks { command: "bun test all.test", names: &names, mark: "(fail)", failed, passed: &["innocent"] }.check(&world);
}

#[test]
fn blames_each_pattern() {
    check(Row {
        runs: &[Run {
            command: "bun test bun.test",
            name: "bun.test.mjs > {}",
            failed: &["(fail) {}"],
            expected: &[
                (Timer, Nobody),
                (Spawner, Nobody),
                (Pool, NamedAndFailed),
                (Worker, Nobody),
                (Leftover, Named),
                (Overlap, NamedAndFailed),
                (Retry, NamedAndFailed),
            ],
        }],
        ..patterns()
    });
}

#[test]
fn names_hooks_and_rows_and_takes_no_excuse() {
    let row = r#"a table > 1 5% row 2 1.5 {"a":[1]}"#;
    let leaks = Leaks {
        command: "bun test corners",
        names: &[
            ("after", "corners.test.mjs > suite > <afterAll>"),
            ("before", "corners.test.mjs > suite > <beforeAll>"),
            ("calls-back", "corners.test.mjs > calls back"),
            ("expects", "corners.test.mjs > expects"),
            ("inverts", "corners.test.mjs > inverts"),
            ("pooled", "corners.test.mjs > pooled"),
            ("prepared", "corners.test.mjs > early > <beforeEach>"),
            ("row", &format!("corners.test.mjs > {row}")),
            ("stray", "nobody"),
            ("tidied", "corners.test.mjs > late > tidied"),
        ],
        mark: "(fail)",
        failed: &["calls back", "expects", "inverts", "pooled", "prepared", row, "tidied"],
        passed: &["innocent", "leaves", "stands by", "beside"],
    };
    leaks.check(&project("bun"));
}

#[test]
fn a_clean_suite_prints_as_unguarded() {
    let report = r#"grep -o '<testcase name="[^"]*"\| line="[0-9]*"' report.xml"#;
    let command = format!("bun test --coverage --reporter=junit --reporter-outfile=report.xml clean; {report}");
    let outcome = prints_as_unguarded(&project("bun"), &command);
    outcome.assert_stdout_has(" 11 fail").assert_stdout_has(" look.mjs ");
}

#[test]
fn another_command_of_buns_gets_no_adapter() {
    let world = project("bun");
    world.write("package.json", r#"{"scripts": {"test": "echo"}}"#);
    prints_as_unguarded(&world, "bun run test -- given").assert_stdout_has("given");
}
