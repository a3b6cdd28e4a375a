//! Python's adapters stay out of sight, and follow a test's work wherever it is done.

use crate::support::{LEAKED, Outcome, World, table};

fn project(folder: &str) -> World {
    let world = World::new();
    world.copy_project(folder);
    world
}

/// Leaves out the lines that have a run's time.
fn without_times(run: &Outcome) -> Vec<&str> {
    let has_time = |line: &str| line.starts_with("Ran ") || line.contains(" passed");
    run.stdout.lines().filter(|line| !has_time(line)).collect()
}

fn prints_as_unguarded(script: &str) {
    let (world, script) = (project("python-quiet"), format!("{{ {script}; }} 2>&1"));
    let (control, run) = (world.unguarded().sh(&script), world.guarded(&[]).sh(&script));
    assert!(run.assert_status(control.status).report().leaks.is_empty(), "{run}");
    assert!(control.stdout.contains("PathFinder"), "{control}");
    assert!(!run.stderr.contains("stepped aside"), "{run}");
    assert_eq!(without_times(&run), without_times(&control), "{run}{control}");
}

table! { prints_as_unguarded;
    unittest_sees_no_adapter: "python -X dev -W error -m unittest",
    pytest_sees_no_adapter: "python -X dev -W error -m pytest -s --tb=short",
    a_program_that_imports_unittest_sees_no_adapter:
        "python -c 'import sys; print(sorted(sys.modules)); import unittest; print(sys.meta_path[-1], sorted(sys.modules))'",
}

fn steps_aside((command, passed): (&[&str], &str)) {
    let world = project("python-broken");
    let run = world.guarded(&[]).env("TESTFENCE_LOG", &world.path("$TMPDIR/log")).run(command);
    run.assert_status(LEAKED).assert_stderr_has("an adapter stepped aside");
    assert!(format!("{}{}", run.stdout, run.stderr).contains(passed), "{run}");
    assert!(run.only_leak().test.is_none_or(|test| test.ends_with("test_3")), "{run}");
    assert!(world.read("$TMPDIR/log").contains("LookupError: not for slicing"));
    assert!(!world.exists("~/leak"));
    world.unguarded().run(command).assert_status(0);
    assert!(world.exists("~/leak"));
}

table! { steps_aside;
    an_error_in_the_unittest_adapter_changes_no_result: (&["python", "-m", "unittest"], "\nOK\n"),
    an_error_in_the_pytest_adapter_changes_no_result: (&["pytest"], "3 passed"),
}

#[test]
fn a_leak_while_a_conftest_loads_belongs_to_that_file() {
    let world = project("python-conftest");
    let run = world.guarded(&[]).run(&["pytest"]);
    run.assert_status(LEAKED).assert_blamed(&world, &[("deep", "tests/deep/conftest.py"), ("root", "conftest.py")]);
    run.assert_stdout_has("1 passed");
    assert!(!world.exists("~/root") && !world.exists("~/deep"));
    world.unguarded().run(&["pytest"]).assert_status(0);
    assert!(world.exists("~/root") && world.exists("~/deep"));
}

#[test]
fn work_is_followed_through_threads_pools_and_loops() {
    // Each leak, with its test's class, and whether that test is still running. With no class, no test can be known.
    let leaks = [
        ("child_of_thread", "", false),
        ("consumer", "", false),
        ("executor", "TestProcesses", true),
        ("fork_server", "TestProcesses", true),
        ("late_task", "TestThreadPools", false),
        ("left_callback", "TestLoop", false),
        ("left_task", "TestLoop", false),
        ("loop_in_thread", "TestLoopInThread", true),
        ("own_executor", "TestLoop", true),
        ("own_task", "TestLoop", true),
        ("own_timer", "TestThreads", true),
        ("pool_apply", "TestProcesses", true),
        ("pool_imap", "TestProcesses", true),
        ("thread_of_thread", "", false),
        ("thread_pool", "TestThreadPools", true),
    ];
    let id = |name: &str, class: &str| match class {
        "" => "nobody".to_owned(),
        _ => format!("test_work.py::{class}::test_{name}"),
    };
    let world = project("python-work");
    for lanes in ["both", "kernel"] {
        let run = world.guarded(&["--lanes", lanes]).run(&["pytest"]);
        assert_eq!(run.blamed(&world), leaks.map(|(name, class, _)| (name.to_owned(), id(name, class))), "{run}");
        let mut failed =
            Vec::from_iter(run.stdout.lines().filter_map(|line| line.strip_prefix("FAILED ")?.split(' ').next()));
        let mut expected = Vec::from_iter(leaks.iter().filter(|leak| leak.2).map(|(name, class, _)| id(name, class)));
        failed.sort();
        expected.sort();
        assert_eq!(failed, expected, "{run}");
        assert!(leaks.iter().all(|(name, ..)| !world.exists(&format!("~/{name}"))));
    }
    world.unguarded().run(&["pytest"]).assert_status(0);
    assert!(leaks.iter().all(|(name, ..)| world.exists(&format!("~/{name}"))));
}

#[test]
fn a_child_stays_its_tests_after_the_timer_that_started_it_has_exited() {
    let world = project("python-work");
    let run = world.guarded(&[]).run(&["pytest", "outlives.py"]);
    run.assert_status(LEAKED).assert_blamed(&world, &[("late", "outlives.py::test_guilty")]);
    assert!(!world.exists("~/late"));
    world.unguarded().run(&["pytest", "outlives.py"]).assert_status(0);
    assert!(world.exists("~/late"));
}
