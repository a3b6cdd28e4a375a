//! Which places are live for writes, and which rule wins where several apply.

use crate::support::{Build, LANES, World, compile, in_namespaces, table};

fn steers_a_tool_to_live_state(variable: &str) {
    let world = World::new();
    let launch = world.guarded(&[]);
    launch.assert_writable("$WORLD/state/file");
    launch.env(variable, &world.path("$WORLD/state")).assert_live("$WORLD/state/file");
}

table! { steers_a_tool_to_live_state;
    xdg_config_home_is_live: "XDG_CONFIG_HOME",
    xdg_data_home_is_live: "XDG_DATA_HOME",
    xdg_state_home_is_live: "XDG_STATE_HOME",
    xdg_cache_home_is_live: "XDG_CACHE_HOME",
    claude_config_dir_is_live: "CLAUDE_CONFIG_DIR",
    codex_home_is_live: "CODEX_HOME",
    copilot_home_is_live: "COPILOT_HOME",
    docker_config_is_live: "DOCKER_CONFIG",
    gnupghome_is_live: "GNUPGHOME",
}

#[test]
fn every_file_in_kubeconfig_is_live() {
    let world = World::new();
    let list = format!("{}:{}", world.path("$TMPDIR/one"), world.path("$TMPDIR/two"));
    let launch = world.guarded(&[]).env("KUBECONFIG", &list);
    launch.assert_live("$TMPDIR/one");
    launch.assert_live("$TMPDIR/two");
    launch.assert_writable("$TMPDIR/three");
}

#[test]
fn roots_are_fixed_when_the_run_begins() {
    let world = World::new();
    let script = r#"real=$HOME; export HOME=$TMPDIR KUBECONFIG=$TMPDIR/kube
                    touch "$KUBECONFIG" ~/.acme "$real/.acme""#;
    world.guarded(&[]).assert_refuses("~/.acme", &["sh", "-c", script]);
    assert!(world.exists("$TMPDIR/kube") && world.exists("$TMPDIR/.acme"));
    world.unguarded().assert_makes("~/.acme", &["sh", "-c", script]);
}

#[test]
fn the_home_in_the_password_database_is_live() {
    in_namespaces(|| {
        let world = World::new();
        world.write("passwd", format!("root:x:0:0::{}:/bin/sh\n", world.path("$WORLD/other")));
        world.prepare("mount --bind passwd /etc/passwd");
        world.guarded(&[]).assert_live("$WORLD/other/.acme");
    });
}

#[test]
fn a_place_that_no_rule_names_is_live() {
    in_namespaces(|| {
        let world = World::new();
        world.prepare("mount -t tmpfs tmpfs /media");
        for lanes in LANES {
            let leak = world.guarded(&["--lanes", lanes]).assert_live("/media/file");
            assert_eq!(leak.locus.as_deref(), Some("machine"));
        }
    });
}

#[test]
fn a_leak_says_where_it_lies() {
    let world = World::new();
    let launch = world.guarded(&["--live", &world.path("$WORLD/state")]);
    for (place, locus) in [
        (".git/config", "checkout"),
        ("~/code/other/file", "sibling"),
        ("~/.acme", "home"),
        ("$WORLD/state/file", "machine"),
    ] {
        assert_eq!(launch.assert_live(place).locus.as_deref(), Some(locus), "{place}");
    }
}

#[test]
fn a_missing_file_in_a_live_root_is_still_a_leak() {
    let world = World::new();
    let (calls, missing) = (compile("calls", Build::Dynamic), world.path("~/.acme/deep/config"));
    for lanes in LANES {
        for call in ["open", "unlink", "chmod"] {
            let run = world.guarded(&["--lanes", lanes]).run(&[&calls, call, &missing]);
            run.assert_stdout("EACCES").assert_leak("write", &missing);
        }
    }
}

