//! The end of a workspace, and `testfence prune`.

use rustix::process::Signal;

use crate::support::{Gate, OWN_ERROR, World, wait_for_end_of, with_own_tmp};

const SAY_WORKSPACE: &str = "echo $TESTFENCE_WORKSPACE > workspace";

#[test]
fn the_workspace_goes_however_the_command_ends() {
    let world = World::new();
    world.write("~/precious/file", "x");
    let litter = format!("mkdir -p ~/a/b; ln -s {} ~/a/link; chmod 0 ~/a/b ~/a", world.path("~/precious"));
    for (end, status) in [("exit 0", 0), ("exit 3", 3), ("kill -9 $$", 137)] {
        world.guarded(&["--isolate"]).sh(&format!("{SAY_WORKSPACE}; {litter}; {end}")).assert_status(status);
        assert!(!world.exists(&world.wait_for("workspace")));
    }
    world.prepare("rm workspace");
    let running = world.guarded(&["--isolate"]).spawn(&["sh", "-c", &format!("{SAY_WORKSPACE}; exec sleep 600")]);
    let workspace = world.wait_for("workspace");
    running.signal(Signal::TERM);
    running.wait().assert_status(143);
    assert!(!world.exists(&workspace));
    assert_eq!(world.read("~/precious/file"), "x");
}

#[test]
fn keep_leaves_the_workspace_and_says_where() {
    let world = World::new();
    let run = world.guarded(&["--isolate", "--keep"]).sh(&format!("{SAY_WORKSPACE}; echo x > ~/file"));
    let workspace = world.wait_for("workspace");
    run.assert_clean().assert_stderr_has(&workspace);
    assert_eq!(world.read(&format!("{workspace}/home/file")), "x\n");
    world.guarded(&["--keep"]).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has("--isolate");
}

/// Runs `body` where `prune` can find nothing but the test's own runs.
pub fn with_own_leftovers(body: impl FnOnce(&World)) {
    with_own_tmp(|| {
        let world = World::new();
        world.testfence(&["prune", "--dry-run"]).assert_stdout("nothing to remove");
        body(&world);
    });
}

/// Starts a run, kills it whole, and returns its workspace.
pub fn crash(world: &World, first: &str) -> String {
    world.prepare("rm -f workspace");
    let script = format!("{first}; echo $PPID $$ > pids; {SAY_WORKSPACE}; exec sleep 600");
    let running = world.guarded(&["--isolate"]).spawn(&["sh", "-c", &script]);
    let workspace = world.wait_for("workspace");
    drop(running);
    world.read("pids").split_whitespace().for_each(wait_for_end_of);
    workspace
}

#[test]
fn prune_removes_what_dead_runs_left_and_nothing_else() {
    with_own_leftovers(|world| {
        let (dead, protected) = (crash(world, "ln -s $WORLD/home ~/link"), crash(world, "true"));
        world.write("~/precious/.testfence-owner", "symlinks\n");
        world.symlink("~/precious", "$TMPDIR/tf-symlinks");
        world.write("$TMPDIR/tf-unmarked/file", "x");
        world.prepare(&format!("cp -a {dead} $TMPDIR/tf-copy; rm workspace"));
        let gate = Gate::new(world);
        let wait = format!("{SAY_WORKSPACE}; read _ < $WORLD/tmp/gate; echo x > ~/file");
        let running = world.guarded(&["--isolate"]).spawn(&["sh", "-c", &wait]);
        let kept =
            [&world.wait_for("workspace"), &protected, "$TMPDIR/tf-symlinks", "$TMPDIR/tf-unmarked", "$TMPDIR/tf-copy"];
        let before = world.snapshot();

        world.testfence(&["prune", "--dry-run"]).assert_status(0).assert_stdout_has(&format!("would remove {dead}"));
        assert!(world.exists(&dead));
        let pruned = world.testfence(&["prune", "--live", &format!("{protected}/home")]);
        pruned.assert_status(0).assert_stdout_has(&format!("removed {dead}")).assert_stdout_has("/run-");
        assert!(!world.exists(&dead) && kept.iter().all(|place| world.exists(place)), "{pruned}");
        before.assert_unchanged();
        gate.open();
        running.wait().assert_clean();
    });
}
