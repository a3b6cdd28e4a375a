//! The status that testfence exits with, and signals that are sent to it.

use rustix::process::Signal;

use crate::support::{LANES, LEAKED, World, table};

fn check((mode, script, status): (&str, &str, i32)) {
    let world = World::new();
    for lanes in LANES {
        let run = world.guarded(&["--lanes", lanes, "--mode", mode]).sh(script);
        let leaks = run.assert_status(status).report().leaks;
        assert_eq!(leaks.len(), usize::from(script.contains('~')), "{run}");
    }
}

table! { check;
    is_0_after_a_clean_run: ("block", "true", 0),
    is_the_commands_own_failure: ("block", "exit 7", 7),
    is_23_after_a_swallowed_leak: ("block", "touch ~/.acme; true", LEAKED),
    is_the_commands_own_failure_even_after_a_leak: ("block", "touch ~/.acme; exit 7", 7),
    is_128_plus_the_signal_that_ended_the_command: ("block", "kill -TERM $$", 143),
    is_139_after_a_crash_and_the_report_is_whole: ("block", "touch ~/.acme; ulimit -c 0; kill -SEGV $$", 139),
    is_the_commands_own_under_audit: ("audit", "touch ~/.acme; exit 7", 7),
}

#[test]
fn is_127_for_a_command_that_is_not_found() {
    let world = World::new();
    for command in ["no-such-command", "./no-such-command"] {
        world.testfence(&["--", command]).assert_status(127).assert_stderr_has("no-such-command");
    }
}

#[test]
fn is_126_for_a_command_that_cannot_be_run() {
    let world = World::new();
    world.write("not-executable", "");
    world.testfence(&["--", "./not-executable"]).assert_status(126).assert_stderr_has("not-executable");
}

#[test]
fn run_is_another_spelling_of_the_default_command() {
    let run = World::new().testfence(&["run", "--mode", "block", "--", "sh", "-c", "touch ~/.acme; true"]);
    run.assert_status(LEAKED);
}

fn is_passed_on((signal, name): (Signal, &str)) {
    let world = World::new();
    // Not a blocking `read`: bash holds back the trap of a signal that comes just before one.
    let script = format!("trap 'exit 9' {name}; touch ~/.acme; echo > started; while :; do sleep 0.02; done");
    let running = world.guarded(&[]).spawn(&["bash", "-c", &script]);
    world.wait_for("started");
    running.signal(signal);
    running.wait().assert_status(9).assert_leak("write", &world.path("~/.acme"));
}

table! { is_passed_on;
    sigterm_to_testfence_reaches_the_command: (Signal::TERM, "TERM"),
    sigint_to_testfence_reaches_the_command: (Signal::INT, "INT"),
    sighup_to_testfence_reaches_the_command: (Signal::HUP, "HUP"),
}
