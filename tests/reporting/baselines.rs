//! `--baseline` and `--update-baseline`

use super::{CHECK, UPDATE, leak, leak_awkwardly, with_suite};
use crate::support::{Build, Bystander, LEAKED, OWN_ERROR, Outcome, Server, World, compile};

fn pytest(world: &World, options: &[&str], leaks: &str, selection: &str) -> Outcome {
    world.guarded(options).env("LEAKS", leaks).run(&["pytest", "-q", "-k", selection])
}

fn targets(world: &World) -> Vec<String> {
    let file: toml::Table = world.read("known.toml").parse().unwrap();
    let entries = file.get("leak").and_then(|entries| entries.as_array()).into_iter().flatten();
    entries.map(|entry| entry["target"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_known_leak_is_blocked_and_listed_and_only_a_new_one_fails_its_test() {
    let world = with_suite();
    let before = world.snapshot();
    pytest(&world, UPDATE, "draft", "").assert_status(0).assert_stderr_has("wrote known.toml: 1 added, 0 removed");
    assert_eq!(targets(&world), ["~/tmp*.json"]);

    let run = pytest(&world, CHECK, "draft", "");
    run.assert_status(0).assert_stdout_has("3 passed").assert_stderr_has("no new leaks, 1 known");
    run.assert_stderr_has("known: tests/test_acme.py::test_draft: write ~/tmp");
    assert!(run.only_leak().blocked);

    let run = pytest(&world, CHECK, "draft token", "");
    run.assert_status(1).assert_stdout_has("1 failed, 2 passed").assert_stderr_has("1 new leak in 1 test, 1 known");
    run.assert_stdout_has("FAILED tests/test_acme.py::test_token");
    before.assert_unchanged();

    world.unguarded().env("LEAKS", "token").run(&["pytest", "-q"]).assert_status(0);
    assert!(world.exists("~/.acme-token"));
}

#[test]
fn an_entry_is_stale_only_once_its_test_has_run_without_the_leak() {
    let world = with_suite();
    pytest(&world, UPDATE, "draft token", "").assert_status(0);
    pytest(&world, CHECK, "", "innocent").assert_status(0);
    let skipped = world.guarded(CHECK).env("SKIP", "1").run(&["pytest", "-q", "-k", "token"]);
    skipped.assert_status(0).assert_stdout_has("1 skipped");

    let run = pytest(&world, CHECK, "", "token");
    run.assert_status(LEAKED).assert_stderr_has("stale: tests/test_acme.py::test_token");
    run.assert_stderr_has("1 stale baseline entry").assert_stderr_has("--update-baseline");

    pytest(&world, UPDATE, "", "token").assert_status(0).assert_stderr_has("0 added, 1 removed");
    assert_eq!(targets(&world), ["~/tmp*.json"]);
}

#[test]
fn an_entry_with_no_test_is_stale_if_a_whole_run_did_not_match_it() {
    let world = World::new();
    world.guarded(UPDATE).sh(&leak("", ".acme")).assert_status(0);
    world.guarded(CHECK).sh(&leak("", ".acme")).assert_status(0);
    world.guarded(CHECK).run(&["true"]).assert_status(LEAKED).assert_stderr_has("stale: (no named test)");
    world.guarded(CHECK).options(&["--mode", "audit"]).run(&["true"]).assert_status(0).assert_stderr_has("stale:");

    world.guarded(UPDATE).run(&["./no-such-command"]).assert_status(127);
    world.guarded(UPDATE).sh("kill -TERM $$").assert_status(143);
    assert_eq!(targets(&world), ["~/.acme"]);
}

#[test]
fn an_entry_excuses_no_other_test_and_no_other_target() {
    let world = World::new();
    world.guarded(UPDATE).sh(&leak("old", ".acme")).assert_status(0);
    for (test, name) in [("new", ".acme"), ("", ".acme"), ("old", ".acme2"), ("new", ".acme/below")] {
        world.guarded(CHECK).sh(&leak(test, name)).assert_status(LEAKED).assert_stderr_has("1 leak");
    }
}

#[test]
fn under_tripwire_a_known_write_goes_through_and_passes() {
    let world = World::new();
    world.guarded(UPDATE).sh(&leak("old", ".acme")).assert_status(0);
    assert!(!world.exists("~/.acme"));
    world.guarded(CHECK).options(&["--mode", "tripwire"]).sh(&leak("old", ".acme")).assert_status(0);
    assert!(world.exists("~/.acme"));
}

#[test]
fn an_odd_name_in_the_home_does_not_excuse_its_other_files() {
    let world = World::new();
    let script = "touch ~/.zprofile ~/.screenrc ~/.acmercAb3dEf ~/settingsXy7ZqW; true";
    let update = world.guarded(UPDATE).sh(script);
    assert_eq!(targets(&world), ["~/.acmerc*", "~/.screenrc", "~/.zprofile", "~/settings*"]);
    assert!(!update.assert_status(0).stderr.contains("warning"), "{update}");

    world.guarded(CHECK).sh(&script.replace("Ab3dEf", "q9LmXo")).assert_status(0);
    let run = world.guarded(CHECK).sh(&format!("touch ~/.netrc; {script}"));
    run.assert_status(LEAKED).assert_stderr_has("write    ~/.netrc");
}

#[test]
fn an_update_warns_of_a_wildcard_that_covers_a_shared_folder() {
    let world = World::new();
    let update = world.guarded(UPDATE).sh("touch ~/.k3j_x9ab ~/.acme-k3j_x9ab; true");
    update.assert_status(0).assert_stderr_has("the baseline's new target ~/.*, for a name that looks random");
    assert_eq!(targets(&world), ["~/.*", "~/.acme-*"]);
    assert_eq!(update.stderr.matches("new target").count(), 1, "{update}");
}

#[test]
fn a_baseline_holds_on_a_machine_where_everything_is_elsewhere() {
    let script = r#"mkdir golden/new ../beside "$XDG_CONFIG_HOME/acme"; touch "$KUBECONFIG"; mktemp -p ~; ~/bin/kubectl
        kill -USR1 $OUTSIDER; "$CALLS" connect ../../../tmp/db.sock"#;
    let run_in = |world: &World, options: &[&str], config: &str, cluster: &str| {
        let (outsider, _server) = (Bystander::start(), Server::unix(&world.path("$TMPDIR/db.sock")));
        world.stand_in("~/bin/kubectl");
        let launch = world.guarded(options).options(&["--live", "golden"]).env("OUTSIDER", &outsider.pid());
        let launch = launch.env("CALLS", &compile("calls", Build::Dynamic));
        let run = launch.env("XDG_CONFIG_HOME", &world.path(config)).env("KUBECONFIG", &world.path(cluster)).sh(script);
        run.assert_status(0).assert_stderr_has("no new leaks, 8 known");
    };
    let (laptop, server) = (World::new(), World::new());
    run_in(&laptop, UPDATE, "~/.config", "$WORLD/cluster");
    let expected =
        ["$KUBECONFIG", "../beside", "golden/new", "~/.config/acme", "~/tmp.*", "kubectl", "$TMPDIR/db.sock", "*"];
    assert_eq!(targets(&laptop), expected);

    server.write("known.toml", laptop.read("known.toml"));
    run_in(&server, CHECK, "$WORLD/settings", "$WORLD/other");
}

#[test]
fn an_update_is_sorted_and_keeps_notes_and_patterns_that_still_match() {
    let world = World::new();
    let written =
        "\u{feff}version = 1\r\n[[leak]]\r\nkind = 'write'\r\ntarget = '~/.a*/'\r\ntest = 'b'\r\nnote = 'Soon'\r\n";
    world.write("known.toml", written);
    let script = [leak("c", ".x"), leak("b", ".acme"), leak("a", ".z"), leak("a", ".y")].join("; ");
    world.guarded(UPDATE).sh(&script).assert_status(0);
    assert_eq!(targets(&world), ["~/.y", "~/.z", "~/.a*", "~/.x"]);
    let first = world.read("known.toml");
    assert!(first.contains("\nversion = 1\n") && first.contains("note = \"Soon\""), "{first}");

    world.guarded(UPDATE).sh(&script).assert_status(0);
    assert_eq!(world.read("known.toml"), first);
}

#[test]
fn any_name_comes_back_from_the_file_as_it_went_in() {
    let world = World::new();
    leak_awkwardly(world.guarded(UPDATE)).assert_status(0);
    leak_awkwardly(world.guarded(CHECK)).assert_status(0).assert_stderr_has("1 known");
}

#[test]
fn a_bad_baseline_stops_the_run_before_it_starts_and_is_never_overwritten() {
    let world = World::new();
    let refused = |options, message| {
        world.guarded(options).run(&["touch", "ran"]).assert_status(OWN_ERROR).assert_stderr_has(message);
        assert!(!world.exists("ran"));
    };
    refused(CHECK, "add --update-baseline");
    refused(&["--update-baseline"], "needs --baseline FILE");
    refused(&["--baseline", "no/such/known.toml", "--update-baseline"], "can't write the baseline");
    refused(&["--baseline", "known.toml", "--junit", "known.toml"], "give each its own file");
    let files = [
        ("version = 2\n[[finding]]\n", "a newer testfence"),
        ("mode = 'block'\n", "is no baseline"),
        ("version = 1\n<<<<<<< HEAD\n", "known.toml:2"),
        ("version = 1\n[[leak]]\nkind = 'wirte'\ntarget = 'a'\n", "did you mean `write`"),
        ("version = 1\n[[leak]]\nkind = 'write'\ntarget = 'a'\ntests = 'b'\n", "did you mean `test`"),
        ("version = 1\n[[leak]]\nkind = 'write'\n", "`target`"),
    ];
    for (text, message) in files {
        world.write("known.toml", text);
        refused(UPDATE, message);
        assert_eq!(world.read("known.toml"), text);
    }
}

#[test]
fn an_entry_of_one_tier_is_neither_stale_nor_an_excuse_in_another() {
    let world = with_suite();
    let run = |options, beta: &str| {
        let tiers = format!("[tier.beta]\nenv = {{ LEAKS = '{beta}' }}\n[tier.release]\nenv = {{ LEAKS = 'token' }}\n");
        world.write("testfence.toml", tiers);
        world.guarded(options).options(&["--all-tiers"]).run(&["pytest", "-q"])
    };
    run(UPDATE, "none").assert_status(0).assert_stderr_has("1 added");
    run(CHECK, "none").assert_status(0);
    run(CHECK, "token").assert_status(1).assert_stdout_has("1 failed").assert_stderr_has("tier release: passed");
}

#[test]
fn an_entry_with_no_test_holds_for_shared_set_up_but_for_no_test() {
    let world = World::new();
    let leak = "import contextlib, os\ndef leak():\n    with contextlib.suppress(OSError): os.mkdir(os.path.expanduser('~/.acme'))\n";
    world.write("conftest.py", format!("{leak}leak()\n"));
    world.write("test_a.py", format!("{leak}def test_clean(): pass\ndef test_leaks(): leak()\n"));
    world.write("known.toml", "version = 1\n[[leak]]\nkind = 'write'\ntarget = '~/.acme'\n");
    let launch = world.guarded(&["--baseline", "known.toml"]);
    let run = launch.run(&["pytest", "-k", "clean"]);
    assert_eq!(run.assert_status(0).json()["leaks"][0]["test"], "conftest.py");
    launch.run(&["pytest"]).assert_stdout_has("1 failed, 1 passed");
    assert!(!world.exists("~/.acme"));
    world.unguarded().assert_makes("~/.acme", &["pytest", "-k", "clean"]);
}
