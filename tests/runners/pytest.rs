//! pytest fails exactly the test that leaked, with no change to the project.

mod attached;
mod editors;
mod pdb;

use crate::support::{LANES, Launch, Outcome, World, in_namespaces, repository, table};

const LEAKS: &str = "tests/test_leaks.py";
const BEFORE: &str = "tests/test_innocent.py::test_before";
const AFTER: &str = "tests/test_innocent.py::test_after";
const SWALLOWS: &str = "tests/test_leaks.py::test_swallows";
const TESTS_THAT_LEAK: usize = 13;

fn project() -> World {
    let world = World::new();
    world.copy_project("pytest-blame");
    world
}

fn pytest(launch: Launch, arguments: &[&str]) -> Outcome {
    launch.run(&[&["pytest"], arguments].concat())
}

/// A project, with the wheel's plugin installed beside it.
fn project_with_plugin(folder: &str) -> World {
    let world = World::with_testfence_on_path();
    world.copy_project(folder);
    world.install(&repository("packaging/python/pytest_testfence.py"), "$WORLD/site/pytest_testfence.py");
    world
}

/// An unguarded launch that loads the plugin. Each run that it starts writes a report, for [`with_report`].
fn with_plugin(world: &World) -> Launch<'_> {
    let launch = world.unguarded().env("TESTFENCE_JSON", &world.path("$WORLD/report.json"));
    launch.env("PYTHONPATH", &world.path("$WORLD/site")).env("PYTEST_PLUGINS", "pytest_testfence")
}

/// Adds the last run's report to an outcome, and removes its file.
fn with_report(world: &World, run: Outcome) -> Outcome {
    let file = world.path("$WORLD/report.json");
    let json = std::fs::read_to_string(&file).ok().inspect(|_| std::fs::remove_file(&file).unwrap());
    Outcome { json, ..run }
}

/// The node ids that pytest's own summary lists with one of these outcomes, sorted.
fn listed<'a>(run: &'a Outcome, outcomes: &[&str]) -> Vec<&'a str> {
    let lines = run.stdout.lines().filter_map(|line| line.split_once(' '));
    let lines = lines.filter(|(outcome, _)| outcomes.contains(outcome));
    let mut ids = Vec::from_iter(lines.filter_map(|(_, rest)| rest.split(" - ").next()));
    ids.sort();
    ids
}

fn failures(run: &Outcome) -> Vec<&str> {
    listed(run, &["FAILED", "ERROR"])
}

/// The home's file for a node id is named after the test's function.
fn file_of(world: &World, id: &str) -> String {
    let function = id.split('[').next().unwrap().rsplit("::").next().unwrap();
    world.path(&format!("~/{function}"))
}

fn fails_alone(test: &str) {
    let world = project();
    let id = format!("{LEAKS}::{test}");
    let run = pytest(world.guarded(&[]), &[BEFORE, &id, AFTER]);
    let leak = run.assert_status(1).assert_leak("write", &file_of(&world, &id));
    assert_eq!(leak.test.as_ref(), Some(&id), "{run}");
    assert_eq!(failures(&run), [&id], "{run}");
    assert!(!world.exists(&leak.target));

    // pytest's own failure has the node id, the path and the remedy.
    run.assert_stdout_has(&leak.target.replace(&world.path("~"), "")).assert_stdout_has("--allow");
}

table! { fails_alone;
    a_test_that_raises_the_error_fails_once: "test_raises",
    a_test_that_swallows_the_error_fails: "test_swallows",
    a_test_fails_for_its_thread: "test_thread",
    a_test_fails_for_its_child: "test_child",
    a_test_fails_for_a_child_with_no_environment: "test_child_without_environment",
    a_test_fails_for_its_fork: "test_fork",
    a_test_fails_for_its_fixtures_setup: "test_setup",
    a_test_fails_for_its_fixtures_teardown: "test_teardown",
    xfail_does_not_excuse_a_leak: "test_xfail",
    skipping_does_not_excuse_a_leak: "test_skips",
    a_test_cannot_exempt_itself: "test_exempts_itself",
    pyfakefs_does_not_hide_a_leak: "test_pyfakefs",
    a_node_id_keeps_its_class_and_parameters: "TestGroup::test_parameter[a/b c]",
}

#[test]
fn a_test_whose_fixture_dies_of_the_leak_is_failed_and_no_error() {
    let world = World::new();
    world.copy_project("pytest-fixture-raises");
    for workers in ["0", "1"] {
        let run = pytest(world.guarded(&[]), &["-n", workers]);
        run.assert_leak("write", &world.path("~/.acme"));
        assert_eq!(listed(&run, &["FAILED"]), ["test_setup.py::test_leaks"], "{run}");
        assert_eq!(listed(&run, &["ERROR"]), ["test_setup.py::test_is_broken"], "{run}");
    }
    assert!(!world.exists("~/.acme"));
    pytest(world.unguarded(), &[]).assert_stdout_has("1 passed");
    assert!(world.exists("~/.acme"));
}

#[test]
fn unguarded_every_one_of_those_tests_leaks_and_none_fails() {
    let world = project();
    pytest(world.unguarded(), &[LEAKS]).assert_status(0);
    world.unguarded().sh("ls -d ~/test_* | wc -l").assert_stdout(&TESTS_THAT_LEAK.to_string());
}

