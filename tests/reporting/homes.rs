//! A baseline holds both in a fresh home and in a used one.

use serde_json::{Value, json};

use super::{CHECK, UPDATE, entries};
use crate::support::{LEAKED, Outcome, World};

const SAVES_TOKEN: &str = "mkdir -p ~/.acme && echo > ~/.acme/token";

/// A program that writes its default settings if it has none, and always adds to its log.
const USES_CLI: &str = "d=~/.config/cli; mkdir -p $d && { test -e $d/config || echo > $d/config; } && echo >> $d/log";

/// Each test's name, and its line of shell.
type Suite<'a> = &'a [(&'a str, &'a str)];

fn script(suite: Suite) -> String {
    String::from_iter(suite.iter().map(|(test, line)| format!("TESTFENCE_TEST={test} sh -c '{line}'; "))) + "true"
}

/// Empties the home of what the tests here write, and then runs a line of shell in it.
fn reset_home(world: &World, line: &str) {
    world.prepare(&format!("rm -rf ~/.acme ~/.config; {line}"));
}

/// The report of a run, in which every test is said to have finished, as a runner's adapter would.
fn report_of(run: &Outcome, suite: Suite) -> Value {
    let mut report = run.json();
    report["tests"] = suite.iter().map(|(test, _)| json!({ "name": test, "seconds": 0, "finished": true })).collect();
    report
}

fn judge(world: &World, options: &[&str], report: &Value) -> Outcome {
    world.write("run.json", report.to_string());
    world.testfence(&[&["report", "run.json", "--json", "judged.json"], options].concat())
}

/// Runs a suite in block mode, and judges its report afterwards. Both must find the same leaks known.
fn blocked(world: &World, options: &[&str], suite: Suite) -> Outcome {
    let run = world.guarded(options).sh(&script(suite));
    let judged = judge(world, CHECK, &report_of(&run, suite));
    assert_eq!(run.json()["leaks"], super::json(world, "judged.json")["leaks"]);
    judged
}

/// Lets the writes through, and then judges them as if they had been diverted.
fn diverted(world: &World, options: &[&str], home: &str, suite: Suite) -> Outcome {
    reset_home(world, home);
    let mut report = report_of(&world.guarded(&["--mode", "tripwire"]).sh(&script(suite)), suite);
    for leak in report["leaks"].as_array_mut().unwrap() {
        leak["diverted"] = true.into();
    }
    reset_home(world, home);
    judge(world, options, &report)
}

#[test]
fn a_refused_folder_holds_for_its_tests_writes_inside_it() {
    let world = World::new();
    blocked(&world, UPDATE, &[("a", SAVES_TOKEN)]).assert_status(0);
    assert_eq!(entries(&world), ["a ~/.acme"]);
    blocked(&world, CHECK, &[("a", "true")]).assert_status(LEAKED).assert_stderr_has("1 stale");

    world.mkdir("~/.acme");
    blocked(&world, CHECK, &[("a", SAVES_TOKEN)]).assert_status(0).assert_stderr_has("1 known");
    blocked(&world, CHECK, &[("a", "mkdir -p ~/.acme")]).assert_status(0);
    blocked(&world, CHECK, &[("a", "echo > ~/.acme2"), ("new", SAVES_TOKEN)]).assert_stderr_has("2 leaks in 2 tests");
}

#[test]
fn a_refused_shared_folder_holds_for_one_application_in_it() {
    let world = World::new();
    let saves = "mkdir -p ~/Documents/acme && echo > ~/Documents/acme/token";
    blocked(&world, UPDATE, &[("a", saves)]).assert_status(0);
    assert_eq!(entries(&world), ["a ~/Documents"]);
    world.mkdir("~/Documents/acme");
    let run = blocked(&world, CHECK, &[("a", saves), ("a", "echo > ~/Documents/other")]);
    run.assert_stderr_has("1 new leak in 1 test, 1 known").assert_stderr_has("  write    ~/Documents/other");
}

#[test]
fn a_file_holds_for_the_refusal_of_its_missing_parents() {
    let world = World::new();
    world.write("~/.acme/token", "");
    blocked(&world, UPDATE, &[("a", SAVES_TOKEN)]).assert_status(0);
    blocked(&world, CHECK, &[("a", "true")]).assert_status(LEAKED).assert_stderr_has("1 stale");

    reset_home(&world, "true");
    blocked(&world, CHECK, &[("a", SAVES_TOKEN)]).assert_status(0).assert_stderr_has("1 known");
    let run = blocked(&world, CHECK, &[("a", "mkdir ~/.acm"), ("new", SAVES_TOKEN)]);
    run.assert_stderr_has("2 leaks in 2 tests").assert_stderr_has("1 stale");
}

