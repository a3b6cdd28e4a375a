//! The plugin guards `pytest.main()` by attaching to the program that calls it.

use rustix::process::{Pid, Signal, kill_process};

use super::{AFTER, BEFORE, LEAKS, TESTS_THAT_LEAK, failures, file_of, project_with_plugin, with_plugin, with_report};
use crate::support::{
    Build, LEAKED, Launch, OWN_ERROR, Outcome, Server, TESTFENCE, World, compile, fixture, table, wait_for_end_of,
};

const USAGE_ERROR: i32 = 4;

fn project() -> World {
    project_with_plugin("pytest-main")
}

fn id(test: &str) -> String {
    format!("test_acme.py::{test}")
}

/// Runs one of the fixture's programs with one test.
fn run_in(world: &World, launch: Launch, program: &str, test: &str) -> Outcome {
    with_report(world, launch.run(&["python", program, &id(test)]))
}

fn run_test(world: &World, test: &str) -> Outcome {
    run_in(world, with_plugin(world), "once.py", test)
}

#[track_caller]
fn assert_stops(world: &World, run: &Outcome, test: &str) {
    let leak = run.assert_blocked("write", &world.path("~/leaked"));
    assert_eq!(leak.test, Some(id(test)), "{run}");
    assert!(!world.exists("~/leaked"));
}

/// Has the controller refused every read of another process's memory, as Yama refuses it those of the program's children.
fn forbid_reading(world: &World) {
    std::fs::remove_file(world.path("~/bin/testfence")).unwrap();
    let confine = compile("confine", Build::Dynamic);
    world.write("$WORLD/wrapper", format!("#!/bin/sh\nexec {confine} no-reading {TESTFENCE} \"$@\"\n"));
    world.install(&world.path("$WORLD/wrapper"), "~/bin/testfence");
}

fn blames_each_test(prepare: fn(&World)) {
    let world = project_with_plugin("pytest-blame");
    prepare(&world);
    let command = ["python", &fixture("pytest-main/once.py"), "--testfence", BEFORE, LEAKS, AFTER];
    let run = with_report(&world, with_plugin(&world).run(&command));
    let leaks = run.assert_status(1).report().leaks;
    let mut blamed = Vec::from_iter(leaks.iter().map(|leak| leak.test.as_deref().unwrap_or("nobody")));
    for (leak, id) in leaks.iter().zip(&blamed) {
        assert_eq!(leak.target, file_of(&world, id), "{run}");
        assert!(!world.exists(&leak.target));
    }
    blamed.sort();
    assert_eq!(blamed.len(), TESTS_THAT_LEAK, "{run}");
    assert_eq!(failures(&run), blamed, "{run}");
    assert!(run.report().unguarded.is_empty(), "{run}");
}

table! { blames_each_test;
    blame_is_as_for_a_wrapped_command: |_| {},
    blame_is_the_same_where_the_controller_may_read_no_memory: forbid_reading,
}

#[test]
fn a_clean_test_passes_and_finds_no_child_of_ours() {
    let world = project();
    let run = run_test(&world, "test_is_clean");
    assert_eq!(run.assert_clean().stderr, "testfence: no leaks\n");
}

#[test]
fn a_thread_from_before_the_run_is_guarded() {
    let world = project();
    assert_stops(&world, &run_test(&world, "test_uses_an_older_thread"), "test_uses_an_older_thread");
    with_plugin(&world).run(&["python", "once.py", "--no-testfence", &id("test_uses_an_older_thread")]);
    assert!(world.exists("~/leaked"));
}

#[test]
fn a_server_from_before_the_run_is_live() {
    let (world, server) = (project(), Server::tcp("127.0.0.1:0"));
    let run = run_in(&world, with_plugin(&world).env("PORT", server.port()), "once.py", "test_connects");
    run.assert_blocked("connect", &server.address);
    assert!(!server.was_reached());
}

fn runs_twice(policy: &str) {
    let world = project();
    world.write("testfence.toml", policy);
    let run = run_in(&world, with_plugin(&world), "twice.py", "test_is_clean");
    run.assert_clean().assert_stdout_has("second: 0").assert_stdout_has("the variables are as before: True");
    assert!(run.report_text().contains(&id("test_is_clean")) && !run.report_text().contains("test_leaks"), "{run}");
    assert!(world.exists("~/between") && world.exists("~/by-a-child") && !world.exists("~/leaked"));
}

