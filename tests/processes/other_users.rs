//! Another user's process, outside the run, can neither read its files nor feed its report.

use crate::support::{AS_NOBODY, Gate, World, with_two_users};

/// Holds a run that has leaked once, while `script` runs outside it with the run's variables.
fn beside_a_run(as_user: &[&str], script: &str) -> String {
    let world = World::new();
    let gate = Gate::new(&world);
    let command = "mkdir ~/.private; export -p > variables; echo > started; read _ < $TMPDIR/gate";
    let running = world.guarded(&[]).spawn(&["sh", "-c", command]);
    world.wait_for("started");

    let outsider = world.unguarded().under(as_user).sh(&format!(". ./variables; {script}"));
    gate.open();
    running.wait().assert_leak("write", &world.path("~/.private"));
    outsider.stdout
}

#[test]
fn another_user_can_neither_list_the_runs_files_nor_read_its_table() {
    with_two_users(|| {
        let script =
            r#"ls "$TESTFENCE_RUNS" > /dev/null && echo listed; cat "$TESTFENCE_RUNS/table" > /dev/null && echo read"#;
        assert_eq!(beside_a_run(&AS_NOBODY, script), "");
        assert_eq!(beside_a_run(&[], script), "listed\nread\n");
    });
}

#[test]
fn another_user_cannot_add_a_leak_by_borrowing_the_runs_variables() {
    with_two_users(|| assert_eq!(beside_a_run(&AS_NOBODY, "mkdir ~/.forged; echo tried"), "tried\n"));
}

#[test]
fn a_folder_that_another_user_made_in_advance_is_not_trusted() {
    with_two_users(|| {
        let world = World::new();
        world.unguarded().under(&AS_NOBODY).sh("mkdir -m 777 /var/tmp/testfence-0").assert_status(0);
        let run = world.guarded(&[]).sh("mkdir ~/.acme");
        assert!(!run.assert_failed().stderr.is_empty() && !world.exists("~/.acme"), "{run}");
        world.unguarded().sh("ls -A /var/tmp/testfence-0").assert_stdout("");
    });
}
