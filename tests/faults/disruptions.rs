//! Processes die, files vanish and clients misbehave during a run.

use rustix::process::Signal;

use crate::support::{
    Build, Gate, LANES, LEAKED, OWN_ERROR, World, compile, fixture, in_namespaces, table, wait_for_end_of, wait_until,
    with_two_users,
};

/// Kills the process that `victim` names in the command's shell, or else testfence itself, then
/// lets the command try to leak.
fn survives_the_death_of(victim: Option<&str>) {
    in_namespaces(|| {
        for lanes in LANES {
            let world = World::new();
            let (gate, before) = (Gate::new(&world), world.snapshot());
            let script = format!(
                "echo {} > victim; echo $$ > command; read _ < $TMPDIR/gate
                 true > ~/.acme; mkdir ~/.other; env -i /bin/mkdir ~/.third",
                victim.unwrap_or_default()
            );
            let running = world.guarded(&["--lanes", lanes]).spawn(&["sh", "-c", &script]);
            let command = world.wait_for("command");
            let victim = victim.map_or(running.pid().to_string(), |_| world.wait_for("victim"));
            world.prepare(&format!("kill -KILL {victim}"));
            wait_for_end_of(&victim);

            gate.open();
            running.wait().assert_failed();
            wait_for_end_of(&command);
            before.assert_unchanged();
        }
    });
}

table! { survives_the_death_of;
    killing_the_controller_lets_nothing_through: Some("$PPID"),
    killing_testfence_lets_nothing_through: None,
}

#[test]
fn wiping_the_temp_directories_leaves_the_guard_in_place() {
    in_namespaces(|| {
        let world = World::new();
        // What is wiped must be this test's own.
        world.unguarded().sh("ls -A /var/tmp").assert_status(0).assert_stdout("");
        for lanes in LANES {
            let script = r#"rm -rf "${TMPDIR:?}"/* /var/tmp/*; touch file ~/.acme"#;
            let run = world.guarded(&["--lanes", lanes]).sh(script);
            assert!(run.targets().contains(&world.path("~/.acme")), "{run}");
            assert!(!world.exists("~/.acme") && world.exists("file"), "{run}");
        }
    });
}

#[test]
fn wiping_tmpdir_is_no_leak() {
    let world = World::new();
    for lanes in LANES {
        let script = r#"rm -rf "${TMPDIR:?}"; mkdir "$TMPDIR" ~/.acme"#;
        world.guarded(&["--lanes", lanes]).assert_stops("~/.acme", &["sh", "-c", script]);
    }
}

#[test]
fn running_out_of_descriptors_lets_nothing_through_and_breaks_nothing() {
    let world = World::new();
    let corners = compile("corners", Build::Dynamic);
    for lanes in LANES {
        let launch = world.guarded(&["--lanes", lanes]);
        launch.run(&[&corners, "no_free_descriptors", &world.path(lanes)]).assert_clean().assert_stdout("ok");
        launch
            .assert_stops("~/.acme", &[&corners, "no_free_descriptors", &world.path("~/.acme")])
            .assert_status(LEAKED);
    }
}

/// Says whether the command could be started. If so, it was guarded, and could be ended.
fn starts_with_room_for(tasks: u32, lanes: &str) -> bool {
    let (world, limit) = (World::new(), format!("--nproc={tasks}"));
    let _closed = Gate::new(&world);
    // A user namespace has a count of its own.
    let launch = world.guarded_as_nobody(&["--lanes", lanes]).under(&["unshare", "--map-current-user"]);
    let script = "true > ~/.acme; echo > started; read _ < $TMPDIR/gate";
    let mut running = launch.under(&["prlimit", &limit]).spawn(&["sh", "-c", script]);
    wait_until("the run starts or fails", || world.exists("started") || !running.is_running());
    if !world.exists("started") {
        let run = running.wait();
        assert!([OWN_ERROR, 126].contains(&run.assert_stderr_has("temporarily unavailable").status), "{run}");
        return false;
    }
    running.signal(Signal::TERM);
    running.wait().assert_status(143).assert_blocked("write", &world.path("~/.acme"));
    assert!(!world.exists("~/.acme"));
    true
}

#[test]
fn under_any_limit_on_processes_a_run_either_fails_at_once_or_works() {
    with_two_users(|| {
        for lanes in LANES {
            let started = Vec::from_iter((1..=10).map(|tasks| starts_with_room_for(tasks, lanes)));
            assert!(started.is_sorted() && !started[0] && started[9], "{lanes}: {started:?}");
        }
    });
}

/// Sends a signal to processes that are leaking as fast as they can, and so are likely in mid-call.
fn carries_on_after(signal: &str) {
    in_namespaces(|| {
        let world = World::new();
        let before = world.snapshot();
        let script = format!(
            "for _ in 1 2 3 4 5 6 7 8; do
                 $FLOOD 1 1000000000 1 ~ & all=\"$all $!\"; sleep 0.02; kill -{signal} $!
             done
             mkdir ~/last; kill -KILL $all; true"
        );
        for lanes in LANES {
            let launch = world.guarded(&["--lanes", lanes]);
            let run = launch.env("FLOOD", &compile("flood", Build::Dynamic)).sh(&script);
            assert!(run.targets().contains(&world.path("~/last")), "{run}");
        }
        before.assert_unchanged();
    });
}

table! { carries_on_after;
    a_process_that_dies_in_mid_call_harms_no_other: "KILL",
    a_process_that_stops_in_mid_call_holds_up_no_other: "STOP",
}

fn serves_others_beside(client: &str) {
    let world = World::new();
    let live = world.path("~/.acme");
    let command = ["python3", &fixture("python/bad_client.py"), client, "mkdir", &live];
    for lanes in ["shim", "both"] {
        world.guarded(&["--lanes", lanes]).assert_refuses(&live, &command);
    }
    world.unguarded().assert_makes(&live, &["mkdir", &live]);
}

table! { serves_others_beside;
    garbage_on_the_socket_drops_that_client_only: "garbage",
    an_oversized_frame_drops_that_client_only: "oversized",
    an_unfinished_frame_holds_up_no_other_client: "unfinished",
    a_silent_client_holds_up_no_other: "silent",
}

#[test]
fn a_closed_standard_error_loses_neither_the_status_nor_the_report() {
    let world = World::new();
    for redirection in ["2>&-", "2> /dev/full", "<&- >&- 2>&-"] {
        let wrapper = format!(r#"exec "$@" {redirection}"#);
        let launch = world.guarded(&[]).under(&["sh", "-c", &wrapper, "sh"]);
        launch.assert_stops("~/.acme", &["sh", "-c", "mkdir ~/.acme; true"]).assert_status(LEAKED);
    }
}
