//! Which processes are the run's, and which test a leak belongs to.

use crate::support::{fixture, in_namespaces, table};
use crate::{NEW, guarded, programs, world};

#[test]
fn an_orphan_is_the_runs_to_signal() {
    guarded(&world(), &[]).sh("(sleep 60 & echo $! > pid); kill $(cat pid)").assert_clean();
}

/// With no controller left, both would be refused.
fn daemon_is_answered((place, answer): (&str, &str)) {
    let world = world();
    let command = [&fixture("platforms/outlive"), &programs()[0], "mkdir", &world.path(place)];
    guarded(&world, &[]).run(&command).assert_clean();
    world.write("go", "");
    assert_eq!(world.wait_for("said"), answer);
    assert!(!world.exists(NEW));
}

table! { daemon_is_answered;
    a_daemon_stays_guarded_after_the_run: (NEW, "EACCES"),
    a_daemon_still_gets_verdicts_after_the_run: ("~/.acme", "EEXIST"),
}

#[test]
fn a_timeout_ends_the_run() {
    let time_out = || {
        guarded(&world(), &["--timeout", "1s"]).sh("(sleep 60 &); sleep 60").assert_status(124);
    };
    // A ceiling that goes astray kills all that it can see. macOS has no way to show it less.
    if cfg!(target_os = "linux") { in_namespaces(time_out) } else { time_out() }
}

fn pytest_names(test: &str) {
    let world = world();
    world.copy_project("pytest-blame");
    let id = format!("tests/test_leaks.py::{test}");
    let run = guarded(&world, &[]).run(&["pytest", "tests/test_innocent.py::test_before", &id]);
    let leak =
        run.assert_status(1).assert_stdout_has("1 passed").assert_leak("write", &world.path(&format!("~/{test}")));
    assert_eq!(leak.test, Some(id), "{run}");
    assert!(!world.exists(&leak.target));
}

table! { pytest_names;
    pytest_fails_a_test_that_swallows_the_error: "test_swallows",
    pytest_fails_a_test_for_its_thread: "test_thread",
    pytest_fails_a_test_for_its_child: "test_child",
}

#[test]
fn doctor_proves_the_shim_lane() {
    world().testfence(&["doctor"]).assert_status(0).assert_stdout_has("shim lane    works");
}
