//! After a change of root, a path that reads like an allowed one can lead to a live file.

use testfence_policy::table::status;

use crate::support::{Build, LANES, World, compile, in_namespaces};

#[test]
fn a_write_after_fchroot_is_judged_by_where_it_leads() {
    in_namespaces(|| {
        let world = World::new();
        let (root, spelled) = (world.path("~/.acme"), world.path("$TMPDIR/file"));
        let live = format!("{root}{spelled}");
        let calls = compile("calls", Build::Dynamic);
        // The fixture falls back on `chroot` where the kernel has no `fchroot`.
        for call in ["open_after_fchroot", "open_after_syscall_fchroot"] {
            world.write(&live, "precious");
            for lanes in LANES {
                let run = world.guarded(&["--lanes", lanes]).run(&[&calls, call, &root, &spelled]);
                assert_eq!(world.read(&live), "precious", "{run}");
                run.assert_stdout("EACCES");
                // The run's socket is outside the new root, so the shim alone can refuse but not report.
                if lanes != "shim" {
                    run.assert_blocked("write", &live);
                }
            }
            world.unguarded().run(&[&calls, call, &root, &spelled]).assert_stdout("ok");
            assert_eq!(world.read(&live), "");
        }

        let allowed = format!("{}{spelled}", world.path("$TMPDIR/root"));
        world.write(&allowed, "scratch");
        let run = world.guarded(&[]).run(&[&calls, "open_after_fchroot", &world.path("$TMPDIR/root"), &spelled]);
        run.assert_clean().assert_stdout("ok");
        assert_eq!(world.read(&allowed), "");
    });
}

/// The guard hears of a call before the kernel does, so this holds even where the kernel has no `fchroot`.
#[test]
fn an_attempt_at_fchroot_ends_all_trust_in_the_text_of_paths() {
    let world = World::new();
    let read_status = format!("od -An -tu4 -N4 -j{} $TESTFENCE_RUNS/table | tr -d ' '", 4 * status::REMOUNTED);
    // The static build has no shim, and so shows what the kernel lane sees.
    for (lanes, build) in [("shim", Build::Dynamic), ("both", Build::Static)] {
        let script = format!("{read_status}; {} fchroot . > /dev/null; {read_status}", compile("calls", build));
        world.guarded(&["--lanes", lanes]).sh(&script).assert_clean().assert_stdout("0\n1");
    }
}
