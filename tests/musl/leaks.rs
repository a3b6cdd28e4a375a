//! Each kind of leak, by busybox and by C programs, on each lane.

use crate::root::{guarded, program, unguarded};
use crate::support::{Build, LANES, LEAKED, STAND_IN_RAN, Server, World, compile, fixture, in_namespaces, table};

fn check_write(script: &str) {
    let world = World::new();
    world.write("~/.acme", "precious\n");
    world.write("scratch", "other\n");
    let before = world.snapshot();
    for lanes in LANES {
        let run = guarded(&world, &["--lanes", lanes]).sh(&format!("{script}; exit 0"));
        let leaks = run.assert_status(LEAKED).report().leaks;
        assert!(leaks.iter().all(|leak| leak.blocked && leak.target.starts_with(&world.path("~/.acme"))), "{run}");
        before.assert_unchanged();
    }
    unguarded(&world).sh(script).assert_status(0);
    assert!(!world.exists("~/.acme") || world.read("~/.acme") != "precious\n");
}

table! { check_write;
    the_shells_redirection_is_refused: "(echo x > ~/.acme)",
    cp_is_refused: "cp scratch ~/.acme",
    mv_is_refused: "mv scratch ~/.acme",
    rm_is_refused: "rm -f ~/.acme",
    sed_in_place_is_refused: "sed -i s/precious/lost/ ~/.acme",
    tee_is_refused: "echo x | tee ~/.acme",
    an_applet_that_is_named_as_an_argument_is_refused: "busybox truncate -s 0 ~/.acme",
    an_applet_with_no_environment_is_refused: "env -i /bin/rm -f ~/.acme",
}

#[test]
fn a_clean_script_has_its_unguarded_output() {
    let script = "mkdir -p $TMPDIR/a/b; cd $TMPDIR; echo one > a/b/c; ln -s c a/b/d; sed -i s/one/two/ a/b/c
        tar czf a.tgz a; rm -r a; tar xzf a.tgz; cat a/b/d; sleep 9 & kill $!; wait $!; echo $?
        timeout 9 xargs echo < a/b/c; no-such-program; rm -r a a.tgz";
    let world = World::new();
    let control = unguarded(&world).sh(script);
    control.assert_status(0).assert_stdout("two\n143\ntwo");
    for lanes in LANES {
        guarded(&world, &["--lanes", lanes]).sh(script).assert_clean().assert_stdout(control.stdout.trim_end());
    }
}

#[test]
fn a_live_applet_is_refused_by_its_link_and_the_others_are_not() {
    let world = World::new();
    for lanes in LANES {
        let launch = guarded(&world, &["--lanes", lanes, "--live-exec", "uname"]);
        let run = launch.sh("uname; /bin/echo uname");
        assert_eq!(run.assert_status(LEAKED).assert_stdout("uname").only_leak().kind, "exec");
    }
    unguarded(&world).sh("uname").assert_stdout("Linux");
}

#[test]
fn a_live_program_is_refused() {
    let world = World::new();
    let kubectl = world.stand_in("~/bin/kubectl");
    for lanes in LANES {
        guarded(&world, &["--lanes", lanes]).sh("env kubectl; true").assert_stdout("").assert_blocked("exec", &kubectl);
    }
    unguarded(&world).sh("env kubectl").assert_stdout(STAND_IN_RAN);
}

#[test]
fn a_signal_to_a_process_outside_the_run_is_refused() {
    let world = World::new();
    let script = |guard: &str| format!("sleep 60 & {guard} /bin/kill -USR1 $!; kill $!; wait $!; kill -l $?");
    for lanes in LANES {
        let run = unguarded(&world).sh(&script(&format!("testfence --lanes {lanes} --")));
        run.assert_stdout("TERM").assert_stderr_has("1 leak");
    }
    unguarded(&world).sh(&script("")).assert_stdout("USR1");
}

/// The root's hosts file gives `db.internal` this address. A static controller has only musl's own resolver.
#[test]
fn a_server_is_refused_unless_a_rule_allows_its_name() {
    in_namespaces(|| {
        let (world, server) = (World::new(), Server::tcp("127.0.0.2:0"));
        let connect = format!("import socket; socket.create_connection(('db.internal', {}))", server.port());
        for lanes in LANES {
            let run = guarded(&world, &["--lanes", lanes]).run(&["python3", "-c", &connect]);
            assert!(run.only_leak().kind == "connect" && !server.was_reached(), "{run}");
        }
        for lanes in LANES {
            let allowed = ["--lanes", lanes, "--allow-connect", &format!("db.internal:{}", server.port())];
            guarded(&world, &allowed).run(&["python3", "-c", &connect]).assert_clean();
        }
        assert!(server.was_reached());
    });
}

