//! A call that can't be judged is refused. It is no leak, and the run is not called clean.

use crate::support::{Build, Gate, LANES, LEAKED, OWN_ERROR, Outcome, World, compile, in_namespaces, table};

/// Leaves the controller no descriptor for the length of one leaking call.
const STARVED: &str = r#"
import os, resource, sys
controller = os.getppid()
before = resource.prlimit(controller, resource.RLIMIT_NOFILE)
resource.prlimit(controller, resource.RLIMIT_NOFILE, (0, before[1]))
try:
    os.mkdir(os.path.expanduser("~/.acme"))
except OSError as error:
    print(error.strerror)
resource.prlimit(controller, resource.RLIMIT_NOFILE, before)
"#;
const CAUSE: &str = "could not be judged, and was refused: the controller ran out of descriptors";

/// Runs a test that leaks while the controller has no descriptors, and then does `after`.
fn starved(world: &World, options: &[&str], after: &str) -> Outcome {
    world.guarded(options).run(&["python3", "-c", &format!("{STARVED}{after}")])
}

#[track_caller]
fn assert_not_called_clean(run: &Outcome) {
    assert!(!run.stderr.contains("no leaks") && !run.stderr.contains("no new leaks"), "{run}");
}

fn is_refused(mode: &str) {
    for lanes in LANES {
        let world = World::new();
        let run = starved(&world, &["--lanes", lanes, "--mode", mode], "");
        run.assert_status(OWN_ERROR).assert_stdout("Permission denied").assert_stderr_has(CAUSE);
        assert_not_called_clean(&run);
        assert!(!world.exists("~/.acme") && run.report().leaks.is_empty(), "{run}");
        let unjudged = &run.json()["unjudged"];
        assert_eq!((&unjudged[0]["count"], &unjudged[0]["blocked"]), (&1.into(), &true.into()), "{run}");
    }
}

table! { is_refused;
    block_refuses_a_call_that_cannot_be_judged: "block",
    kill_refuses_it_and_kills_nothing: "kill",
    audit_refuses_it_too: "audit",
}

#[test]
fn the_commands_own_failure_keeps_its_status_and_a_leak_does_not_hide_the_cause() {
    let world = World::new();
    starved(&world, &["--lanes", "kernel"], "sys.exit(3)").assert_status(3).assert_stderr_has(CAUSE);
    let run = starved(&world, &["--lanes", "kernel"], "os.system('mkdir ~/.other')");
    run.assert_status(OWN_ERROR).assert_stderr_has(CAUSE).assert_blocked("write", &world.path("~/.other"));
}

