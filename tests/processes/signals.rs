//! What a caller sees when a signal ends the run. Unlike a shell's `$?`, `wait` tells a death from an exit.

use rustix::process::Signal;

use crate::support::{
    Gate, LANES, Launch, Outcome, TESTFENCE, World, fixture, has_ended, in_namespaces, table, wait_for_end_of,
};

const SLEEPS: &str = "ulimit -c 0; echo started; exec sleep 600";

/// `whom` is `process` or `group`. The standard output is the ending.
fn signalled(launch: Launch, signal: &str, whom: &str, command: &[&str]) -> Outcome {
    launch.under(&["python3", "-S", &fixture("python/how_it_ends.py"), signal, whom]).run(command)
}

fn ends_as_unguarded((signal, script, ending): (&str, &str, &str)) {
    in_namespaces(|| {
        let world = World::new();
        for whom in ["process", "group"] {
            signalled(world.unguarded(), signal, whom, &["sh", "-c", script]).assert_stdout_has(ending);
            let run = signalled(world.guarded(&[]), signal, whom, &["sh", "-c", script]);
            assert!(run.assert_stdout(ending).report().leaks.is_empty(), "{run}");
        }
    });
}

table! { ends_as_unguarded;
    testfence_dies_of_sigint_with_its_command: ("SIGINT", SLEEPS, "SIGINT"),
    testfence_dies_of_sigterm_with_its_command: ("SIGTERM", SLEEPS, "SIGTERM"),
    testfence_dies_of_sigusr1_with_its_command: ("SIGUSR1", SLEEPS, "SIGUSR1"),
    testfence_dies_of_sigquit_and_dumps_no_core: ("SIGQUIT", SLEEPS, "SIGQUIT"),
    a_sigint_that_only_the_command_gets_kills_testfence_too: ("none", "kill -INT $$", "SIGINT"),
    a_command_that_handles_sigint_keeps_its_status:
        ("SIGINT", "trap 'exit 0' INT; echo started; while :; do sleep 0.02; done", "exit 0"),
    an_exit_with_130_is_no_death: ("none", "exit 130", "exit 130"),
}

#[test]
fn a_command_that_crashes_or_kills_itself_gives_an_exit_with_128_plus_the_signal() {
    let world = World::new();
    for (signal, ending) in [("SEGV", "exit 139"), ("TERM", "exit 143"), ("KILL", "exit 137")] {
        let script = format!("ulimit -c 0; kill -{signal} $$");
        signalled(world.guarded(&[]), "none", "process", &["sh", "-c", &script]).assert_stdout(ending);
    }
}

#[test]
fn a_death_passes_up_through_tiers_and_nested_runs() {
    let world = World::new();
    world.write("testfence.toml", "[tier.one]\n[tier.two]\n");
    for (signal, status) in [("SIGINT", 130), ("SIGQUIT", 131)] {
        let tiers = signalled(world.guarded(&["--all-tiers"]), signal, "process", &["sh", "-c", SLEEPS]);
        let nested = signalled(world.guarded(&[]), signal, "process", &[TESTFENCE, "--", "sh", "-c", SLEEPS]);
        for run in [tiers, nested] {
            let report = run.assert_stdout(signal).report();
            assert!(report.exit_status == status && report.unguarded.is_empty(), "{run}");
        }
    }
}

#[test]
fn a_sigint_that_comes_after_the_commands_end_still_kills_testfence() {
    let world = World::new();
    // The controller can't finish its report until something reads this.
    world.prepare("mkfifo report");
    let script = "echo $$ > front; exec $FENCE --json report -- true 2> summary";
    let launch = world.unguarded().under(&["python3", "-S", &fixture("python/how_it_ends.py"), "none", "process"]);
    let running = launch.env("FENCE", TESTFENCE).spawn(&["sh", "-c", script]);
    assert!(world.wait_for("summary").contains("no leaks"));
    let front = world.wait_for("front");
    world.prepare(&format!("kill -INT {front}; cat report"));
    running.wait().assert_stdout("SIGINT");
}

/// Unguarded, `SIGKILL` ends the one process that it is sent to, and that process's children go on.
#[test]
fn sigkill_to_testfence_kills_the_command_and_leaves_its_children_guarded() {
    in_namespaces(|| {
        for lanes in LANES {
            let world = World::new();
            let gate = Gate::new(&world);
            let child = "read _ < $TMPDIR/gate; mkdir ~/.acme; mkdir made && echo > done";
            let script = format!("echo $PPID > controller; sh -c '{child}' & echo $$ > command; exec sleep 600");
            let running = world.guarded(&["--lanes", lanes]).spawn(&["sh", "-c", &script]);
            let (command, controller) = (world.wait_for("command"), world.wait_for("controller"));

            running.signal(Signal::KILL);
            wait_for_end_of(&command);
            assert!(!has_ended(&controller), "on {lanes}");

            gate.open();
            world.wait_for("done");
            wait_for_end_of(&controller);
            assert!(!world.exists("~/.acme"), "on {lanes}");
            assert_eq!(running.wait().report().exit_status, 137);
        }
    });
}
