//! `[[test]]`: exceptions for named tests.

use crate::support::{LANES, LEAKED, OWN_ERROR, STAND_IN_RAN, Server, World, table, with_other_machine};

const POLICY: &str = r#"
write.live = "~/.acme"

[[test]]
match = ["*::test_smoke[*]", "*::test_smoke_takes_too_much"]
reason = "checks the real login"
allow = "~/.acme"

[[test]]
match = "test_login.py::test_needs_nothing"
reason = "used to"
allow = "~/.old"

[[test]]
match = "test_absent.py::*"
reason = "is not run here"
allow = "~/.old"
"#;

/// An exception for the test that `TESTFENCE_TEST` calls `smoke`.
fn except(world: &World, entry: &str) {
    world.write("testfence.toml", format!("[[test]]\nmatch = 'smoke'\nreason = 'needs it'\n{entry}"));
}

#[test]
fn only_the_named_test_may_touch_the_real_folder() {
    let world = World::new();
    world.copy_project("exceptions");
    world.write("testfence.toml", POLICY);
    world.write("~/.other/file", "precious");
    for options in [["--lanes", "shim"], ["--lanes", "kernel"], ["--mode", "shadow"]] {
        world.write("~/.acme/session", "old");
        let run = world.guarded(&options).run(&["pytest", "-q"]);
        run.assert_stdout_has("3 failed, 2 passed");
        let blamed = run.blamed(&world);
        assert!(blamed.contains(&(".other/file".into(), "test_login.py::test_smoke_takes_too_much".into())), "{run}");
        assert!(blamed.contains(&(".acme/session".into(), "test_login.py::test_cleans_up".into())), "{run}");
        assert!(world.exists("~/.acme/session") && world.exists("~/.other/file") && !world.exists("~/.acme/claimed"));
        // Under shadow mode, the rename's live end has a copy, so the file really arrives.
        assert_eq!(world.read("~/.acme/session"), if options[1] == "shadow" { "precious" } else { "ada" });
        let warnings = run.json()["warnings"].to_string();
        assert!(warnings.contains("test_needs_nothing") && warnings.matches("[[test]]").count() == 1, "{run}");
    }
    world.unguarded().run(&["pytest", "-q"]).assert_status(0);
    assert!(!world.exists("~/.acme"));
}

#[test]
fn an_id_may_be_spelled_from_the_projects_root() {
    let world = World::new();
    world.write("api/pytest.ini", "");
    world.write("api/test_a.py", "import os\ndef test_a():\n    os.mkdir(os.path.expanduser('~/.acme'))\n");
    for (id, status) in [("web/test_a.py::test_a", 1), ("api/test_a.py::test_a", 0)] {
        world.write("testfence.toml", format!("[[test]]\nmatch = '{id}'\nreason = 'needs it'\nallow = '~/.acme'"));
        world.guarded(&[]).run(&["pytest", "-q", "api"]).assert_status(status);
        assert_eq!(world.exists("~/.acme"), status == 0);
    }
}

#[test]
fn reads_programs_and_connections_have_exceptions_too() {
    let (world, server) = (World::new(), Server::tcp("127.0.0.1:0"));
    world.write("~/.aws/config", "region");
    let kubectl = world.stand_in("~/bin/kubectl");
    except(&world, &format!("allow-read = '~/.aws'\nallow-exec = 'kubectl get'\nallow-connect = {}", server.port()));
    let script = format!("cat ~/.aws/config; {kubectl} get pods; echo > /dev/tcp/127.0.0.1/{}", server.port());
    let launch = |lanes, test| world.guarded(&["--strict", "--lanes", lanes]).env("TESTFENCE_TEST", test);
    for test in ["other", ""] {
        assert_eq!(launch("both", test).run(&["bash", "-c", &script]).report().leaks.len(), 3);
    }
    assert!(!server.was_reached());
    for lanes in LANES {
        launch(lanes, "smoke")
            .run(&["bash", "-c", &script])
            .assert_clean()
            .assert_stdout(&format!("region{STAND_IN_RAN}"));
        launch(lanes, "smoke").sh(&format!("{kubectl} delete pods")).assert_blocked("exec", &kubectl);
    }
    assert!(server.was_reached());
}

#[test]
fn a_host_can_be_looked_up_and_reached_by_one_test_of_an_offline_run() {
    with_other_machine(|world, machine| {
        except(world, "allow-connect = 'api.example.com:443'");
        let send =
            |test| world.guarded(&["--offline"]).env("TESTFENCE_TEST", test).sh("python3 send.py api.example.com:443");
        send("other").assert_status(LEAKED);
        assert!(machine.take_visits().is_empty());
        send("smoke").assert_clean();
        assert_eq!(machine.take_visits(), ["443 to api.example.com"]);
    });
}

#[test]
fn an_exception_lifts_the_warning_of_set_2_and_never_opens_the_guards_own_files() {
    let world = World::new();
    world.write(".env.local", "");
    except(&world, "allow = ['.env.local', '/var/tmp']");
    let launch = |test| world.guarded(&[]).env("CI", "1").env("TESTFENCE_TEST", test);
    launch("other").sh("echo > .env.local").assert_stderr_has("under --defaults 2");
    assert!(launch("smoke").sh("echo > .env.local").assert_clean().json().get("warned").is_none());
    launch("smoke").sh(r#"touch "$TESTFENCE_RUNS/file""#).assert_stderr_has("keep this run guarded");
}

#[test]
fn explain_and_policy_know_the_exceptions() {
    let world = World::new();
    world.write("testfence.toml", POLICY);
    let explain = |test| world.testfence(&["explain", "--test", test, "~/.acme/session"]);
    explain("a.py::test_smoke[ada]").assert_status(0).assert_stdout_has("reason   checks the real login");
    explain("a.py::test_other").assert_status(LEAKED).assert_stdout_has("no [[test]] matches a.py::test_other");
    world.write("testfence.toml", &world.testfence(&["policy"]).assert_status(0).stdout);
    explain("a.py::test_smoke[ada]").assert_status(0);
}

fn is_refused((policy, cause): (&str, &str)) {
    let world = World::new();
    world.write("testfence.toml", policy);
    world
        .guarded(&[])
        .sh("touch ran")
        .assert_status(OWN_ERROR)
        .assert_stderr_has("testfence.toml:")
        .assert_stderr_has(cause);
    assert!(!world.exists("ran"));
}

table! { is_refused;
    one_with_no_reason: ("[[test]]\nmatch = 'a'\nallow = 'b'\nreason = ' '", "has no reason"),
    one_with_no_test: ("[[test]]\nreason = 'a'\nallow = 'b'", "names no test"),
    one_that_allows_nothing: ("[[test]]\nmatch = 'a'\nreason = 'b'", "allows nothing"),
    one_in_single_brackets: ("[test]\nmatch = 'a'", "double brackets: [[test]]"),
    one_with_a_misspelled_key: ("[[test]]\nallow_exec = 'a'", "did you mean `allow-exec`?"),
    one_with_a_wrong_address: ("[[test]]\nmatch = 'a'\nreason = 'b'\nallow-connect = 70000", "is not a port"),
}
