//! Processes that outlive a run, or were there before it.

use crate::support::{
    Build, Gate, LANES, START_SCCACHE, World, compile, fixture, in_namespaces, tool, wait_for_end_of,
};

#[test]
fn a_daemon_outlives_the_run_keeps_working_and_stays_guarded() {
    in_namespaces(|| {
        for lanes in LANES {
            let world = World::new();
            let gate = Gate::new(&world);
            let daemon = "read _ < $TMPDIR/gate; mkdir ~/.acme; mkdir made && echo > done";
            let script = format!("echo $PPID > keeper; setsid sh -c '{daemon}' > /dev/null 2>&1 &");

            // Through a pipe, which would stay open if whatever serves the daemon held on to it.
            let piped = ["sh", "-c", r#""$@" 2>&1 | cat"#, "sh"];
            world.guarded(&["--lanes", lanes]).under(&piped).sh(&script).assert_clean();

            gate.open();
            world.wait_for("done");
            assert!(!world.exists("~/.acme"), "on {lanes}");
            wait_for_end_of(&world.wait_for("keeper"));
        }
    });
}

#[test]
fn an_orphans_leak_is_the_runs() {
    let world = World::new();
    for lanes in LANES {
        let script = "(setsid sh -c 'sleep 0.05; mkdir ~/.acme' &) | cat";
        world.guarded(&["--lanes", lanes]).assert_stops("~/.acme", &["sh", "-c", script]);
    }
}

fn project_for_sccache() -> World {
    tool("sccache");
    let world = World::new();
    world.copy_project("toolchains/c");
    world
}

#[test]
fn a_build_daemon_does_not_carry_the_runs_policy_into_later_work() {
    in_namespaces(|| {
        for lanes in LANES {
            let world = project_for_sccache();
            world.guarded(&["--lanes", lanes]).sh(&format!("{START_SCCACHE}; sccache gcc -c works.c")).assert_clean();
            world.prepare("mkdir ~/later && cp works.c ~/later && cd ~/later && sccache gcc -c works.c");
            assert!(world.exists("~/later/works.o"));
            world.prepare("sccache --stop-server && while ss -ltn | grep -q :4226; do sleep 0.01; done");
        }
    });
}

#[test]
fn a_build_daemon_from_before_the_run_may_be_used() {
    in_namespaces(|| {
        let world = project_for_sccache();
        world.prepare(START_SCCACHE);
        world.guarded(&[]).sh("sccache gcc -c works.c").assert_clean();
        assert!(world.exists("works.o"));
    });
}

#[test]
fn a_daemon_from_before_the_run_that_runs_tests_is_reported_as_unguarded() {
    in_namespaces(|| {
        let world = World::new();
        // What can be seen of Gradle's daemon: a `java` with this main class, listening on loopback.
        let main_class = "org.gradle.launcher.daemon.bootstrap.GradleDaemon";
        let java = world.install(&tool("python3"), "$TMPDIR/java");
        let _daemon = world.unguarded().spawn(&[&java, &fixture("python/listen.py"), "7777", main_class]);
        world.wait_for("listening");

        let connect = [&compile("calls", Build::Dynamic), "connect", "127.0.0.1", "7777"];
        let run = world.guarded(&[]).run(&connect);
        assert_eq!(run.assert_clean().assert_stdout("ok").report().unguarded.len(), 1, "{run}");
    });
}
