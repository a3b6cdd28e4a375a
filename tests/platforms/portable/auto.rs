//! `testfence auto` gets past the system's own programs, which on macOS drop the variable that carries it.

use crate::support::{Launch, Outcome, TESTFENCE, World, fixture, table};
use crate::{CONFIG, world};

pub const LEAKY_TEST: &str = "tests/test_leaks.py::test_swallows";

pub fn auto(world: &World) -> Launch<'_> {
    world.unguarded().env("NO_COLOR", "1").under(&[TESTFENCE, "auto", "--lanes", "shim", "--"])
}

/// Runs a command in which `TEST` stands for a test that leaks, and `FIXTURES` for this module's.
fn runner_is_guarded(words: &[&str]) {
    let fill = |word: &&str| word.replace("TEST", LEAKY_TEST).replace("FIXTURES", &fixture("platforms"));
    let words = Vec::from_iter(words.iter().map(fill));
    let command = Vec::from_iter(words.iter().map(String::as_str));
    let world = world();
    world.copy_project("pytest-blame");
    // On macOS, only the first start of a launcher may have to make its twin.
    for _ in 0..2 {
        assert_stopped(&world, &auto(&world).run(&command));
    }
    world.unguarded().run(&command).assert_status(0);
    assert!(world.exists("~/test_swallows"));
}

#[track_caller]
pub fn assert_stopped(world: &World, run: &Outcome) {
    run.assert_status(1).assert_stderr_has(LEAKY_TEST).assert_stderr_has("~/test_swallows  (blocked)");
    assert!(!world.exists("~/test_swallows"), "{run}");
}

table! { runner_is_guarded;
    as_the_command: &["pytest", "TEST"],
    in_the_system_shell: &["/bin/sh", "-c", "pytest TEST; exit"],
    in_a_shell_within_a_shell: &["/bin/sh", "-c", "/bin/bash -c 'python3 -m pytest TEST'; exit"],
    behind_env_and_nice: &["/usr/bin/env", "A=1", "nice", "pytest", "TEST"],
    in_a_cleared_environment: &["/bin/sh", "-c", r#"/usr/bin/env -i HOME="$HOME" PATH="$PATH" /bin/sh -c 'pytest TEST'"#],
    in_a_script_that_env_starts: &["/bin/sh", "-c", "'FIXTURES/run-by-env' pytest TEST; exit"],
}

#[test]
fn a_test_file_that_is_run_by_itself_is_guarded() {
    let world = world();
    world.write("test_saves.py", std::fs::read(fixture("platforms/test_saves.py")).unwrap());
    auto(&world).sh("python3 test_saves.py; exit").assert_failed().assert_stderr_has("~/.acme/new  (blocked");
    assert!(!world.exists("~/.acme/new"));
    world.unguarded().sh("python3 test_saves.py").assert_status(0);
    assert!(world.exists("~/.acme/new"));
}

#[test]
fn other_programs_are_not_guarded_and_keep_their_output_and_status() {
    let world = world();
    let run = auto(&world).sh("echo pytest > ~/.acme/config; cp ~/.acme/config ~/copy; cat ~/copy; exit 7");
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (7, "pytest\n", ""));
    assert_eq!(world.read(CONFIG), "pytest\n");
}

#[test]
fn a_script_gets_the_arguments_that_the_kernel_would_give_it() {
    let (world, script) = (world(), fixture("platforms/tell-arguments"));
    for command in [&[&script, "a b", ""][..], &["/usr/bin/env", &script, "a b", ""]] {
        auto(&world).run(command).assert_status(0).assert_stdout(&format!("{script}|a b||u"));
    }
}

#[test]
fn a_cleared_environment_stays_clear() {
    let world = world();
    auto(&world).run(&["/usr/bin/env", "-i", "ONLY=1", "/usr/bin/env"]).assert_status(0).assert_stdout("ONLY=1");
}

#[test]
fn the_switch_keeps_it_off_a_runner() {
    let world = world();
    world.copy_project("pytest-blame");
    auto(&world).sh(&format!("TESTFENCE_AUTO=off pytest {LEAKY_TEST}")).assert_status(0);
    assert!(world.exists("~/test_swallows"));
}
