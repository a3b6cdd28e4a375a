//! Another user's process, outside the run, can neither read its report nor feed it.

use crate::support::{AS_NOBODY, Gate, World, with_two_users};

/// Holds a run that has leaked once, while `script` runs as another user with the run's variables.
fn beside_a_run(script: &str) -> String {
    let world = World::new();
    let gate = Gate::new(&world);
    let command = "mkdir ~/.private; export -p > variables; echo > started; read _ < $TMPDIR/gate";
    let running = world.guarded(&[]).spawn(&["sh", "-c", command]);
    world.wait_for("started");

    let outsider = world.unguarded().under(&AS_NOBODY).sh(&format!(". ./variables; {script}"));
    gate.open();
    running.wait().assert_leak("write", &world.path("~/.private"));
    outsider.stdout
}

#[test]
fn another_user_finds_no_leak_in_the_runs_files() {
    with_two_users(|| {
        let found = beside_a_run(r#"grep -rl private "${TESTFENCE_RUNS:?}/.."; echo searched"#);
        assert_eq!(found, "searched\n");
    });
}

#[test]
fn another_user_cannot_add_a_leak_by_borrowing_the_runs_variables() {
    with_two_users(|| assert_eq!(beside_a_run("mkdir ~/.forged; echo tried"), "tried\n"));
}

#[test]
fn a_folder_that_another_user_made_in_advance_is_not_trusted() {
    with_two_users(|| {
        let world = World::new();
        world.prepare("mount -t tmpfs tmpfs /var/tmp");
        world.unguarded().under(&AS_NOBODY).sh("mkdir -m 777 /var/tmp/testfence-0").assert_status(0);
        let run = world.guarded(&[]).sh("mkdir ~/.acme");
        assert!(!run.assert_failed().stderr.is_empty() && !world.exists("~/.acme"), "{run}");
        world.unguarded().sh("ls -A /var/tmp/testfence-0").assert_stdout("");
    });
}
