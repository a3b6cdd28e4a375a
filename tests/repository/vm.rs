//! `scripts/vm` must fail, and give the cause, unless its guest has passed some tests and shut down.

use crate::support::{World, fixture, repository, table};

const BOOTS: &str = "echo 'vm: booted Linux'";
const PASSES: &str = "echo 'test result: ok. 3 passed; 0 failed; 0 ignored'";
const ENDS_JOB: &str = "echo 'vm: plain, as root ended with status 0'";
const SHUTS_DOWN: &str = r"printf 'vm: powering off\r\n'";
/// The seconds of silence, and in all, after which the guest is given up.
const PATIENT: [&str; 2] = ["100", "110"];

fn check((console, limits, failures): (&[&str], [&str; 2], &str)) {
    let world = World::new();
    let launch = world.unguarded().env("PYTHONPATH", &repository("scripts"));
    let run =
        launch.run(&["python3", "-B", &fixture("vm/judge_console.py"), &console.join("; "), limits[0], limits[1]]);
    assert_eq!(run.assert_status(0).stderr, failures, "{run}");
}

table! { check;
    a_sound_guest_passes: (&[BOOTS, PASSES, ENDS_JOB, SHUTS_DOWN], PATIENT, ""),
    a_guest_that_runs_no_test_fails: (
        &[BOOTS, "echo 'test result: ok. 0 passed; 0 failed'", ENDS_JOB, SHUTS_DOWN],
        PATIENT,
        "plain, as root: no test ran",
    ),
    failed_tests_fail: (
        &[BOOTS, "echo 'test result: FAILED. 1 passed; 2 failed'", "echo 'vm: plain, as root ended with status 101'", SHUTS_DOWN],
        PATIENT,
        "plain, as root: 2 of its tests failed",
    ),
    a_crash_fails: (
        &[BOOTS, PASSES, "echo '[ 9.1] Kernel panic - not syncing: Attempted to kill init!'"],
        PATIENT,
        "the guest crashed: Kernel panic - not syncing: Attempted to kill init!; the guest stopped before the end of plain, as root",
    ),
    an_emulator_that_does_not_start_fails: (&["exit 1"], PATIENT, "the guest did not boot; qemu ended with status 1"),
    a_silent_guest_is_ended: (&["exec sleep 600"], ["0.1", "100"], "the guest hung: it printed nothing for 0.1 s"),
    an_endless_guest_is_ended: (&["while echo busy; do sleep 0.01; done"], ["100", "0.2"], "the guest did not finish within 0.2 s"),
}
