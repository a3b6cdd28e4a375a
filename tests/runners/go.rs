//! go test's corners. The `tools` target includes this file too, for a recent Go.

#[path = "go_file_calls.rs"]
mod file_calls;

use std::time::Duration;

use crate::support::{Launch, Outcome, World, path_with_set, table};

/// The tests share a build cache, because a recent Go must first compile its standard library.
const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache");

fn project(folder: &str) -> World {
    let world = World::new();
    world.copy_project(folder);
    world
}

fn with_go(launch: Launch) -> Launch {
    // The system's C compiler serves every Go, whichever one it was built to use.
    let launch = launch.env("GOCACHE", CACHE).env("CC", "gcc").options(&["--allow", CACHE]);
    if env!("CARGO_CRATE_NAME") == "tools" { launch.env("PATH", &path_with_set("go")) } else { launch }
}

/// Runs a line of shell with the Go of this target. It may have much to compile first.
#[track_caller]
fn go_sh(launch: Launch, script: &str) -> Outcome {
    with_go(launch).spawn(&["sh", "-c", script]).wait_up_to(Duration::from_secs(900))
}

/// Checks that each leak is blocked and blamed as expected, and that unguarded it is real.
#[track_caller]
fn assert_blames(world: &World, script: &str, expected: &[(&str, &str)]) -> Outcome {
    let run = go_sh(world.guarded(&[]), script);
    run.assert_failed().assert_blamed(world, expected);
    let is_made = |&(name, _): &(&str, &str)| world.exists(&format!("~/{name}"));
    assert!(!expected.iter().any(is_made), "{run}");
    let control = go_sh(world.unguarded(), script);
    assert!(control.status == 0 && expected.iter().all(is_made), "{control}");
    run
}

/// The names in the lines that begin with `--- FAIL:`, sorted.
fn failed(run: &Outcome) -> Vec<&str> {
    let lines = run.stdout.lines().filter_map(|line| line.trim_start().strip_prefix("--- FAIL: "));
    let mut names = Vec::from_iter(lines.filter_map(|rest| rest.split(' ').next()));
    names.sort_unstable();
    names
}

#[test]
fn examples_and_fuzz_targets_are_named_and_failed() {
    let expected = [("example", "Example_leaks"), ("seed", "FuzzSeeds/seed#1"), ("target", "FuzzTarget")];
    let run = assert_blames(&project("runners/go-corners"), "go test", &expected);
    assert_eq!(failed(&run), ["Example_leaks", "FuzzSeeds", "FuzzSeeds/seed#1", "FuzzTarget"], "{run}");
}

#[test]
fn a_benchmark_is_named_and_failed() {
    let script = "go test -run Innocent -bench . -benchtime 1x";
    let run = assert_blames(&project("runners/go-corners"), script, &[("benchmark", "BenchmarkLeaks")]);
    assert_eq!(failed(&run), ["BenchmarkLeaks"], "{run}");
}

#[test]
fn a_leak_in_test_main_is_named_and_fails_the_package_but_no_test() {
    let script = "LEAK_IN_MAIN=1 go test -run Innocent";
    let run = assert_blames(&project("runners/go-corners"), script, &[("after", "TestMain"), ("before", "TestMain")]);
    assert!(failed(run.assert_status(1).assert_stdout_has("live write: ~/before")).is_empty(), "{run}");
}

/// The suite passes, skips and fails by itself. Times are left out.
pub fn prints_as_unguarded(script: &str) {
    let world = project("runners/go-clean");
    let without_times = |run: &Outcome| {
        let is_time = |word: &&str| {
            word.trim_matches(['(', ')']).strip_suffix('s').is_some_and(|number| number.parse::<f64>().is_ok())
        };
        run.stdout.split_whitespace().filter(|word| !is_time(word)).collect::<Vec<_>>().join(" ")
    };
    let script = format!("{{ {script}; }} 2>&1");
    let (control, run) = (go_sh(world.unguarded(), &script), go_sh(world.guarded(&[]), &script));
    control.assert_stdout_has("--- FAIL: TestFails/fails");
    assert_eq!(without_times(&run), without_times(&control), "{run}{control}");
    assert!(run.assert_status(control.status).report().leaks.is_empty(), "{run}");
    assert_eq!(run.stderr.lines().count(), 1, "{run}");
}

table! { prints_as_unguarded;
    the_adapter_does_not_show_in_coverage_or_to_vet: "go test -v -vet=all -coverprofile=profile; cat profile",
    the_adapter_does_not_show_in_the_coverage_of_the_testing_package:
        "go test -coverpkg=testing -coverprofile=profile | grep -v coverage:; cut -d ' ' -f 1,2 profile | sort",
}

#[test]
fn a_goroutine_has_its_tests_name_unless_it_may_be_serving_another() {
    let expected = [
        ("grandchild", "TestGrandchild"),
        ("labels", "TestOwnLabels"),
        ("parent", "TestParent"),
        ("process", "TestProcess"),
        ("shared", "nobody"),
    ];
    let run = assert_blames(&project("runners/go-goroutines"), "go test -parallel 2", &expected);
    assert_eq!(failed(&run), ["TestGrandchild", "TestOwnLabels", "TestParent", "TestProcess"], "{run}");
}

#[test]
fn a_leak_under_the_adapter_has_its_source_line() {
    let world = project("runners/go-corners");
    let run = go_sh(world.guarded(&[]), "go test -run Example_leaks");
    assert_eq!(run.json()["leaks"][0]["at"], "acme_test.go:9 in acme.leak", "{run}");
}
