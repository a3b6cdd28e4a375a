//! What each JavaScript adapter must do, whatever its runner's version. The parent module chooses the versions.

use std::path::Path;

use super::SET;
use crate::support::{Launch, Outcome, World, node_packages, path_with_set, table};

const NODE_TEST: &str = "node --test --test-reporter=tap";

/// The folder that has the runners' packages.
pub fn packages() -> String {
    node_packages(SET)
}

pub fn project() -> World {
    let world = World::new();
    world.copy_project("runners/javascript");
    for package in ["mocha", "vitest"] {
        let path = format!("{}/{package}", packages());
        assert!(Path::new(&path).is_dir(), "this test needs {path}: run scripts/setup");
        world.symlink(&path, &format!("node_modules/{package}"));
    }
    world
}

pub fn run(mut launch: Launch, command: &str) -> Outcome {
    if let Some(set) = SET {
        launch = launch.env("PATH", &path_with_set(set));
    }
    launch.env("NO_COLOR", "1").sh(&format!("{{ {command}; }} 2>&1"))
}

/// Checks that a command passes unguarded and makes these folders in the home. Then checks that, guarded, it fails,
/// makes none of them, and gives each leak this name.
pub fn assert_names(world: &World, command: &str, expected: &[(&str, &str)]) -> Outcome {
    let control = run(world.unguarded(), command);
    control.assert_status(0);
    for (folder, _) in expected {
        assert!(world.exists(&format!("~/{folder}")), "unguarded, ~/{folder} was not made{control}");
        world.prepare(&format!("rmdir ~/{folder}"));
    }
    let outcome = run(world.guarded(&[]), command);
    outcome.assert_failed().assert_blamed(world, expected);
    assert!(expected.iter().all(|(folder, _)| !world.exists(&format!("~/{folder}"))), "{outcome}");
    outcome
}

/// Whether a line of one of the four runners' output says that this test failed.
pub fn has_failed(outcome: &Outcome, test: &str) -> bool {
    let is_failure = |line: &&str| ["not ok ", "● ", "FAIL "].iter().any(|mark| line.trim_start().starts_with(mark));
    outcome.stdout.lines().filter(is_failure).any(|line| line.ends_with(&format!(" {test}")))
}

/// The runner's command, its file, and its words for the hooks before and after a suite.
fn follows_the_work((runner, file, [before, after]): (&str, &str, [&str; 2])) {
    let name = |titles: &str| format!("{file} > {titles}");
    let expected = [
        ("after-all", name(&format!("shared > <{after}>"))),
        ("before-each", name("hooks > hooked")),
        ("load", file.to_owned()),
        ("own-on-pool", name("strays > pool")),
        ("queue-first", name("shared > first")),
        ("queue-second", name("shared > second")),
        ("server-first", name("shared > first")),
        ("server-second", name("shared > second")),
        ("set-up-timer", name(&format!("strays > <{before}>"))),
        ("stray-on-pool", "nobody".to_owned()),
        ("stray-promise", "nobody".to_owned()),
    ];
    let expected = Vec::from_iter(expected.iter().map(|(folder, name)| (*folder, &**name)));
    let outcome = assert_names(&project(), &format!("{runner} {file}"), &expected);
    assert!(["pool", "first", "second", "hooked"].iter().all(|test| has_failed(&outcome, test)), "{outcome}");
    assert!(!has_failed(&outcome, "innocent") && !has_failed(&outcome, "leaves"), "{outcome}");
}

table! { follows_the_work;
    node_test_follows_the_work: (NODE_TEST, "follow.node.js", ["before", "after"]),
    jest_follows_the_work: ("jest", "follow.jest.js", ["beforeAll", "afterAll"]),
    vitest_follows_the_work: ("vitest run", "follow.vitest.mjs", ["beforeAll", "afterAll"]),
    mocha_follows_the_work: ("mocha", "follow.mocha.js", ["beforeAll", "afterAll"]),
}

/// The runner's command, its file, and the titles of the tests that leak. Each makes a folder with its own last title.
fn fails_each_test_that_leaks((runner, file, tests): (&str, &str, &[&str])) {
    let names = Vec::from_iter(tests.iter().map(|titles| format!("{file} > {titles}")));
    let expected = Vec::from_iter(names.iter().map(|name| (name.rsplit(' ').next().unwrap(), &**name)));
    let outcome = assert_names(&project(), &format!("{runner} {file}"), &expected);
    assert!(expected.iter().all(|(test, _)| has_failed(&outcome, test)), "{outcome}");
    assert!(!has_failed(&outcome, "innocent"), "{outcome}");
}

