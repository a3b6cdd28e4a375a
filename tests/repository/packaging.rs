//! The pytest plugin, the npm launcher, the action, and the settings that make the guard a project's default.
//! `.ci/steps/packages` installs the packages themselves.

use crate::support::{LEAKED, Launch, OWN_ERROR, Outcome, World, repository, table};

const LEAKING_TEST: &str = "test_home.py::test_leaks";

fn pytest_project() -> World {
    let world = World::with_testfence_on_path();
    world.copy_project("pytest-plugin");
    world.install(&repository("packaging/python/pytest_testfence.py"), "$WORLD/site/pytest_testfence.py");
    world
}

fn with_plugin(world: &World) -> Launch<'_> {
    world.unguarded().env("PYTHONPATH", &world.path("$WORLD/site")).env("PYTEST_PLUGINS", "pytest_testfence")
}

#[track_caller]
fn assert_stopped_by_one_run(world: &World, run: &Outcome, leaked: &str) {
    run.assert_failed().assert_stderr_has(&format!("{leaked}  (blocked"));
    assert_eq!(run.stderr.matches("testfence: 1 leak").count(), 1, "{run}");
    assert!(!run.stderr.contains("testfence: no leaks"), "{run}");
    assert!(!world.exists(leaked));
}

fn check_plugin(script: &str) {
    let world = pytest_project();
    let run = with_plugin(&world).sh(script);
    assert_stopped_by_one_run(&world, &run, "~/leaked");
    run.assert_status(1).assert_stdout_has("1 failed, 1 passed").assert_stderr_has(&format!("leak: {LEAKING_TEST}"));
}

table! { check_plugin;
    addopts_guards_a_plain_pytest: "pytest",
    addopts_guards_python_dash_m_pytest: "python -m pytest",
    addopts_guards_xdist_workers_in_one_run: "pytest -n 2",
    a_guarded_pytest_is_not_wrapped_again: "testfence -- pytest",
    a_pytest_under_the_kernel_lane_alone_is_not_wrapped_again: "testfence --lanes kernel -- pytest",
    the_variables_of_a_stopped_run_do_not_pass_for_a_guard: "eval \"$(testfence start)\"; testfence stop 2>/dev/null; pytest",
}

#[test]
fn no_testfence_overrules_addopts() {
    let world = pytest_project();
    with_plugin(&world).run(&["pytest", "--no-testfence"]).assert_status(0).assert_stdout_has("2 passed");
    assert!(world.exists("~/leaked"));
}

#[test]
fn the_plugin_restarts_pytest_before_conftest_runs() {
    let world = pytest_project();
    world.copy_project("pytest-plugin-conftest");
    let run = with_plugin(&world).run(&["pytest", "-k", "clean"]);
    assert_stopped_by_one_run(&world, run.assert_status(LEAKED), "~/early");
}

#[test]
fn the_plugin_keeps_the_interpreters_options() {
    let world = pytest_project();
    world.copy_project("pytest-plugin-options");
    let run = with_plugin(&world).run(&["python", "-X", "acme", "-m", "pytest", "test_flag.py"]);
    run.assert_status(0).assert_stderr_has("testfence: no leaks");
}

#[test]
fn pytest_main_neither_runs_unguarded_nor_restarts_its_caller() {
    let world = pytest_project();
    for script in ["python driver.py; false", "testfence -- python driver.py"] {
        let run = with_plugin(&world).sh(script);
        assert_stopped_by_one_run(&world, run.assert_stdout_has("the driver got 1"), "~/leaked");
        assert_eq!(run.stdout.matches("the driver started").count(), 1, "{run}");
    }
}

#[test]
fn the_plugin_runs_no_test_if_the_program_is_missing() {
    let world = pytest_project();
    let run = with_plugin(&world).sh("pytest=$(command -v pytest); PATH=/nowhere $pytest");
    run.assert_status(4).assert_stderr_has("can't find the testfence program");
    assert!(!world.exists("~/leaked"));
}

#[test]
fn a_runner_in_cargos_configuration_guards_a_plain_cargo_test() {
    let world = World::with_testfence_on_path();
    world.copy_project("source-lines/rust");
    world.write(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = \"testfence --\"\n");
    let run = world.unguarded().run(&["cargo", "test", "--offline", "--lib"]);
    run.assert_failed().assert_stderr_has("~/direct  (blocked");
    assert!(!world.exists("~/direct"));
}

#[test]
fn goflags_guards_a_plain_go_test() {
    let world = World::with_testfence_on_path();
    world.copy_project("go-kubeconfig");
    world.write("~/.kube/config", "precious");
    let run = world.unguarded().env("GOFLAGS", "-exec=testfence").run(&["go", "test", "-vet=off"]);
    run.assert_failed().assert_stdout_has("~/.kube/config  (blocked");
    assert_eq!(world.read("~/.kube/config"), "precious");
}

#[test]
fn the_npm_launcher_names_the_package_that_it_lacks() {
    let world = World::new();
    let launcher = world.install(&repository("packaging/npm/testfence"), "node_modules/testfence/testfence");
    world.unguarded().run(&[&launcher, "--version"]).assert_status(OWN_ERROR).assert_stderr_has("package testfence-");
}

#[test]
fn the_action_runs_its_script_under_guard_with_its_options() {
    let world = World::with_testfence_on_path();
    let launch = world
        .unguarded()
        .env("TESTFENCE_ACTION_OPTIONS", "--allow '~/with space'\n# a comment")
        .env("TESTFENCE_ACTION_SCRIPT", "touch ~/'with space'\ntouch ~/leaked || true");
    let run = launch.run(&[&repository("packaging/action/run")]);
    assert_stopped_by_one_run(&world, run.assert_status(LEAKED), "~/leaked");
    assert!(world.exists("~/with space"));
}