table! { runs_twice;
    the_program_is_free_between_two_runs: "",
    the_program_has_its_own_home_back_between_two_isolated_runs: "[isolate]\nenabled = true\n",
}

#[test]
fn a_second_run_is_guarded_too() {
    let world = project();
    let run = run_in(&world, with_plugin(&world), "twice.py", "test_leaks");
    run.assert_stdout_has("first: 1").assert_stdout_has("second: 1");
    assert_eq!(run.stderr.matches("testfence: 1 leak in 1 test").count(), 2, "{run}");
    assert!(!world.exists("~/leaked"));
}

#[test]
fn a_leak_in_conftest_is_stopped_and_gives_the_status() {
    let world = project();
    world.copy_project("pytest-plugin-conftest");
    run_test(&world, "test_is_clean").assert_status(LEAKED).assert_blocked("write", &world.path("~/early"));
    assert!(!world.exists("~/early"));
}

#[test]
fn a_run_ends_when_pytest_refuses_its_options() {
    let world = project();
    let run = with_plugin(&world).run(&["python", "twice.py", "--no-such-option"]);
    assert_eq!(with_report(&world, run).assert_stdout_has("second: 4").report().exit_status, USAGE_ERROR);
}

#[test]
fn isolation_gives_each_test_a_fresh_home() {
    let world = project();
    let tests = ["test_reads_back_what_it_wrote", "test_finds_a_fresh_home"].map(id);
    let run = with_plugin(&world).env("TESTFENCE_ISOLATE", "1").run(&["python", "once.py", &tests[0], &tests[1]]);
    with_report(&world, run).assert_clean().assert_stdout_has("2 passed");
    assert!(!world.exists("~/settings"));
}

#[test]
fn a_learned_project_passes_with_its_known_leak_and_fails_with_a_new_one() {
    let world = project();
    world.write("~/settings", "precious");
    let known = "test_reads_back_what_it_wrote";
    with_plugin(&world).run(&["testfence", "learn", "--write", "--", "pytest", &id(known)]).assert_status(0);
    run_test(&world, known).assert_status(0).assert_stderr_has("no new leaks, 1 known");
    assert!(run_test(&world, "test_leaks").assert_status(1).only_leak().diverted);
    assert_eq!(world.read("~/settings"), "precious");
    assert!(!world.exists("~/leaked"));
}

#[test]
fn strict_reads_hold() {
    let world = project();
    world.write("~/.ssh/key", "secret");
    let run = run_in(&world, with_plugin(&world).env("TESTFENCE_STRICT", "1"), "once.py", "test_reads_a_key");
    run.assert_blocked("read", &world.path("~/.ssh/key"));
}

#[test]
fn what_is_left_out_or_left_behind_is_named() {
    let world = project();
    let run = run_in(&world, with_plugin(&world).env("TESTFENCE_TIMEOUT", "1h"), "once.py", "test_leaves_a_process");
    let left = world.wait_for("left");
    kill(&left);
    run.assert_clean().assert_stderr_has("leaves out the limits");
    run.assert_stderr_has(&format!("no longer guarded: {left}"));
}

#[test]
fn a_program_that_exits_in_a_test_still_gets_its_report() {
    let world = project();
    let run = with_plugin(&world).env("TESTFENCE_LOG", "log").run(&["python", "once.py", &id("test_exits")]);
    wait_for_end_of(&controller(&world));
    assert_stops(&world, with_report(&world, run).assert_status(7), "test_exits");
}

/// Each line of the debug log starts with the controller's id.
fn controller(world: &World) -> String {
    world.wait_for("log")[1..].split(' ').next().unwrap().to_owned()
}

fn kill(pid: &str) {
    kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}

fn ends_with_the_program(kills_controller: bool) {
    let world = project();
    let launch = with_plugin(&world).env("TESTFENCE_LOG", "log");
    let running = launch.spawn(&["python", "once.py", "-p", "no:cacheprovider", &id("test_waits_and_leaks")]);
    world.wait_for("waiting");
    let controller = controller(&world);
    let stat = world.read(&format!("/proc/{controller}/stat"));
    let resident = stat.split(' ').nth(3).unwrap();
    if kills_controller {
        kill(&controller);
    }
    world.write("go", "");
    let run = running.wait();
    match kills_controller {
        true => run.assert_status(OWN_ERROR).assert_stderr_has("the controller died"),
        false => run.assert_status(1),
    };
    wait_for_end_of(resident);
    assert!(!world.exists("~/leaked"));
}