table! { fails_each_test_that_leaks;
    node_test_takes_no_excuse: (NODE_TEST, "excuses.node.js", &["expects", "skips", "b > spins", "todo"]),
    jest_takes_no_excuse: ("jest", "excuses.jest.js", &["expects", "a > serial", "b > spins"]),
    vitest_takes_no_excuse: ("vitest run", "excuses.vitest.mjs", &["expects", "skips", "b > spins"]),
    mocha_takes_no_excuse: ("mocha", "excuses.mocha.js", &["skips", "throws"]),
    mocha_through_its_api: ("node mocha-api.js", "one.mocha.js", &["one"]),
}

#[test]
fn jest_names_its_global_hooks_and_the_tests_in_worker_threads() {
    let command = "jest --workerThreads -w2 --no-cache one.jest two.jest --globalSetup=./set-up.cjs --globalTeardown=./tear-down.cjs";
    let expected = [
        ("global-setup", "set-up.cjs > <globalSetup>"),
        ("global-teardown", "tear-down.cjs > <globalTeardown>"),
        ("one", "one.jest.js > one"),
        ("two", "two.jest.js > two"),
    ];
    let outcome = assert_names(&project(), command, &expected);
    assert!(has_failed(&outcome, "one") && has_failed(&outcome, "two"), "{outcome}");
}

fn names_global_set_up(command: &str) {
    assert_names(&project(), command, &[("global-setup", "<globalSetup>"), ("global-teardown", "<globalTeardown>")]);
}

table! { names_global_set_up;
    vitest_names_global_set_up: "GLOBAL_SETUP=global.vitest.mjs vitest run quiet",
    mocha_names_global_set_up: "mocha --require ./global.mocha.cjs quiet.mocha.js",
}

fn shows_a_test_nothing(command: &str) {
    let world = project();
    run(world.unguarded(), command).assert_status(0);
    let control = world.read("seen");
    world.prepare("rm seen");
    let outcome = run(world.guarded(&[]), command);
    assert_eq!(world.read("seen"), control, "{outcome}");
    assert!(!outcome.assert_clean().stdout.contains("Warning"), "{outcome}");
}

table! { shows_a_test_nothing;
    node_test_shows_a_test_nothing: "node --pending-deprecation --throw-deprecation --test quiet.node.js",
    jest_shows_a_test_nothing: "jest --detectOpenHandles quiet",
    vitest_shows_a_test_nothing: "vitest run quiet",
    mocha_shows_a_test_nothing: "mocha --check-leaks quiet.mocha.js",
}

/// Runs a command that ends with a table of coverage, and compares that table.
pub fn covers_as_unguarded(command: &str) {
    let world = project();
    let table =
        |outcome: &Outcome| Vec::from_iter(outcome.stdout.lines().filter(|line| line.contains('|')).map(String::from));
    let (control, outcome) = (run(world.unguarded(), command), run(world.guarded(&[]), command));
    assert!(table(control.assert_status(0)).iter().any(|row| row.contains("quiet.cjs")), "{control}");
    assert_eq!(table(outcome.assert_clean()), table(&control));
}

#[test]
fn node_test_covers_as_unguarded() {
    covers_as_unguarded(&format!("{NODE_TEST} --experimental-test-coverage quiet.node.js"));
}

#[test]
fn a_failure_has_no_frame_of_the_adapter() {
    let world = project();
    for command in ["mocha fails.mocha.js", "jest fails", "node --test-reporter=tap fails.node.js"] {
        let outcome = run(world.guarded(&[]), command);
        outcome.assert_status(1).assert_stdout_has("by itself");
        assert!(!outcome.stdout.contains("testfence"), "{outcome}");
    }
}

#[test]
fn an_adapter_that_meets_an_error_steps_aside() {
    let world = project();
    let launch = world.guarded(&[]).env("TESTFENCE_LOG", &world.path("$TMPDIR/log"));
    let outcome = run(launch, "mocha breaks.mocha.js");
    outcome.assert_stdout_has("# pass 3").assert_failed().assert_blamed(&world, &[("afterwards", "nobody")]);
    assert!(world.read("$TMPDIR/log").contains("no title for the adapter") && !world.exists("~/afterwards"));
}

#[test]
fn a_script_that_only_mentions_a_runner_gets_no_adapter() {
    run(project().guarded(&[]), "node mentions.js").assert_clean().assert_stdout("mocha 1");
}
