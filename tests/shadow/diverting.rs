//! What both ways of making the copy have in common.

use serde_json::json;

use super::{AS_ADA, METHODS, changes, give_to_ada, shadowed};
use crate::support::{
    Build, LANES, LEAKED, OWN_ERROR, STAND_IN_RAN, World, compile, with_other_machine, with_two_users,
};

#[test]
fn a_write_succeeds_on_the_copy_and_fails_its_own_test() {
    let world = World::new();
    world.copy_project("shadow");
    world.write("~/.acme/notes", "old\n");
    world.write("~/.acme/draft", "draft\n");
    let before = world.snapshot();
    for method in METHODS {
        let run = shadowed(&world, method).run(&["pytest", "-q"]);
        run.assert_stdout_has("2 failed, 1 passed").assert_stderr_has("nothing live was changed");
        let (adds, removes) = ("test_notes.py::test_adds_a_note", "test_notes.py::test_removes_the_draft");
        assert!(
            run.blamed(&world)
                .ends_with(&[(".acme/draft".into(), removes.into()), (".acme/notes".into(), adds.into())])
        );
        assert!(!run.report_text().contains("/shadow/home"), "the report shows the throwaway home{run}");
        assert_eq!(world.read("read-back"), "old\nnew\n");
        assert_eq!(changes(&run), ["deleted ~/.acme/draft", "modified ~/.acme/notes"]);
        let (report, diff) = (run.json(), "@@ -1 +1,2 @@\n old\n+new\n");
        assert_eq!((&report["shadow"], &report["changes"][1]["tests"]), (&json!(method), &json!([adds])));
        assert_eq!(
            (&report["changes"][1]["diff"], &report["changes"][1]["path"]),
            (&json!(diff), &json!(world.path("~/.acme/notes")))
        );
        run.assert_stderr_has(&format!(
            "would change: {adds}\n  modified ~/.acme/notes\n    @@ -1 +1,2 @@\n     old\n    +new\n"
        ));
        before.assert_unchanged();
    }
    world.unguarded().run(&["pytest", "-q"]).assert_status(0);
    before.assert_changed();
}

#[test]
fn each_lane_diverts_and_a_clean_run_stays_clean() {
    let world = World::new();
    let before = world.snapshot();
    for (method, lanes) in METHODS.into_iter().flat_map(|method| LANES.map(|lanes| (method, lanes))) {
        let launch = shadowed(&world, method).options(&["--lanes", lanes]);
        launch.sh("echo x > ~/.new && cat ~/.new").assert_status(LEAKED).assert_stdout("x");
        assert!(changes(launch.sh("echo x > own; git status --short").assert_clean()).is_empty());
    }
    before.assert_unchanged();
}