#[test]
fn any_test_may_be_the_first_to_make_a_diverted_folder() {
    let world = World::new();
    let (makes, saves) = (("a", "mkdir -p ~/.acme"), ("b", SAVES_TOKEN));
    diverted(&world, UPDATE, "true", &[makes, saves]).assert_status(0);
    assert_eq!(entries(&world), ["a ~/.acme", "b ~/.acme/token"]);
    diverted(&world, CHECK, "true", &[saves, makes]).assert_status(0);
    diverted(&world, CHECK, SAVES_TOKEN, &[makes, saves]).assert_status(0);
    diverted(&world, CHECK, "true", &[("new", "mkdir ~/.acme"), makes, saves]).assert_status(0);

    diverted(&world, CHECK, "true", &[("new", SAVES_TOKEN)]).assert_stderr_has("1 new leak in 1 test, 1 known");
    diverted(&world, CHECK, "true", &[("new", "mkdir -p ~/.acme/sub")]).assert_stderr_has("1 new leak in 1 test");
    diverted(&world, CHECK, SAVES_TOKEN, &[("a", SAVES_TOKEN)]).assert_stderr_has("1 leak in 1 test");
    diverted(&world, CHECK, "true", &[("a", "true"), ("b", "true")]).assert_stderr_has("2 stale");
    diverted(&world, CHECK, "true", &[makes, ("b", "true")]).assert_stderr_has("stale: b");
}

#[test]
fn a_file_that_is_made_only_when_missing_is_not_stale_where_it_exists() {
    let world = World::new();
    let (a, b) = (("a", USES_CLI), ("b", USES_CLI));
    diverted(&world, UPDATE, "true", &[a, b]).assert_status(0);
    assert_eq!(entries(&world), ["a ~/.config/cli/config", "a ~/.config/cli/log", "b ~/.config/cli/log"]);
    diverted(&world, CHECK, USES_CLI, &[a, b]).assert_status(0);
    diverted(&world, CHECK, "true", &[b, a]).assert_status(0);
    diverted(&world, CHECK, "true", &[("a", "true")]).assert_stderr_has("2 stale");
    diverted(&world, CHECK, "true", &[("a", "true"), b]).assert_stderr_has("2 stale");
}

#[test]
fn a_used_homes_baseline_holds_for_what_a_test_creates_in_a_new_folder() {
    let world = World::new();
    let a = ("a", USES_CLI);
    diverted(&world, UPDATE, USES_CLI, &[a]).assert_status(0);
    assert_eq!(entries(&world), ["a ~/.config/cli/log"]);
    diverted(&world, CHECK, "true", &[a]).assert_status(0);

    diverted(&world, CHECK, "mkdir -p ~/.config/cli", &[a]).assert_stderr_has("1 new leak in 1 test");
    let others = [a, ("new", "echo > ~/.config/cli/new"), ("a", "echo > ~/.config/other")];
    diverted(&world, CHECK, "true", &others).assert_stderr_has("2 new leaks in 2 tests");

    // The entry that made the new file known is stale, so the update must give that file its own.
    diverted(&world, UPDATE, "true", &[("a", "mkdir -p ~/.config/cli; echo > ~/.config/cli/new")]).assert_status(0);
    assert_eq!(entries(&world), ["a ~/.config/cli/new"]);
}

#[test]
fn a_running_test_fails_only_for_what_the_report_calls_new() {
    let world = World::new();
    let test = |name| format!("def test_{name}(): os.system('{USES_CLI}; echo > ~/.config/cli/{name}')\n");
    world.write("test_a.py", format!("import os\n{}{}", test("old"), test("new")));
    world.write("known.toml", "version = 1\n[[leak]]\ntest = '*_old'\nkind = 'write'\ntarget = '~/.config/cli/log'\n");
    let run = world.guarded(CHECK).options(&["--mode", "tripwire"]).run(&["pytest", "-q"]);
    run.assert_stdout_has("1 failed, 1 passed").assert_stdout_has("FAILED test_a.py::test_new");
    run.assert_stderr_has("2 new leaks in 1 test");
}
