//! Every format says why a leak has no test's name.

use serde_json::{Value, json};

use super::junit::cases;
use crate::support::{LEAKED, TESTFENCE, World, fixture, table, tool};

/// Each command makes `~/leak`.
fn says_why((command, stored, phrase): (&str, Value, &str)) {
    let world = World::new();
    world.copy_project("reporting/unnamed");
    let run = world.guarded(&[]).sh(command);
    let leak = &run.assert_status(LEAKED).json()["leaks"][0];
    assert_eq!((&leak["test"], &leak["unnamed"]), (&Value::Null, &stored), "{run}");
    run.assert_stderr_has(&format!("leak: ({phrase})\n")).assert_stderr_has(&format!("testfence: 1 leak {phrase};"));

    world.write("run.json", run.report_text());
    let launch = world.unguarded().env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", &world.path("summary.md"));
    let shown = launch.run(&[TESTFENCE, "report", "run.json", "--junit=out.xml", "--html=out.html"]);
    shown.assert_stderr_has(&format!("title=testfence%3A leak in ({})::", phrase.replace(',', "%2C")));
    assert!(world.read("summary.md").contains(&format!("| <code>({phrase})</code> |")));
    assert!(world.read("out.html").contains(&format!("\"({phrase})\"")));
    assert_eq!(cases(&world)[0]["name"], format!("({phrase})"));

    world.write("known.toml", "version = 1\n[[leak]]\nkind = 'write'\ntarget = '~/leak'\n");
    world.testfence(&["report", "run.json", "--baseline=known.toml"]).assert_status(0);
    assert!(!world.exists("~/leak"));
    world.unguarded().assert_makes("~/leak", &["sh", "-c", command]);
}

table! { says_why;
    a_runner_with_no_adapter_is_named: {
        tool("behave");
        ("behave", json!({ "why": "no-adapter", "runner": "behave" }), "under behave, which has no adapter")
    },
    a_script_is_no_known_runner: ("sh run-tests.sh", json!({ "why": "no-known-runner" }), "under no known test runner"),
    code_after_the_last_test_is_outside_any:
        ("python -m unittest test_after", json!({ "why": "outside-tests" }), "outside any test"),
    an_ended_tests_thread_is_not_traced:
        ("python -m unittest test_leftover", json!({ "why": "untraced" }), "not traced to a test"),
    an_adapter_that_never_loaded_is_said_to_be_silent: (
        "python -I -m unittest discover -p test_leftover.py",
        json!({ "why": "silent-adapter", "runner": "unittest" }),
        "under unittest, whose adapter reported no test",
    ),
}

#[test]
fn the_summary_counts_each_reason_and_a_cause_gives_its_own() {
    let world = World::new();
    world.copy_project("reporting/unnamed");
    let script = "for test in a b c; do TESTFENCE_TEST=$test mkdir ~/leak; done; behave; mkdir ~/other; true";
    world
        .guarded(&[])
        .sh(script)
        .assert_stderr_has("leak: 3 tests and code under behave, which has no adapter\n")
        .assert_stderr_has(
            "5 leaks: 3 in 3 tests, 1 under behave, which has no adapter, 1 under no known test runner;",
        );
}

#[test]
fn a_changed_file_has_its_leaks_reason() {
    let run = World::new().guarded(&["--mode", "shadow"]).sh("echo x > ~/.acme");
    run.assert_stderr_has("would change: (under no known test runner)\n");
}

#[test]
fn a_report_with_no_reason_or_an_unknown_one_claims_nothing() {
    let world = World::new();
    let mut report: Value = serde_json::from_str(&world.read(&fixture("reporting/report-v1.json"))).unwrap();
    report["leaks"][0]["test"] = Value::Null;
    for (stored, title) in [(Value::Null, "(no named test)"), (json!({ "why": "new" }), "(not traced to a test)")] {
        report["leaks"][0]["unnamed"] = stored;
        world.write("old.json", report.to_string());
        world.testfence(&["report", "old.json"]).assert_stderr_has(&format!("leak: {title}"));
    }
}
