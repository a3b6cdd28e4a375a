//! `--prune-baseline`

use serde_json::{Value, json};

use super::{entries, with_suite};
use crate::support::{OWN_ERROR, World};

const PRUNE: &[&str] = &["--baseline", "known.toml", "--prune-baseline"];

/// Writes an entry for each test, with any further line.
fn write_baseline(world: &World, rows: &[(&str, &str)]) {
    let entry = |(test, more): &(&str, &str)| {
        format!("[[leak]]\ntest = '{test}'\nkind = 'write'\ntarget = '~/.acme'\n{more}\n")
    };
    world.write("known.toml", format!("version = 1\n{}", String::from_iter(rows.iter().map(entry))));
}

/// Prunes by a report in which the test `ran` was clean, and which has these fields besides.
fn prune(world: &World, fields: Value) -> crate::support::Outcome {
    let mut report = json!({
        "version": 1, "run_id": "a", "command": [], "exit_status": 0, "lanes": [], "peak_memory_bytes": 0,
        "unguarded": [], "leaks": [], "tests": [{ "name": "ran", "seconds": 0, "finished": true }],
    });
    report.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    world.write("run.json", report.to_string());
    world.testfence(&[&["report", "run.json"], PRUNE].concat())
}

#[test]
fn deleted_tests_and_unmatched_globs_go_and_a_skipped_test_stays() {
    let world = with_suite();
    let tests =
        ["tests/*", "tests/test_acme.py::test_tok", "tests/test_acme.py::test_token", "tests/test_gone.py::test_draft"];
    write_baseline(&world, &tests.map(|test| (test, "")));
    let run = world.guarded(PRUNE).env("SKIP", "1").env("LEAKS", "draft").run(&["pytest", "-q"]);
    run.assert_status(0)
        .assert_stderr_has("1 added, 3 removed")
        .assert_stderr_has("kept 1 known leak whose test did not run");
    let kept = ["tests/test_acme.py::test_draft ~/tmp*.json", "tests/test_acme.py::test_token ~/.acme"];
    assert_eq!(entries(&world), kept);
}

#[test]
fn a_run_that_may_have_missed_tests_prunes_nothing() {
    let world = World::new();
    write_baseline(&world, &[("gone", "")]);
    let doubts = [
        (json!({ "exit_status": 143 }), "the command was cut short"),
        (json!({ "tests": [{ "name": "ran", "seconds": 0, "finished": false }] }), "the command was cut short"),
        (
            json!({ "unjudged": [{ "cause": "no memory", "count": 1, "blocked": true }] }),
            "some calls could not be judged",
        ),
        (json!({ "exit_status": 1 }), "the command failed with status 1"),
        (json!({ "tests": [] }), "the baseline names tests, and no test was seen to run"),
    ];
    for (fields, reason) in doubts {
        prune(&world, fields).assert_stderr_has(&format!("nothing was pruned, because {reason}"));
        assert_eq!(entries(&world), ["gone ~/.acme"]);
    }
    prune(&world, json!({})).assert_status(0).assert_stderr_has("1 removed");
    world
        .guarded(&["--prune-baseline"])
        .run(&["true"])
        .assert_status(OWN_ERROR)
        .assert_stderr_has("--prune-baseline needs");
}

#[test]
fn what_the_run_could_not_have_matched_stays() {
    let world = World::new();
    world.mkdir("~/.acme");
    world.write("store/a_test.go", "func TestSkipped(t *testing.T) { t.Skip() }\n");
    let creates = "creates = true";
    let rows =
        [("TestGone", ""), ("TestSkipped/a", ""), ("gone", creates), ("other", "tier = 'release'"), ("ran", creates)];
    write_baseline(&world, &rows);
    prune(&world, json!({})).assert_status(0);
    assert_eq!(entries(&world), ["TestSkipped/a ~/.acme", "other ~/.acme", "ran ~/.acme"]);
}