table! { ends_with_the_program;
    nothing_of_ours_outlives_the_program: false,
    a_dead_controller_neither_hangs_the_program_nor_lets_a_leak_through: true,
}

fn runs_no_test(((name, value), cause): ((&str, &str), &str)) {
    let world = project();
    let run = run_in(&world, with_plugin(&world).env(name, value), "once.py", "test_leaks");
    run.assert_status(USAGE_ERROR).assert_stderr_has(cause).assert_stderr_has("can't guard this program");
    assert!(!world.exists("~/leaked"));
}

table! { runs_no_test;
    the_shim_alone_is_an_error: (("TESTFENCE_LANES", "shim"), "needs the kernel lane"),
    a_bad_variable_is_an_error: (("TESTFENCE_MODE", "gentle"), "TESTFENCE_MODE"),
    a_missing_baseline_is_an_error: (("TESTFENCE_BASELINE", "none.json"), "there is no baseline"),
}

#[test]
fn insisting_on_the_overlay_is_an_error() {
    let world = project();
    world.write("testfence.toml", "mode = \"shadow\"\nshadow = \"overlay\"\n");
    run_test(&world, "test_leaks").assert_status(USAGE_ERROR).assert_stderr_has("the overlay can't be had");
    assert!(!world.exists("~/leaked"));
}

#[test]
fn without_seccomp_the_option_is_an_error_and_auto_warns() {
    let world = project();
    let launch =
        with_plugin(&world).env("TESTFENCE_AUTO", "on").under(&[&compile("confine", Build::Dynamic), "forbid"]);
    let run = run_in(&world, launch.clone(), "once.py", "test_leaks");
    run.assert_status(USAGE_ERROR).assert_stderr_has("seccomp is forbidden");
    assert!(!world.exists("~/leaked"));
    world.write("pytest.ini", "");
    let run = run_in(&world, launch, "once.py", "test_leaks");
    run.assert_status(0).assert_stderr_has("warning: pytest runs unguarded").assert_stderr_has("seccomp is forbidden");
}

#[test]
fn a_listener_that_can_give_no_descriptor_is_found_before_the_program_has_a_filter() {
    let world = project();
    let launch = with_plugin(&world).under(&[&compile("confine", Build::Dynamic), "no-addfd"]);
    let run = launch.run(&["python", "once.py", &id("test_is_clean")]);
    run.assert_status(USAGE_ERROR).assert_stderr_has("can't give a caller a descriptor");
}

#[test]
fn auto_stands_for_the_option_unless_that_is_overruled() {
    let world = project();
    world.write("pytest.ini", "");
    let launch = with_plugin(&world).env("TESTFENCE_AUTO", "on");
    assert_stops(&world, &run_in(&world, launch.clone(), "once.py", "test_leaks"), "test_leaks");
    launch.run(&["python", "once.py", "--no-testfence", &id("test_leaks")]).assert_status(0);
    std::fs::remove_file(world.path("~/leaked")).unwrap();
    run_in(&world, launch.env("TESTFENCE_AUTO", "off"), "once.py", "test_leaks").assert_status(0);
    assert!(world.exists("~/leaked"));
}

#[test]
fn the_options_of_auto_reach_a_script_that_it_does_not_know_for_a_runner() {
    let world = project();
    world.write("pytest.ini", "");
    let script = "testfence auto --mode shadow -- python once.py -k 'test_leaks or test_is_clean'";
    let run = with_report(&world, with_plugin(&world).sh(script));
    assert!(run.assert_stdout_has("1 failed, 1 passed").only_leak().diverted, "{run}");
    run.assert_stderr_has("in a throwaway home");
    assert!(!world.exists("~/leaked"));
}

#[test]
fn the_variables_of_a_stopped_run_do_no_harm() {
    let world = project();
    let script = "eval \"$(testfence start)\"; testfence stop 2>/dev/null; python once.py test_acme.py::test_leaks";
    assert_stops(&world, &with_report(&world, with_plugin(&world).sh(script)), "test_leaks");
}
