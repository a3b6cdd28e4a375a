//! What each mode does to the call, and to the run.

use crate::support::{Build, Bystander, LANES, LEAKED, STAND_IN_RAN, Server, World, compile, table};

struct Mode {
    name: &'static str,
    /// What the call prints, then its process's exit status.
    output: &'static str,
    blocked: bool,
    status: i32,
}

fn check(mode: Mode) {
    let calls = compile("calls", Build::Dynamic);
    for lanes in LANES {
        let world = World::new();
        let launch = world.guarded(&["--lanes", lanes, "--mode", mode.name]);
        let run = launch.env("CALLS", &calls).sh("$CALLS open ~/.acme; echo $?");
        let leak = run.assert_status(mode.status).assert_stdout(mode.output).only_leak();
        assert_eq!((leak.blocked, leak.count), (mode.blocked, 1), "{run}");
        assert_eq!(world.exists("~/.acme"), !mode.blocked, "{run}");
    }
}

table! { check;
    block_fails_the_call_and_the_run: Mode { name: "block", output: "EACCES\n0", blocked: true, status: LEAKED },
    kill_ends_the_calling_process_only: Mode { name: "kill", output: "137", blocked: true, status: LEAKED },
    tripwire_lets_the_call_through_and_fails_the_run: Mode { name: "tripwire", output: "ok\n0", blocked: false, status: LEAKED },
    audit_only_reports: Mode { name: "audit", output: "ok\n0", blocked: false, status: 0 },
}

#[test]
fn tripwire_and_audit_let_every_kind_of_leak_through_with_its_own_result() {
    let calls = compile("calls", Build::Dynamic);
    for mode in ["tripwire", "audit"] {
        for lanes in LANES {
            let (world, bystander) = (World::new(), Bystander::start());
            let server = Server::tcp("127.0.0.1:0");
            world.stand_in("~/bin/kubectl");
            world.write("secret", "");
            let script = format!(
                "$CALLS unlink ~/missing; $CALLS execv ~/bin/kubectl; $CALLS read_open secret
                 $CALLS connect 127.0.0.1 {}; $CALLS kill {}",
                server.port(),
                bystander.pid()
            );
            let launch = world.guarded(&["--lanes", lanes, "--mode", mode, "--live-read", "secret"]);
            let run = launch.env("CALLS", &calls).sh(&script);

            run.assert_stdout(&format!("ENOENT\n{STAND_IN_RAN}\nok\nok\nok"));
            assert!(server.was_reached() && bystander.was_signalled(), "{run}");
            let leaks = run.report().leaks;
            assert_eq!(leaks.len(), 5, "{run}");
            assert!(leaks.iter().all(|leak| leak.count == 1 && !leak.blocked), "{run}");
        }
    }
}

#[test]
fn a_run_that_let_a_leak_through_does_not_claim_that_nothing_changed() {
    let run = World::new().guarded(&["--mode", "audit"]).sh("echo x > ~/.acme");
    run.assert_stderr_has("~/.acme");
    assert!(!run.stderr.contains("nothing live was changed"), "{run}");
}

#[test]
fn no_mode_lets_a_live_file_be_changed_unseen_through_a_hard_link() {
    let script = "ln ~/.acme second-name; echo changed > second-name; ln second-name third-name";
    for mode in ["block", "tripwire", "audit"] {
        for lanes in LANES {
            let world = World::new();
            world.write("~/.acme", "precious");
            world.guarded(&["--lanes", lanes, "--mode", mode]).sh(script).assert_clean();
            assert_eq!([world.read("~/.acme"), world.read("third-name")], ["precious", "changed\n"]);
        }
    }
    let world = World::new();
    world.write("~/.acme", "precious");
    world.prepare(script);
    assert_eq!(world.read("~/.acme"), "changed\n");
}
