//! What each lane sees, and what happens where one can't be had.

use crate::support::{Build, Gate, LANES, OWN_ERROR, TESTFENCE, World, compile, in_namespaces, table};

#[test]
fn the_report_names_the_lanes_in_use() {
    let world = World::new();
    for (lanes, used) in [("shim", "shim"), ("kernel", "kernel"), ("both", "shim kernel"), ("auto", "shim kernel")] {
        let run = world.guarded(&["--lanes", lanes]).run(&["true"]);
        assert_eq!(run.assert_clean().report().lanes.join(" "), used);
    }
}

#[test]
fn a_go_test_that_overwrites_the_kubeconfig_is_stopped() {
    in_namespaces(|| {
        let world = World::new();
        world.copy_project("go-kubeconfig");
        world.write("~/.kube/config", "precious");
        let go_test = ["go", "test", "-vet=off"];
        world.guarded(&[]).run(&go_test).assert_leak("write", &world.path("~/.kube/config"));
        assert_eq!(world.read("~/.kube/config"), "precious");
        world.unguarded().run(&go_test).assert_status(0);
        assert_eq!(world.read("~/.kube/config"), "overwritten");
    });
}

#[test]
fn io_uring_is_missing_so_that_callers_fall_back_to_a_guarded_call() {
    let world = World::new();
    let live = world.path("~/.acme");
    let command = [&*compile("uring", Build::Dynamic), &live];
    for lanes in LANES {
        let run = world.guarded(&["--lanes", lanes]).run(&command);
        run.assert_stdout("ENOSYS\nEACCES").assert_leak("write", &live);
    }
    assert!(!world.exists(&live));
    world.unguarded().run(&command).assert_stdout("ok");
    assert!(world.exists(&live));
}

#[test]
fn with_the_shim_an_allowed_write_does_not_wait_for_the_controller() {
    for lanes in ["shim", "both"] {
        let world = World::new();
        let gate = Gate::new(&world);
        let script = "echo $PPID > controller; read _ < $TMPDIR/gate; echo > $TMPDIR/a; echo > b";
        let running = world.guarded(&["--lanes", lanes]).spawn(&["sh", "-c", script]);
        let controller = world.wait_for("controller");
        world.prepare(&format!("kill -STOP {controller}"));
        gate.open();
        world.wait_for("b");
        world.prepare(&format!("kill -CONT {controller}"));
        running.wait().assert_clean();
    }
}

fn goes_on_with_the_shim((obstacle, cause): (&str, &str)) {
    let world = World::new();
    let launch = world.guarded(&[]).under(&[&compile("confine", Build::Dynamic), obstacle]);
    launch.assert_live("~/.acme");

    let run = launch.run(&["true"]);
    let report = run.assert_clean().assert_stderr_has(cause).report();
    assert_eq!(report.lanes, ["shim"]);
    assert!(report.unguarded.iter().any(|entry| entry.what.contains("kernel")), "{run}");
    assert_eq!(run.stderr.lines().filter(|line| line.contains("kernel")).count(), 1, "{run}");

    // Shadow mode installs the lane at another point.
    let run = launch.clone().options(&["--mode", "shadow"]).sh("echo x > ~/.acme && cat ~/.acme");
    assert!(run.assert_stdout("x").only_leak().diverted, "{run}");
    launch.options(&["--lanes", "both"]).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has(cause);
}

table! { goes_on_with_the_shim;
    under_an_outer_listener_auto_goes_on_with_the_shim_and_says_so: ("listener", "another seccomp listener"),
    where_seccomp_is_forbidden_auto_goes_on_with_the_shim_and_says_so: ("forbid", "seccomp is forbidden"),
    where_no_child_can_be_read_auto_goes_on_with_the_shim: ("no-reading", "process_vm_readv is refused"),
    where_a_call_cannot_be_received_auto_goes_on_with_the_shim: ("no-receive", "can't hand a call over"),
    where_a_call_cannot_go_on_auto_goes_on_with_the_shim: ("no-continue", "can't let a call go on"),
    where_a_caller_cannot_get_a_descriptor_auto_goes_on_with_the_shim: ("no-addfd", "can't give a caller a descriptor"),
}

#[test]
fn asking_for_a_lane_that_cannot_be_had_is_an_error() {
    let world = World::new();
    for lanes in ["kernel", "both"] {
        let launch = world.guarded(&["--lanes", lanes]);
        let launch = launch.under(&[&compile("confine", Build::Dynamic), "listener"]);
        launch.run(&["touch", "started"]).assert_status(OWN_ERROR).assert_stderr_has("kernel");
        assert!(!world.exists("started"));
    }
}

#[test]
fn doctor_gives_the_cause_of_a_missing_lane() {
    let world = World::new();
    let confine = compile("confine", Build::Dynamic);
    let doctor = |obstacle| world.unguarded().run(&[&confine, obstacle, TESTFENCE, "doctor"]);
    let (taken, forbidden) = (doctor("listener"), doctor("forbid"));
    taken.assert_stdout_has("listener");
    forbidden.assert_stdout_has("seccomp");
    assert_ne!(taken.stdout, forbidden.stdout);
}

#[test]
fn a_kernel_that_calls_itself_old_gets_the_lane_if_it_has_the_features() {
    let world = World::new();
    let old = ["setarch", "--uname-2.6"];
    world.unguarded().under(&old).run(&["uname", "-r"]).assert_stdout_has("2.6.");
    assert_eq!(world.guarded(&[]).under(&old).run(&["true"]).assert_clean().report().lanes, ["shim", "kernel"]);
}