fn blames_each_test((options, arguments): (&[&str], &[&str])) {
    let world = project();
    let run = pytest(world.guarded(options), &[arguments, &[BEFORE, LEAKS, AFTER]].concat());
    let leaks = run.assert_status(1).report().leaks;
    let mut blamed = Vec::from_iter(leaks.iter().map(|leak| leak.test.as_deref().unwrap_or("nobody")));
    for (leak, id) in leaks.iter().zip(&blamed) {
        assert_eq!(leak.target, file_of(&world, id), "{run}");
    }
    blamed.sort();
    assert_eq!(blamed.len(), TESTS_THAT_LEAK, "{run}");
    assert_eq!(failures(&run), blamed, "{run}");
}

table! { blames_each_test;
    blame_is_the_same_on_the_shim_alone: (&["--lanes", "shim"], &[]),
    blame_is_the_same_on_the_kernel_lane_alone: (&["--lanes", "kernel"], &[]),
    blame_is_the_same_under_xdist: (&[], &["-n", "2"]),
    blame_is_the_same_under_tripwire: (&["--mode", "tripwire"], &[]),
}

#[test]
fn audit_names_the_test_and_lets_it_pass() {
    let world = project();
    let run = pytest(world.guarded(&["--mode", "audit"]), &[SWALLOWS]);
    assert_eq!(run.assert_status(0).only_leak().test.as_deref(), Some(SWALLOWS));
    assert_eq!(listed(&run, &["PASSED"]), [SWALLOWS]);
}

#[test]
fn kill_names_the_test_that_it_ended() {
    let world = project();
    let run = pytest(world.guarded(&["--mode", "kill"]), &[SWALLOWS]);
    assert_eq!(run.assert_status(137).only_leak().test.as_deref(), Some(SWALLOWS));
}

#[test]
fn a_leak_in_a_wider_fixture_belongs_to_the_fixture() {
    let world = project();
    let run = pytest(world.guarded(&[]), &["tests/test_wide_fixture.py", AFTER]);
    assert_eq!(run.assert_failed().targets(), [world.path("~/setup"), world.path("~/teardown")]);
    for leak in run.report().leaks {
        assert_eq!(leak.test.as_deref(), Some("tests/test_wide_fixture.py::<fixture db>"));
    }
    assert!(listed(&run, &["PASSED"]).contains(&AFTER), "{run}");
}

#[test]
fn a_leak_at_collection_belongs_to_the_module() {
    let world = project();
    let run = pytest(world.guarded(&[]), &[BEFORE, "tests/test_collection.py"]);
    let leak = run.assert_leak("write", &world.path("~/collection"));
    assert_eq!(leak.test.as_deref(), Some("tests/test_collection.py"));
    assert!(failures(&run).iter().all(|id| !id.contains("::")), "{run}");
}

#[test]
fn a_thread_or_child_that_outlives_its_test_gets_no_bystander_blamed() {
    let world = project();
    let run = pytest(world.guarded(&[]), &["tests/test_stragglers.py"]);
    assert_eq!(run.assert_failed().targets(), [world.path("~/child"), world.path("~/thread")]);
    for leak in run.report().leaks {
        let owner = format!("test_starts_a_{}", leak.target.rsplit('/').next().unwrap());
        assert!(leak.test.is_none_or(|test| test.ends_with(&owner)), "{run}");
    }
    assert!(failures(&run).iter().all(|id| !id.ends_with("test_bystander")), "{run}");
}

#[test]
fn isolated_python_runs_its_tests_and_stays_guarded() {
    let world = project();
    for lanes in LANES {
        let command = ["python", "-I", "-m", "pytest", BEFORE, SWALLOWS];
        let run = world.guarded(&["--lanes", lanes]).run(&command);
        run.assert_leak("write", &file_of(&world, SWALLOWS));
        assert!(listed(&run, &["PASSED"]).contains(&BEFORE), "{run}");
    }
}

#[test]
fn a_suite_can_start_pytest_with_its_own_pythonpath() {
    let world = project();
    let test = "tests/test_innocent.py::test_starts_pytest_with_its_own_pythonpath";
    for lanes in ["kernel", "both"] {
        pytest(world.guarded(&["--lanes", lanes]), &[test]).assert_clean().assert_stdout_has("3 passed");
    }
}

#[test]
fn the_users_own_pythonpath_and_plugins_are_kept() {
    let world = project();
    let launch = world.guarded(&[]).env("PYTHONPATH", "plugins").env("PYTEST_PLUGINS", "mine");
    let run = pytest(launch, &["-s", SWALLOWS]);
    assert_eq!(failures(run.assert_stdout_has("my plugin")), [SWALLOWS]);
}

#[test]
fn blame_reaches_through_tox() {
    in_namespaces(|| {
        let world = project();
        let run = world.guarded(&[]).env("VIRTUALENV_NO_SEED", "1").run(&["tox", "--", BEFORE, SWALLOWS]);
        let leak = run.assert_leak("write", &file_of(&world, SWALLOWS));
        assert_eq!(leak.test.as_deref(), Some(SWALLOWS), "{run}");
        assert_eq!(failures(&run), [SWALLOWS], "{run}");
    });
}