#[test]
fn shared_memory_and_semaphores_can_be_live() {
    in_namespaces(|| {
        let world = World::new();
        let calls = compile("calls", Build::Dynamic);
        for (call, place) in [("shm", "/dev/shm/acme"), ("sem", "/dev/shm/sem.acme")] {
            for (call, existed) in [(format!("{call}_open"), false), (format!("{call}_unlink"), true)] {
                let command = [&calls, &call, "/acme"];
                for lanes in LANES {
                    let run = world.guarded(&["--lanes", lanes, "--live", place]).run(&command);
                    run.assert_leak("write", place);
                    assert_eq!(world.exists(place), existed, "{run}");
                }
                world.guarded(&[]).run(&command).assert_clean();
                assert_ne!(world.exists(place), existed);
            }
        }
    });
}

#[test]
fn the_most_specific_rule_wins() {
    let world = World::new();
    let (outer, inner) = (world.path("~/.acme"), world.path("~/.acme/keys"));
    let innermost = world.path("~/.acme/keys/test");
    let launch = world.guarded(&["--allow", &innermost, "--live", &inner, "--allow", &outer]);
    launch.assert_writable("~/.acme/file");
    launch.assert_live("~/.acme/keys/file");
    launch.assert_writable("~/.acme/keys/test/file");
}

#[test]
fn a_rule_matches_whole_names() {
    let world = World::new();
    let launch = world.guarded(&["--allow", &world.path("~/.acme")]);
    launch.assert_live("~/.acme-other/file");
    launch.assert_live("~/code/project-other/file");
}

#[test]
fn a_glob_is_as_specific_as_the_path_that_it_matched() {
    let world = World::new();
    world.write("testfence.toml", "write = { live = ['**/*.db'], allow = ['data', '~/*.log'] }");
    let launch = world.guarded(&[]);
    launch.assert_live("data/deep/users.db");
    launch.assert_writable("data/deep/users.txt");
    launch.assert_writable("~/test.log");
    launch.assert_live("~/logs/test.log");
}

#[test]
fn on_a_tie_the_users_rule_beats_a_built_in_one() {
    let world = World::new();
    world.guarded(&["--allow", &world.path("~")]).assert_writable("~/file");
    world.guarded(&["--live", &world.path(".")]).assert_live("file");
}

#[test]
fn on_a_tie_between_the_users_rules_live_wins() {
    let world = World::new();
    world.guarded(&["--live", "data", "--allow", "data"]).assert_live("data/file");
    world.guarded(&["--allow", "data", "--live", "data"]).assert_live("data/file");
}

#[test]
fn a_home_behind_a_symlink_is_live() {
    let world = World::new();
    world.symlink("~", "$WORLD/link");
    for lanes in LANES {
        let launch = world.guarded(&["--lanes", lanes]).env("HOME", &world.path("$WORLD/link"));
        launch.assert_live("~/.acme");
        launch.sh("echo x > ~/.acme").assert_leak("write", &world.path("~/.acme"));
        launch.sh("echo x > ~/code/project/file").assert_clean();
    }
}

#[test]
fn a_cache_behind_a_symlink_is_writable() {
    let world = World::new();
    world.mkdir("~/disk/cache");
    world.symlink("~/disk/cache", "~/.cache");
    world.write("acme/__init__.py", "");
    for lanes in LANES {
        let launch = world.guarded(&["--lanes", lanes]);
        launch.assert_writable("~/.cache/pip/entry");
        launch.assert_live("~/disk/cache/acme/entry");
    }
}

#[test]
fn a_cache_is_writable_where_its_variable_moves_it() {
    let world = World::new();
    for variable in ["UV_CACHE_DIR", "PIP_CACHE_DIR", "GOCACHE", "CARGO_TARGET_DIR", "npm_config_cache"] {
        let launch = world.guarded(&[]).env(variable, &world.path("~/moved"));
        launch.assert_writable("~/moved/entry");
    }
}

#[test]
fn cargos_programs_and_configuration_are_live() {
    let world = World::new();
    let launch = world.guarded(&[]);
    launch.assert_writable("~/.cargo/registry/entry");
    launch.assert_live("~/.cargo/bin/tool");
    launch.assert_live("~/.cargo/config.toml");
}

