//! The kernel lane can't judge the calls of a process that the controller may not read, so the shim must.

use crate::support::{AS_NOBODY, Build, Launch, Outcome, STAND_IN_RAN, World, compile, fixture, table, with_two_users};

/// A world with `calls` in its project, a live program, an allowed one and a live file.
fn furnished() -> World {
    let world = World::new();
    world.install(&compile("calls", Build::Dynamic), "calls");
    world.stand_in("~/bin/kubectl");
    world.stand_in("~/bin/harmless");
    world.write("~/.acme", "precious");
    world
}

fn not_dumpable(launch: &Launch, call: &str, path: &str) -> Outcome {
    launch.run(&["./calls", "--not-dumpable", call, path])
}

fn is_judged((call, kind): (&str, &str)) {
    with_two_users(|| {
        let world = furnished();
        let (live, allowed) = if kind == "exec" { ("~/bin/kubectl", "~/bin/harmless") } else { ("~/.acme", "file") };
        let (live, allowed) = (world.path(live), world.path(allowed));
        let got_through = |run: &Outcome| run.stdout.contains(STAND_IN_RAN) || world.read("~/.acme") != "precious";

        let launch = world.guarded_as_nobody(&[]);
        let run = not_dumpable(&launch, call, &live);
        assert!(!got_through(&run), "{run}");
        run.assert_stdout("EACCES").assert_blocked(kind, &live);
        not_dumpable(&launch, call, &allowed).assert_clean().assert_stdout_has("ok\n");

        let control = not_dumpable(&world.unguarded().under(&AS_NOBODY), call, &live);
        assert!(got_through(&control), "unguarded, this is no leak{control}");

        // Root can read the process all the same, and so its kernel lane sees the call too.
        for launch in [launch, world.guarded(&[])] {
            let run = not_dumpable(&launch.options(&["--mode", "audit"]), call, &live);
            assert_eq!(run.assert_stdout_has("ok\n").only_leak().count, 1, "one call counts once{run}");
        }
    });
}

table! { is_judged;
    posix_spawn_of_a_live_program: ("posix_spawn", "exec"),
    posix_spawnp_of_a_live_program: ("posix_spawnp", "exec"),
    a_shell_command_in_a_cleared_environment: ("system_without_environment", "exec"),
    a_file_that_posix_spawn_opens: ("posix_spawn_addopen", "write"),
    a_file_that_libc_opens: ("freopen", "write"),
}

/// Root is in this position in a container, where it has no `CAP_SYS_PTRACE`.
#[test]
fn a_dumpable_process_of_another_user_is_judged() {
    with_two_users(|| {
        let world = furnished();
        world.give_to_nobody();
        let live = world.path("~/bin/kubectl");
        let launch = world.guarded(&[]).under(&["setpriv", "--bounding-set=-sys_ptrace"]);
        // A child with a cleared environment is just as unreadable, so it has to get the shim back.
        for call in ["posix_spawn", "system_without_environment"] {
            let command = [&AS_NOBODY[..], &["./calls", call, &live]].concat();
            launch.run(&command).assert_stdout("EACCES").assert_blocked("exec", &live);
            world.unguarded().run(&command).assert_stdout_has(STAND_IN_RAN);
        }
    });
}

#[test]
fn a_signal_counts_once_though_the_kernel_lane_can_judge_it_without_reading() {
    with_two_users(|| {
        let world = furnished();
        let launch = world.guarded_as_nobody(&["--mode", "audit"]);
        let outsider = world.unguarded().under(&AS_NOBODY).spawn(&["sh", "-c", "echo $$ > outsider; exec sleep 60"]);
        let run = not_dumpable(&launch, "sigqueue", &world.wait_for("outsider"));
        assert_eq!(run.assert_stdout("ok").only_leak().count, 1, "{run}");
        outsider.wait().assert_status(128 + libc::SIGTERM);
    });
}

#[test]
fn an_adapters_messages_arrive() {
    with_two_users(|| {
        let world = World::new();
        let harness = world.install(&fixture("runners/harness.bash"), "harness");
        // A program that may be run but not read is not dumpable.
        let shell = world.install("/bin/bash", "bash");
        let launch = world.guarded_as_nobody(&[]);
        world.prepare("chmod 111 bash");
        launch.run(&[&shell, &harness]).assert_blamed(&world, &[("between", "nobody"), ("second", "second/half")]);
    });
}
