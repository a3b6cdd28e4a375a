//! Recent releases of Python and its runners.

use crate::support::{Launch, Outcome, World, path_with_set, table};

fn project(folder: &str) -> World {
    let world = World::new();
    world.copy_project(folder);
    world
}

fn run(launch: Launch, script: &str) -> Outcome {
    launch.env("PATH", &path_with_set("python")).env("NO_COLOR", "1").sh(&format!("{{ {script}; }} 2>&1"))
}

/// Runs a suite guarded, and checks the names of its leaks. Then shows that they are real.
fn run_leaking(world: &World, script: &str, blamed: &[(&str, &str)]) -> Outcome {
    let exists = |(name, _): &(&str, &str)| world.exists(&format!("~/{name}"));
    let guarded = run(world.guarded(&[]), script);
    guarded.assert_status(1).assert_blamed(world, blamed);
    assert!(!blamed.iter().any(exists) && !guarded.stderr.contains("stepped aside"), "{guarded}");
    run(world.unguarded(), script).assert_status(0);
    assert!(blamed.iter().all(exists));
    guarded
}

fn tests_that_ran(run: &Outcome) -> Vec<String> {
    let report = run.json();
    let tests = report["tests"].as_array().unwrap().iter().filter(|test| test["scope"] != true);
    let mut names = Vec::from_iter(tests.map(|test| test["name"].as_str().unwrap().to_owned()));
    names.sort();
    names
}

fn names_and_fails((script, summary): (&str, &str)) {
    let world = project("python-runners");
    let run = run_leaking(&world, script, &[("guilty", "test_acme.Acme.test_guilty")]);
    run.assert_stdout_has(summary).assert_stdout_has("live write: ~/guilty");
    assert_eq!(tests_that_ran(&run), ["test_acme.Acme.test_guilty", "test_acme.Acme.test_innocent"], "{run}");
    assert_eq!(run.json()["leaks"][0]["at"], "test_acme.py:11 in leak", "{run}");
}

table! { names_and_fails;
    unittest: ("python -m unittest", "FAILED (failures=1, skipped=1)"),
    unittest_with_asyncio: ("BASE=unittest:IsolatedAsyncioTestCase python -m unittest", "(failures=1, skipped=1)"),
    nose2: ("nose2", "FAILED (failures=1, skipped=1)"),
    testtools: ("BASE=testtools:TestCase python -m testtools.run test_acme", "FAILED (failures=1)"),
    stestr: ("BASE=testtools:TestCase stestr --test-path . run --concurrency 2", "Passed: 1\n - Skipped: 1"),
    trial: ("BASE=twisted.trial.unittest:TestCase python -m twisted.trial test_acme", "(skips=1, errors=1, successes=1)"),
    trial_without_a_reactor: (
        "BASE=twisted.trial.unittest:SynchronousTestCase python -m twisted.trial test_acme",
        "(skips=1, errors=1, successes=1)",
    ),
    trial_with_unittests_cases: ("python -m twisted.trial test_acme", "(skips=1, failures=1, successes=1)"),
    trial_with_workers: (
        "BASE=twisted.trial.unittest:TestCase PYTHONPATH=$PYTHONPATH:$PWD trial -j2 test_acme",
        "(skips=1, errors=1, successes=1)",
    ),
}

#[test]
fn djangos_workers_name_and_fail_their_tests() {
    let blamed = [("class", "setUpClass (tests.Second)"), ("guilty", "tests.First.test_guilty")];
    for workers in [1, 2] {
        let run =
            run_leaking(&project("python-django"), &format!("python manage.py test --parallel {workers}"), &blamed);
        run.assert_stdout_has("FAIL: test_guilty").assert_stdout_has("FAILED (failures=1, errors=1, skipped=1)");
        assert_eq!(tests_that_ran(&run).len(), 3, "{run}");
    }
}

#[test]
fn pytest_fails_doctests_and_subtests() {
    let blamed = [("doctest", "items.py::items"), ("subtest", "items.py::test_subtest")];
    let script = "pytest -p no:pytest-retry -p no:rerunfailures --doctest-modules items.py";
    let run = run_leaking(&project("python-runners"), script, &blamed);
    for (_, test) in blamed {
        run.assert_stdout_has(&format!("\nFAILED {test}"));
    }
    run.assert_stdout_has("SUBFAILED[subtest]").assert_stdout_has("3 failed, 1 passed");
    assert!(tests_that_ran(&run).contains(&"items.py::test_innocent".to_owned()), "{run}");
}

fn a_retry_excuses_no_leak(options: &str) {
    let names = ["fails", "passes", "teardown", "xfail"];
    let tests = names.map(|name| format!("test_retries.py::test_{name}"));
    let blamed = Vec::from_iter(names.into_iter().zip(tests.iter().map(String::as_str)));
    let run = run_leaking(&project("python-retries"), &format!("pytest -rfEp {options}"), &blamed);
    for test in tests {
        let has = |outcome| run.stdout.contains(&format!("\n{outcome} {test}"));
        assert!(has("FAILED") || has("ERROR"), "{test} did not fail{run}");
    }
    run.assert_stdout_has("PASSED test_retries.py::test_innocent");
}

table! { a_retry_excuses_no_leak;
    rerunfailures_excuses_no_leak: "-p no:flaky -p no:pytest-retry --reruns 2",
    rerunfailures_excuses_no_leak_under_xdist: "-p no:flaky -p no:pytest-retry --reruns 2 -n1",
    flaky_excuses_no_leak: "-p no:rerunfailures -p no:pytest-retry --force-flaky",
    pytest_retry_excuses_no_leak: "-p no:rerunfailures -p no:flaky --retries 2",
}

#[test]
fn work_is_followed_as_in_older_versions() {
    let world = project("python-work");
    let usual = world.guarded(&[]).run(&["pytest"]);
    let recent = run(world.guarded(&[]), "pytest");
    assert!(!usual.blamed(&world).is_empty() && !recent.stderr.contains("stepped aside"), "{recent}");
    assert_eq!(recent.blamed(&world), usual.blamed(&world), "{recent}");
}

fn prints_as_unguarded((folder, script): (&str, &str)) {
    let world = project(folder);
    let (control, guarded) = (run(world.unguarded(), script), run(world.guarded(&[]), script));
    let has_time = |line: &&str| line.starts_with("Ran ") || line.contains(" passed");
    let [expected, found] =
        [&control, &guarded].map(|run| Vec::from_iter(run.stdout.lines().filter(|line| !has_time(line))));
    assert!(guarded.assert_status(control.status).report().leaks.is_empty(), "{guarded}");
    assert!(control.stdout.contains("TOTAL") || control.stdout.contains("PathFinder"), "{control}");
    assert!(!guarded.stderr.contains("stepped aside"), "{guarded}");
    assert_eq!(found, expected, "{guarded}{control}");
}

table! { prints_as_unguarded;
    unittest_sees_no_adapter: ("python-quiet", "python -X dev -W error -m unittest"),
    pytest_sees_no_adapter: ("python-quiet", "python -X dev -W error -m pytest -p no:pytest-retry -s --tb=short"),
    pytest_cov_counts_no_adapter: ("python-coverage", "pytest -q --cov --cov-branch --cov-fail-under=100"),
    coverage_counts_no_adapter: ("python-coverage", "coverage run -m unittest && coverage report"),
    no_core_of_coverage_counts_an_adapter: (
        "python-coverage",
        "for core in sysmon ctrace pytrace; do
             COVERAGE_CORE=$core coverage run --branch --rcfile subprocess.ini -m pytest -q spawns.py &&
                 coverage combine -q && coverage report
         done",
    ),
}