#[test]
fn every_format_and_a_merge_keep_the_cause() {
    let world = World::new();
    let run = starved(&world, &["--lanes", "kernel"], "");
    world.write("unjudged.json", run.report_text());
    world.write("clean.json", world.guarded(&[]).run(&["true"]).report_text());

    let github = world.unguarded().env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md");
    let merged =
        github.run(&[crate::support::TESTFENCE, "report", "clean.json", "unjudged.json", "--junit", "out.xml"]);
    merged.assert_status(OWN_ERROR).assert_stderr_has(CAUSE).assert_stderr_has("::error title=testfence%3A unjudged");
    assert_not_called_clean(&merged);
    assert!(world.read("summary.md").contains(CAUSE));
    assert!(world.read("out.xml").contains(r#"type="unjudged""#) && world.read("out.xml").contains(CAUSE));
}

#[test]
fn a_known_leak_that_was_not_judged_stays_in_the_baseline() {
    let world = World::new();
    let options = ["--lanes", "kernel", "--baseline", "known.toml", "--update-baseline"];
    world.guarded(&options).sh("mkdir ~/.acme; true").assert_status(0);
    let before = world.read("known.toml");
    assert_not_called_clean(starved(&world, &options, "").assert_status(OWN_ERROR));
    assert!(before.contains("~/.acme") && world.read("known.toml") == before);
}

/// Does something to the installed shim, from outside the run, before the command leaks.
fn losing_the_shim(lanes: &str, damage: &str) -> (World, Outcome) {
    let world = World::with_testfence_on_path();
    let gate = Gate::new(&world);
    let script = r#"echo "$LD_PRELOAD" > shim; read _ < $TMPDIR/gate; mkdir ~/.acme; true"#;
    let running = world.guarded(&["--lanes", lanes]).spawn(&["sh", "-c", script]);
    world.unguarded().env("SHIM", &world.wait_for("shim")).sh(damage).assert_status(0);
    gate.open();
    let run = running.wait();
    (world, run)
}

#[test]
fn a_shim_that_was_moved_away_and_back_is_reported() {
    in_namespaces(|| {
        let world = World::new();
        let gate = Gate::new(&world);
        let script =
            r#"echo "$LD_PRELOAD" > shim; read _ < $TMPDIR/gate; mkdir ~/.acme; echo > done; read _ < $TMPDIR/gate"#;
        let running = world.guarded(&["--lanes", "shim"]).spawn(&["sh", "-c", script]);
        let shim = world.wait_for("shim");
        world.prepare(&format!("mv {shim} {shim}.away"));
        gate.open();
        world.wait_for("done");
        world.prepare(&format!("mv {shim}.away {shim}"));
        gate.open();
        assert_not_called_clean(running.wait().assert_status(OWN_ERROR).assert_stderr_has("lost its only lane"));
    });
}

fn a_loss_is_reported(damage: &str) {
    // Here the installed files are the test's own.
    in_namespaces(|| {
        let (_world, run) = losing_the_shim("shim", damage);
        run.assert_status(OWN_ERROR).assert_stderr_has("some calls went unchecked: the run lost its only lane");
        assert_not_called_clean(&run);
        assert!(!run.stderr.contains("nothing live was changed"), "{run}");

        // The next run puts the files back, and with the kernel lane the leak is stopped all the same.
        let (world, run) = losing_the_shim("both", damage);
        run.assert_status(LEAKED).assert_stderr_has("had no shim lane").assert_blocked("write", &world.path("~/.acme"));
        assert!(!world.exists("~/.acme"));
    });
}

table! { a_loss_is_reported;
    a_removed_shim_is_reported: "rm $SHIM",
    a_zeroed_shim_is_reported: "truncate -r $SHIM zeros && rm $SHIM && cp zeros $SHIM",
    a_shim_that_another_run_has_put_back_is_reported: "rm $SHIM && testfence -- true",
    removed_run_files_are_reported: "rm -r /var/tmp/testfence-*/run-*",
}

#[test]
fn a_shim_that_was_zeroed_before_the_run_is_put_back() {
    in_namespaces(|| {
        let world = World::new();
        let launch = world.guarded(&["--lanes", "shim"]);
        let shim = launch.sh("echo $LD_PRELOAD").stdout;
        world.prepare(&format!("shred --iterations=0 --zero --exact {shim}"));
        launch.assert_stops("~/.acme", &["sh", "-c", "mkdir ~/.acme; true"]).assert_status(LEAKED);
    });
}

#[test]
fn without_proc_no_command_is_started() {
    in_namespaces(|| {
        let world = World::new();
        let without_proc = ["unshare", "--mount", "sh", "-c", r#"mount -t tmpfs tmpfs /proc && exec "$@""#, "sh"];
        let run = world.guarded(&[]).under(&without_proc).sh("echo started");
        run.assert_status(OWN_ERROR).assert_stdout("").assert_stderr_has("/proc/net/unix");
    });
}

#[test]
fn where_yama_would_blind_the_kernel_lane_the_shim_guards_alone() {
    in_namespaces(|| {
        let world = World::new();
        // This only shows testfence the setting. The kernel's own stays as it is.
        world.prepare(
            "mount -t tmpfs tmpfs /proc/sys/kernel && cd /proc/sys/kernel && mkdir yama && echo 3 > yama/ptrace_scope",
        );
        let blinded = world.guarded(&[]).under(&[&compile("confine", Build::Dynamic), "no-reading"]);
        let run = blinded.assert_stops("~/.acme", &["sh", "-c", "mkdir ~/.acme; true"]);
        run.assert_stderr_has("shim lane only; no kernel lane: kernel.yama.ptrace_scope");
        // What counts is whether a child can be read, and not what the setting says.
        assert_eq!(world.guarded(&[]).run(&["true"]).assert_clean().report().lanes, ["shim", "kernel"]);
    });
}

#[test]
fn an_adapter_that_was_damaged_before_the_run_is_put_back_for_its_runner() {
    in_namespaces(|| {
        let world = World::new();
        world.guarded(&[]).sh("true").assert_status(0);
        world.write("acme.bats", "@test leaks { touch ~/.acme || true; }\n");
        world.write("test_acme.py", "import os\n\ndef test_leaks():\n    os.system('touch ~/.acme')\n");
        for damage in ["shred --iterations=0 --zero --exact", "truncate --size=-9", "truncate --size=+9", "rm"] {
            for (file, command) in [("bats/testfence.bash", "bats acme.bats"), ("python/sitecustomize.py", "pytest")] {
                world.prepare(&format!("{damage} /var/tmp/testfence-*/lib-*/{file}"));
                let run = world.guarded(&[]).assert_stops("~/.acme", &["sh", "-c", command]);
                assert!(run.json()["leaks"][0]["test"].as_str().is_some_and(|test| test.ends_with("leaks")), "{run}");
            }
        }
    });
}
