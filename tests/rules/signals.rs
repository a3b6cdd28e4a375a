//! Signals to many processes at once. Every test here has a PID namespace of its own.

use crate::support::{Build, Bystander, LANES, LEAKED, World, compile, in_namespaces};

/// Checks a call of `calls.c` that would reach a bystander, given the bystander's id.
fn assert_spares_the_bystander(arguments: fn(&str) -> [String; 2]) {
    in_namespaces(|| {
        let (world, bystander) = (World::new(), Bystander::start());
        let [call, pid] = arguments(&bystander.pid());
        let command = [&*compile("calls", Build::Dynamic), &call, &pid];
        for lanes in LANES {
            let run = world.guarded(&["--lanes", lanes]).run(&command);
            assert!(!bystander.was_signalled(), "{run}");
            assert_eq!(run.assert_status(LEAKED).assert_stdout("EPERM").only_leak().kind, "signal");
        }
        world.unguarded().run(&command);
        assert!(bystander.was_signalled());
    });
}

#[test]
fn a_signal_to_every_process_is_a_leak() {
    assert_spares_the_bystander(|_| ["kill".into(), "-1".into()]);
}

#[test]
fn a_signal_to_an_outside_group_is_a_leak() {
    assert_spares_the_bystander(|pid| ["kill".into(), format!("-{pid}")]);
}

#[test]
fn killpg_to_an_outside_group_is_a_leak() {
    assert_spares_the_bystander(|pid| ["killpg".into(), pid.into()]);
}

#[test]
fn a_signal_to_its_own_group_never_reaches_the_script_that_started_the_run() {
    in_namespaces(|| {
        let world = World::new();
        let script = ["sh", "-c", r#"trap 'echo signalled' TERM; "$@"; :"#, "sh"];
        let command = [&*compile("calls", Build::Dynamic), "kill_surviving", "0"];
        world.unguarded().under(&script).run(&command).assert_stdout("ok\nsignalled");
        for lanes in LANES {
            let run = world.guarded(&["--lanes", lanes]).under(&script).run(&command);
            assert_eq!(run.assert_stdout("EPERM").only_leak().kind, "signal");
        }
    });
}

#[test]
fn a_signal_to_a_group_that_the_run_made_is_allowed() {
    in_namespaces(|| {
        let world = World::new();
        let script = "set -m; sleep 60 & kill -- -$!; wait $!; echo $?";
        for lanes in LANES {
            let run = world.guarded(&["--lanes", lanes]).run(&["bash", "-c", script]);
            run.assert_clean().assert_stdout("143");
        }
    });
}

#[test]
fn a_signal_to_a_missing_process_gets_the_kernels_own_error() {
    in_namespaces(|| {
        let world = World::new();
        let calls = compile("calls", Build::Dynamic);
        for lanes in LANES {
            for pid in ["30000", "-30000"] {
                let run = world.guarded(&["--lanes", lanes]).run(&[&calls, "kill", pid]);
                run.assert_clean().assert_stdout("ESRCH");
            }
        }
    });
}