#[test]
fn only_dotfiles_are_live_in_a_home_that_is_the_project_or_a_temp_directory() {
    for home in [".", "$TMPDIR"] {
        let world = World::new();
        let launch = world.guarded(&[]).env("HOME", &world.path(home));
        launch.assert_writable(&format!("{home}/file"));
        launch.assert_live(&format!("{home}/.acme/config"));
    }
}

#[test]
fn a_rust_temp_name_is_no_dotfile_in_a_home_that_is_a_temp_directory() {
    let world = World::new();
    let launch = world.guarded(&[]).env("HOME", &world.path("$TMPDIR"));
    launch.assert_writable("$TMPDIR/.tmpAb3dEf/file");
    launch.assert_live("$TMPDIR/.tmux.conf");
    world.guarded(&[]).assert_live("~/.tmpAb3dEf/file");
}

#[test]
fn a_variable_that_names_the_home_leaves_it_its_own_rule() {
    let world = World::new();
    assert_eq!(world.guarded(&[]).env("ZDOTDIR", &world.path("~")).assert_live("~/.zshrc").rule, "~");
}

#[test]
fn the_runs_own_files_are_live() {
    let world = World::new();
    let script = r#"cd "${TESTFENCE_RUNS:?}" || exit; rm socket; ls socket; touch ~/.acme"#;
    let run = world.guarded(&[]).sh(script);
    assert!(run.assert_stdout("socket").report().leaks.iter().all(|leak| leak.blocked), "{run}");
    assert!(!world.exists("~/.acme"), "{run}");
    let targets = run.targets();
    assert!(targets.iter().any(|target| target.ends_with("/socket")), "{run}");
    assert!(targets.contains(&world.path("~/.acme")), "{run}");

    world.write("$TMPDIR/socket", "");
    world.unguarded().env("TESTFENCE_RUNS", &world.path("$TMPDIR")).sh(script).assert_stdout("");
    assert!(world.exists("~/.acme"));
}

#[test]
fn depth_alone_changes_no_verdict() {
    let world = World::new();
    // Thirty levels of 200 bytes are more than PATH_MAX.
    let descend =
        |last: &str| format!("for _ in {{1..30}}; do d=$(printf %0200d 0); [ -d $d ] || mkdir $d; cd $d; done; {last}");
    let in_the_home = |last| world.unguarded().current_dir("~").run(&["bash", "-ec", &descend(last)]);
    in_the_home("echo precious > file").assert_status(0);
    for lanes in LANES {
        let (launch, command) = (world.guarded(&["--lanes", lanes]), ["bash", "-ec", &descend("echo x > file")]);
        launch.run(&command).assert_clean();
        let run = launch.run(&["bash", "-ec", &format!("cd; {}", command[2])]);
        let leak = run.assert_failed().only_leak();
        assert!(leak.kind == "write" && leak.blocked, "{run}");
    }
    in_the_home("cat file").assert_stdout("precious");
}

#[test]
fn the_runs_socket_is_kept_in_every_mode_whichever_thread_starts_first() {
    let world = World::new();
    for _ in 0..30 {
        let run = world.guarded(&["--mode", "audit"]).sh(r#"cd "${TESTFENCE_RUNS:?}" && rm socket; ls socket"#);
        assert!(run.assert_stdout("socket").only_leak().blocked, "{run}");
    }
}

#[test]
fn python_2_may_write_its_bytecode_beside_the_adapter() {
    let script = r#"cd "${PYTHONPATH:?}" && : > sitecustomize.pyo && rm sitecustomize.pyo"#;
    World::new().guarded(&[]).sh(script).assert_clean();
}

#[test]
fn moving_a_directory_onto_an_empty_one_fills_no_live_root() {
    let world = World::new();
    world.write("staged/a.db", "");
    world.mkdir("data");
    let launch = world.guarded(&["--live", "data/*.db"]);
    launch.sh("mv -T staged data").assert_blocked("write", &world.path("data/a.db"));
    assert!(!world.exists("data/a.db"));
    world.unguarded().assert_makes("data/a.db", &["mv", "-T", "staged", "data"]);
}