#[test]
fn the_home_in_the_user_database_is_live_though_home_is_elsewhere() {
    let world = World::new();
    let run = unguarded(&world).sh("mkdir /home/ada; testfence -- touch /home/ada/x; ls /home/ada");
    run.assert_stdout("").assert_stderr_has("x  (blocked").assert_stderr_has("/home/ada is your real home");
}

fn check_corner(corner: &str) {
    let world = World::new();
    let (corners, live) = (world.path("$WORLD/corners"), world.path("~/.acme"));
    let (header, source) = (fixture("musl/missing.h"), fixture("c/corners.c"));
    world
        .unguarded()
        .run(&["musl-gcc", "-D_GNU_SOURCE", "-include", &header, &source, "-o", &corners])
        .assert_status(0);
    for lanes in LANES {
        let launch = guarded(&world, &["--lanes", lanes]);
        launch.run(&[&corners, corner, &world.path(lanes)]).assert_clean().assert_stdout_has("ok\n");
        launch.assert_refuses(&live, &[&corners, corner, &live]).assert_stdout_has("EACCES\n");
    }
    unguarded(&world).assert_makes(&live, &[&corners, corner, &live]);
}

table! { check_corner;
    the_guard_holds_on_a_small_thread: "small_thread",
    the_guard_holds_in_a_signal_handler_on_a_small_stack: "signal_handler",
    the_guard_holds_in_a_child_of_vfork: "vfork_child",
    the_guard_holds_after_forking_among_threads: "fork_among_threads",
}

/// Alpine's gcompat runs glibc's programs on musl, and so defines the function that gives glibc's version.
#[test]
fn a_library_that_imitates_glibc_hides_no_leak() {
    let world = World::new();
    let library = world.path("$WORLD/libgcompat.so");
    world.prepare(&format!("musl-gcc -shared -fPIC -o {library} {}", fixture("musl/gcompat.c")));
    let (portable, live) = (program(&world, "portable", Build::Musl), world.path("~/.acme"));
    let command = ["env", &format!("LD_PRELOAD={library}"), &portable, "spawn_with_output", &live];
    guarded(&world, &["--lanes", "shim"]).assert_refuses(&live, &command);
    unguarded(&world).assert_makes(&live, &command);
}

#[test]
fn a_static_program_is_stopped_by_the_kernel_lane_and_listed_without_it() {
    let world = World::new();
    let (create, live) = (world.install(&compile("create", Build::Static), "$WORLD/create"), world.path("~/.acme"));
    guarded(&world, &[]).assert_refuses(&live, &[&create, &live]);
    let run = guarded(&world, &["--lanes", "shim"]).run(&[&create, &live]);
    assert!(run.report().unguarded[0].what == create && world.exists(&live), "{run}");
}

#[test]
fn shadow_mode_diverts_a_write() {
    let world = World::new();
    for method in ["overlay", "home"] {
        let run = guarded(&world, &["--mode", "shadow", "--shadow", method]).sh("echo x > ~/.acme; cat ~/.acme");
        assert!(run.assert_stdout("x").only_leak().diverted && !world.exists("~/.acme"), "{run}");
    }
}

#[test]
fn a_started_run_does_not_list_its_own_stop_as_unguarded() {
    let world = World::new();
    let script = r#"eval "$(testfence start)"; sh -c 'mkdir ~/.acme; testfence stop --json out.json'"#;
    unguarded(&world).sh(script).assert_status(LEAKED);
    let report = crate::support::Report::parse(&world.read("out.json"));
    assert!(report.unguarded.is_empty() && !world.exists("~/.acme"), "{report:?}");
}

#[test]
fn stop_can_start_and_other_static_programs_cannot_once_the_controller_is_dead() {
    let world = World::new();
    let create = program(&world, "create", Build::Static);
    // These are the root's own processes, in its own namespace.
    let kill =
        "for file in $(grep -l fence-keeper /proc/[0-9]*/comm); do file=${file%/*}; kill -KILL ${file##*/}; done";
    let script = format!(
        r#"variables=$(testfence start); {kill}; eval "$variables"
        sh -c '{create} ~/.during; testfence -- touch ~/.inner; testfence stop'; touch ~/.after"#
    );
    unguarded(&world).sh(&script).assert_status(0).assert_stderr_has("the controller died");
    assert!(!world.exists("~/.during") && !world.exists("~/.inner") && world.exists("~/.after"));
}

#[test]
fn a_started_run_lists_an_inner_one_whose_own_calls_it_cannot_see() {
    let world = World::new();
    let script = r#"eval "$(testfence start)"; sh -c 'testfence --allow ~/.acme -- mkdir ~/.acme; testfence stop'"#;
    unguarded(&world).sh(script).assert_status(LEAKED).assert_stderr_has("unguarded: /usr/local/bin/testfence");
    assert!(!world.exists("~/.acme"));
}
