//! `--isolate`

use std::collections::BTreeSet;

use crate::support::{OWN_ERROR, World};

#[test]
fn a_write_to_the_home_lands_in_a_throwaway_one() {
    let world = World::new();
    let script =
        r#"for place in ~ "${XDG_CONFIG_HOME:-$HOME}" "${XDG_DATA_HOME:-$HOME}"; do echo x > "$place/acme"; done"#;
    let before = world.snapshot();
    world.guarded(&["--isolate"]).sh(script).assert_clean();
    before.assert_unchanged();
    world.unguarded().sh(script).assert_status(0);
    before.assert_changed();
}

#[test]
fn the_command_s_places_are_all_in_the_workspace() {
    let world = World::new();
    let launch = world.guarded(&["--isolate"]).env("KUBECONFIG", &world.path("~/.kube/config"));
    let run = launch.sh(r#"printf '%s\n' "$TESTFENCE_WORKSPACE" ~ "$TMPDIR" "$XDG_CACHE_HOME" "$XDG_RUNTIME_DIR" "$KUBECONFIG"; grep server: "$KUBECONFIG""#);
    let lines: Vec<_> = run.assert_clean().stdout.lines().collect();
    assert!(lines[1..6].iter().all(|place| place.starts_with(&format!("{}/", lines[0]))), "{run}");
    assert_eq!(lines[6].trim(), "server: https://127.0.0.1:1");
}

#[test]
fn variables_that_steer_to_live_state_are_removed() {
    let world = World::new();
    world.write("testfence.toml", "[isolate]\nenabled = true\nunset = \"MYAPP_*\"\n");
    let names = ["GIT_DIR", "GIT_INDEX_FILE", "DOCKER_CONFIG", "SSH_AUTH_SOCK", "HELM_NAMESPACE", "MYAPP_URL", "KEPT"];
    let launch = names.iter().fold(world.guarded(&[]), |launch, name| launch.env(name, "/no/such/place"));
    launch.sh("env | grep =/no/such/place").assert_clean().assert_stdout("KEPT=/no/such/place");
    launch.options(&["--isolate=false"]).sh("env | grep -c =/no/such/place").assert_stdout("7");
}

#[test]
fn every_way_back_to_the_real_home_is_still_a_leak() {
    let world = World::new();
    let before = world.snapshot();
    let launch = world.guarded(&["--isolate"]).env("REAL", &world.path("~"));
    for script in ["mkdir $REAL/.acme", "ln -s $REAL ~/link && mkdir ~/link/.acme", "mkdir ~/../../../home/.acme"] {
        launch.sh(script).assert_leak("write", &world.path("~/.acme"));
    }
    before.assert_unchanged();
}

#[test]
fn git_commits_as_the_developer_and_leaves_their_config() {
    let world = World::new();
    world.write("~/.gitconfig", "[user]\nname = Grace\nemail = grace@example.invalid\n[commit]\ngpgSign = true\n");
    let before = world.snapshot();
    let script = "cd $(mktemp -d) && git init -q && git config --global core.pager cat && git commit -q --allow-empty -m x && git log --format=%an";
    world.guarded(&["--isolate"]).env_remove("GIT_AUTHOR_NAME").sh(script).assert_clean().assert_stdout("Grace");
    before.assert_unchanged();
}

#[test]
fn toolchains_keep_their_real_caches() {
    let world = World::new();
    world.mkdir("~/.pyenv");
    let run = world
        .guarded(&["--isolate"])
        .sh("go env GOCACHE GOMODCACHE; npm config get cache; echo $CARGO_HOME; echo $PYENV_ROOT");
    let places = ["~/.cache/go-build", "~/go/pkg/mod", "~/.npm", "~/.cargo", "~/.pyenv"];
    run.assert_clean().assert_stdout(&places.map(|place| world.path(place)).join("\n"));
    world.copy_project("toolchains/cargo");
    world.guarded(&["--isolate"]).sh("cargo test --offline --quiet").assert_clean();
}

#[test]
fn a_shared_cache_shows_in_the_throwaway_home_and_survives_it() {
    let world = World::new();
    world.write("~/.cache/models/old", "warm\n");
    world.write("testfence.toml", "[isolate]\nshare = [\"~/.cache/models/\"]\n");
    let run = world.guarded(&["--isolate"]).sh("cat ~/.cache/models/old; echo new > ~/.cache/models/new");
    run.assert_clean().assert_stdout("warm");
    assert_eq!([world.read("~/.cache/models/old"), world.read("~/.cache/models/new")], ["warm\n", "new\n"]);

    world.write("testfence.toml", "[isolate]\nshare = \"~\"\n");
    world.guarded(&["--isolate"]).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has("testfence.toml:2");
}

#[test]
fn twenty_runs_at_once_never_see_each_other_s_files() {
    let world = World::new();
    let script = r#"touch ~/$TESTFENCE_RUN_ID "$TMPDIR/$TESTFENCE_RUN_ID" "up-$TESTFENCE_RUN_ID"
        until [ "$(ls up-* | wc -l)" = 20 ]; do sleep 0.1; done; ls ~; ls "$TMPDIR""#;
    let runs: Vec<_> = (0..20).map(|_| world.guarded(&["--isolate"]).spawn(&["sh", "-c", script])).collect();
    let ids = runs.into_iter().map(|running| {
        let run = running.wait();
        let id = run.report().run_id;
        run.assert_clean().assert_stdout(&format!("{id}\n{id}"));
        id
    });
    assert_eq!(ids.collect::<BTreeSet<_>>().len(), 20);
}

#[test]
fn each_pytest_test_gets_a_fresh_home() {
    let world = World::new();
    world.copy_project("isolation/homes");
    world
        .write("testfence.toml", "[env.override]\nMYAPP_DATA = { value = \"{home}/data\", reason = \"disposable\" }\n");
    for workers in ["0", "2"] {
        world.guarded(&["--isolate"]).run(&["pytest", "-n", workers]).assert_clean().assert_stdout_has("4 passed");
    }
    world.unguarded().env("MYAPP_DATA", &world.path("~/data")).run(&["pytest"]).assert_stdout_has("3 failed");
}

#[test]
fn the_homes_path_stays_the_same_and_each_tests_changes_are_undone() {
    let world = World::new();
    world.copy_project("isolation/same-home");
    let before = world.snapshot();
    for workers in ["0", "2"] {
        world.guarded(&["--isolate"]).run(&["pytest", "-n", workers]).assert_clean().assert_stdout_has("13 passed");
    }
    before.assert_unchanged();
    world.unguarded().run(&["pytest"]).assert_stdout_has("3 failed");
}

#[test]
fn javas_home_moves_too_and_no_other_programs_does() {
    let world = World::new();
    world.copy_project("isolation/java-home");
    world.prepare("javac Home.java");
    let script = r#"java Home 2>&1; perl -le 'print((getpwuid $<)[7])'; echo "$HOME""#;
    let by_password_database = world.unguarded().sh(script).stdout.lines().next().unwrap().to_owned();
    let run = world.guarded(&["--isolate"]).sh(script);
    let [java, perl, home] = run.assert_clean().stdout.lines().collect::<Vec<_>>()[..] else { panic!("{run}") };
    assert_eq!([java, perl], [home, &by_password_database]);
    world.guarded(&[]).run(&["java", "Home"]).assert_stdout(&by_password_database);
}

#[test]
fn a_tool_with_no_variable_is_linked_and_its_settings_stay_live() {
    let world = World::new();
    world.write("~/.m2/settings.xml", "settings\n");
    world.mkdir("~/.m2/repository");
    let launch = world.guarded(&["--isolate"]);
    launch.sh("cat ~/.m2/settings.xml; touch ~/.m2/repository/new").assert_clean().assert_stdout("settings");
    assert!(world.exists("~/.m2/repository/new"));
    launch.sh("echo x > ~/.m2/settings.xml").assert_blocked("write", &world.path("~/.m2/settings.xml"));
    assert_eq!(world.read("~/.m2/settings.xml"), "settings\n");
    world.unguarded().sh("echo x > ~/.m2/settings.xml; cat ~/.m2/settings.xml").assert_stdout("x");
}