#[test]
fn programs_and_places_with_no_copy_are_refused_as_ever() {
    let world = World::new();
    let kubectl = world.stand_in("$WORLD/home/bin/kubectl");
    for method in METHODS {
        let run = shadowed(&world, method).sh(&format!("{kubectl}; true"));
        run.assert_blocked("exec", &kubectl);
        assert!(!run.stdout.contains(STAND_IN_RAN));

        // The name is that of a file on the copy, but this descriptor leads to the real folder.
        let opened_outside = ["sh", "-c", r#"exec "$@" 7< ~"#, "sh"];
        let run = shadowed(&world, method).under(&opened_outside).sh("echo x > /dev/fd/7/.new; true");
        run.assert_stderr_has("can't be diverted").assert_blocked("write", &world.path("~/.new"));
        assert!(!world.exists("~/.new"));
    }
}

#[test]
fn a_rename_is_refused_if_only_one_of_its_live_ends_has_a_copy() {
    let world = World::new();
    world.write(".env.local", "KEY=1\n");
    let calls = compile("calls", Build::Dynamic);
    for method in METHODS {
        let run = shadowed(&world, method).sh(&format!("{calls} rename .env.local ~/.taken"));
        run.assert_stdout("EACCES").assert_blocked("write", &world.path(".env.local"));
    }
    world.prepare(&format!("{calls} rename .env.local ~/.taken; test ! -e .env.local"));
}

#[test]
fn other_machines_are_live_unless_that_is_turned_off() {
    with_other_machine(|world, machine| {
        let send = ["python3", "send.py", "192.0.2.2:80"];
        shadowed(world, "auto").run(&send).assert_blocked("connect", "192.0.2.2:80");
        assert!(machine.take_visits().is_empty());
        shadowed(world, "auto").options(&["--offline=false"]).run(&send).assert_clean();
        assert_eq!(machine.take_visits().len(), 1);
    });
}

#[test]
fn an_xdg_directory_has_a_copy_wherever_it_is_and_an_unset_one_stays_unset() {
    let world = World::new();
    world.write("$WORLD/settings/acme", "old\n");
    for method in METHODS {
        let launch = shadowed(&world, method).env("XDG_CONFIG_HOME", &world.path("$WORLD/settings"));
        let run =
            launch.sh(r#"echo new >> "$XDG_CONFIG_HOME/acme"; cat "$XDG_CONFIG_HOME/acme"; echo "[$XDG_DATA_HOME]""#);
        run.assert_stdout("old\nnew\n[]").assert_leak("write", &world.path("$WORLD/settings/acme"));
        assert_eq!(changes(&run), ["modified ~/.config/acme"]);
    }
    assert_eq!(world.read("$WORLD/settings/acme"), "old\n");
}

#[test]
fn git_keeps_its_settings_and_changes_only_their_copy() {
    let world = World::new();
    world.write("~/.gitconfig", "[alias]\n\told = log\n");
    let before = world.snapshot();
    for method in METHODS {
        let run = shadowed(&world, method).sh("git config --global alias.new show; git config --global --list");
        assert_eq!(changes(run.assert_stdout("alias.old=log\nalias.new=show")), ["modified ~/.gitconfig"]);
    }
    before.assert_unchanged();
}

#[test]
fn an_ordinary_user_gets_the_overlay_or_else_a_throwaway_home() {
    with_two_users(|| {
        let world = World::new();
        let confine = world.install(&compile("confine", Build::Dynamic), "$WORLD/confine");
        let testfence = give_to_ada(&world);
        let before = world.snapshot();
        let allowed = shadowed(&world, "auto").binary(&testfence).under(&AS_ADA);
        let denied = allowed.clone().under(&[&confine, "no-namespaces"]);
        for (launch, method) in [(&allowed, "overlay"), (&denied, "home")] {
            let run = launch.sh("echo x > ~/.new && cat ~/.new && id -u");
            assert_eq!(run.assert_status(LEAKED).assert_stdout("x\n4242").json()["shadow"], method);
        }
        denied.sh("false").assert_stderr_has("the tests saw a throwaway home");
        let run = denied.clone().options(&["--shadow", "overlay"]).sh("touch ran");
        run.assert_status(OWN_ERROR).assert_stderr_has("namespaces are denied here");
        assert!(!world.exists("ran"));

        allowed.without_guard().run(&[&testfence, "doctor"]).assert_stdout_has("works, by an overlay");
        let doctor = denied.without_guard().run(&[&testfence, "doctor"]);
        doctor.assert_stdout_has("works, by a throwaway home").assert_stdout_has("sysctl");
        before.assert_unchanged();
    });
}

#[test]
fn start_says_that_it_blocks_instead() {
    let world = World::with_testfence_on_path();
    world.write("testfence.toml", "mode = 'shadow'");
    let run = world.unguarded().sh(r#"eval "$(testfence start)"; mkdir ~/.new; testfence stop"#);
    run.assert_status(LEAKED).assert_stderr_has("`start` blocks live writes").assert_stderr_has("(blocked)");
    assert!(!world.exists("~/.new"));
    world.testfence(&["start", "--shadow", "overlay"]).assert_status(OWN_ERROR).assert_stderr_has("wrapped command");
}
