//! Many tests with one cause are one entry.

use super::{UPDATE, writes};
use crate::support::{LEAKED, Outcome, TESTFENCE, World};

fn titles(run: &Outcome) -> Vec<&str> {
    run.stderr.lines().filter_map(|line| line.strip_prefix("leak: ")).collect()
}

#[test]
fn tests_with_one_target_are_one_entry_one_annotation_and_one_known_line() {
    let world = World::new();
    let script = writes(
        (1..=5).map(|n| (format!("t{n}"), format!("~/.acme-{n}0.lock"))).chain([("t1".into(), "~/.other".into())]),
    );
    let run = world.guarded(&["--junit", "out.xml"]).env("GITHUB_ACTIONS", "true").sh(&script);
    assert_eq!(titles(run.assert_status(LEAKED)), ["5 tests", "t1"]);
    run.assert_stderr_has(
        "
  write    ~/.acme-*.lock  (blocked, 10 times)
  in       t1
           t2
           t3
           and 2 more; --json lists them all
  first    ~/.acme-10.lock
  action   create
",
    );
    assert_eq!(run.stderr.matches("::error ").count(), 2, "{run}");
    assert_eq!(world.read("out.xml").matches("<failure").count(), 5);

    let run = world.guarded(UPDATE).sh(&script);
    run.assert_stderr_has(
        "known: 5 tests, such as t1: write ~/.acme-*.lock  (blocked, 10 times)\nknown: t1: write ~/.other",
    );
}

#[test]
fn three_tests_keep_an_entry_each() {
    let run = World::new().guarded(&[]).sh(&writes(["a", "b", "c"].map(|test| (test, "~/.acme"))));
    assert_eq!(titles(&run), ["a", "b", "c"]);
}

#[test]
fn files_of_their_own_are_one_cause_in_an_applications_folder_or_from_one_line() {
    let world = World::new();
    let in_folder =
        |folder| world.guarded(&[]).sh(&writes(["a", "b", "c", "d"].map(|test| (test, format!("{folder}/{test}")))));
    let in_application = in_folder("~/.config/acme/out");
    assert_eq!(titles(in_application.assert_stderr_has("write    4 paths in ~/.config/acme/out  (")), ["4 tests"]);
    let in_shared = in_folder("~/.config");
    assert_eq!(titles(&in_shared), ["a", "b", "c", "d"]);

    let with_each = |run: &Outcome, field: &str, values: [serde_json::Value; 4]| {
        let mut report = run.json();
        for (index, value) in values.into_iter().enumerate() {
            report["leaks"][index][field] = value;
        }
        world.write("edited.json", report.to_string());
        titles(&world.unguarded().run(&[TESTFENCE, "report", "edited.json"])).len()
    };
    assert_eq!(with_each(&in_shared, "at", ["acme.py:1"; 4].map(Into::into)), 1);
    assert_eq!(with_each(&in_application, "at", ["a.py:1", "a.py:1", "a.py:1", "a.py:2"].map(Into::into)), 4);
    assert_eq!(with_each(&in_application, "blocked", [true, true, true, false].map(Into::into)), 4);
}
