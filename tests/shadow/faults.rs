//! Nothing real changes when a run under shadow mode goes wrong.

use rustix::process::{Pid, Signal, kill_process};

use super::{METHODS, shadowed};
use crate::isolation::cleanup::with_own_leftovers;
use crate::support::{Gate, OWN_ERROR, World, in_namespaces, wait_for_end_of};

#[test]
fn a_killed_controller_leaves_the_home_alone_and_prune_removes_its_copy() {
    with_own_leftovers(|world| {
        world.write("~/.acme/config", "precious\n");
        let (before, gate) = (world.snapshot(), Gate::new(world));
        let script = r#"exec 3>> ~/.acme/config; mkdir ~/.closed; chmod 0 ~/.closed; echo $PPID > controller
            read _ < "$TMPDIR/gate"; echo more >&3; echo x > ~/.acme/config; rm -rf ~/.acme; exit 0"#;
        for method in METHODS {
            let running = shadowed(world, method).spawn(&["sh", "-c", script]);
            let controller = world.wait_for("controller");
            kill_process(Pid::from_raw(controller.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
            wait_for_end_of(&controller);
            gate.open();
            running.wait().assert_status(OWN_ERROR).assert_stderr_has("the controller died");
            before.assert_unchanged();

            world.testfence(&["prune"]).assert_status(0).assert_stdout_has("removed /var/tmp/testfence-0/run-");
            world.unguarded().sh("rm controller; find /var/tmp -name shadow").assert_stdout("");
        }
    });
}

#[test]
fn a_full_disk_fails_the_write_and_changes_nothing_real() {
    in_namespaces(|| {
        let world = World::new();
        world.prepare("mount -t tmpfs -o size=4m tmpfs /var/tmp");
        world.write("~/.acme/large", vec![b'a'; 8 << 20]);
        world.write("large", vec![b'a'; 8 << 20]);
        let before = world.snapshot();
        let script = r#"echo x >> ~/.acme/large; python3 -c "import os; os.rename('large', '$HOME/.moved')"
            head -c 8000000 /dev/zero > ~/.filler; echo x >> ~/.acme/large"#;
        for method in METHODS {
            let run = shadowed(&world, method).sh(script);
            run.assert_failed()
                .assert_stderr_has("No space left on device")
                .assert_stderr_has("nothing live was changed");
            before.assert_unchanged();
            assert!(world.exists("large"));
            world.unguarded().sh("find /var/tmp -name 'run-*'").assert_stdout("");
        }
    });
}

#[test]
fn a_daemon_that_outlives_the_run_still_writes_to_the_copy() {
    let world = World::new();
    let (before, gate) = (world.snapshot(), Gate::new(&world));
    for method in METHODS {
        let daemon = r#"(read _ < "$TMPDIR/gate"; echo x > ~/.late; cat ~/.late > seen) > /dev/null 2>&1 &"#;
        shadowed(&world, method).sh(daemon).assert_clean();
        gate.open();
        assert_eq!(world.wait_for("seen"), "x");
        world.prepare("rm seen");
    }
    before.assert_unchanged();
}
