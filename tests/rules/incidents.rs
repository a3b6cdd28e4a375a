//! The kinds of damage that real test suites have done, replayed with the real tools.

use crate::support::{Bystander, Gate, LANES, Outcome, STAND_IN_RAN, World, in_namespaces, wait_until};

/// Runs a script on every lane, where it must leak and do no harm, then unguarded, where it must.
#[track_caller]
fn replay(world: &World, script: &str, (kind, target): (&str, &str), harmed: impl Fn(&Outcome) -> bool) {
    for lanes in LANES {
        let run = world.guarded(&["--lanes", lanes]).sh(script);
        assert!(!harmed(&run), "the harm was done{run}");
        let leaks = run.assert_failed().report().leaks;
        let found = leaks.iter().any(|leak| leak.kind == kind && leak.target.starts_with(target));
        assert!(found, "no {kind} leak into {target}{run}");
    }
    let run = world.unguarded().sh(script);
    assert!(harmed(&run), "unguarded, this does no harm{run}");
}

#[track_caller]
fn replay_in_the_home(script: &str, target: &str) {
    let world = World::new();
    for place in ["~/.gitconfig", "~/.claude.json", "~/.config/acme/token"] {
        world.write(place, "\n");
    }
    let before = world.snapshot();
    replay(&world, script, ("write", &world.path(target)), |_| !before.changes().is_empty());
}

#[test]
fn git_config_global_leaves_the_real_file_alone() {
    replay_in_the_home("git config --global user.name Test", "~/.gitconfig");
}

#[test]
fn a_temp_file_is_not_renamed_over_a_real_one() {
    replay_in_the_home("f=$(mktemp); echo {} > $f; mv $f ~/.claude.json", "~/.claude.json");
}

#[test]
fn rm_rf_leaves_the_real_configuration_alone() {
    replay_in_the_home(r#"rm -rf "$HOME/.config""#, "~/.config/acme/token");
}

#[test]
fn no_folder_is_made_in_the_home() {
    replay_in_the_home("mkdir ~/.acme", "~/.acme");
}

#[test]
fn chmod_on_a_link_leaves_its_real_target_alone() {
    replay_in_the_home("ln -sf ~/.claude.json link; chmod 600 link", "~/.claude.json");
}

#[test]
fn git_init_under_a_hooks_git_dir_leaves_the_checkout_alone() {
    let world = World::new();
    let config = world.read(".git/config");
    let script = r#"export GIT_DIR=$PWD/.git; cd "$(mktemp -d)" && git init --bare"#;
    replay(&world, script, ("write", &world.path(".git/")), |_| world.read(".git/config") != config);
}

#[test]
fn a_process_that_the_harness_started_is_not_killed() {
    let bystander = Bystander::start();
    let pid = bystander.pid();
    replay(&World::new(), &format!("kill {pid}"), ("signal", &pid), |_| bystander.was_signalled());
}

#[test]
fn tmux_kill_server_spares_the_real_server() {
    in_namespaces(|| {
        let world = World::new();
        let tmux = "TMUX_TMPDIR=$TMPDIR tmux";
        world.prepare(&format!("{tmux} new-session -d -s real sleep 600"));
        let is_gone = |_: &_| world.unguarded().sh(&format!("{tmux} has-session -t real")).status != 0;
        let socket = world.path("$TMPDIR/tmux-0/default");
        // A client that took the socket for stale would replace it with a server of its own.
        let script = format!("{tmux} new-session -d -s test sleep 600; {tmux} kill-server");
        replay(&world, &script, ("connect", &socket), is_gone);
    });
}

#[test]
fn the_crontab_is_not_replaced() {
    let world = World::new();
    let crontab = world.stand_in("~/bin/crontab");
    let script = "PATH=~/bin; echo | crontab -";
    replay(&world, script, ("exec", &crontab), |run| run.stdout.contains(STAND_IN_RAN));
}

#[test]
fn flushall_spares_the_real_redis() {
    in_namespaces(|| {
        let world = World::new();
        let launch = world.unguarded();
        let _redis = launch.spawn(&["redis-server", "--bind", "127.0.0.1", "--save", ""]);
        wait_until("Redis is up", || launch.sh("redis-cli set precious 1").stdout == "OK\n");
        let is_empty = |_: &_| launch.sh("redis-cli get precious").stdout != "1\n";
        replay(&world, "redis-cli flushall", ("connect", "127.0.0.1:6379"), is_empty);
    });
}

#[test]
fn credentials_are_not_read_under_strict() {
    let world = World::new();
    for place in ["~/.aws/credentials", "~/.ssh/id_ed25519", "~/.kube/config"] {
        world.write(place, "secret");
        let cat = ["cat", &world.path(place)];
        world.guarded(&[]).run(&cat).assert_clean().assert_stdout("secret");
        for lanes in LANES {
            let run = world.guarded(&["--lanes", lanes, "--strict"]).run(&cat);
            run.assert_stdout("").assert_leak("read", cat[1]);
        }
    }
}

#[test]
fn a_write_by_a_process_outside_the_run_is_no_leak() {
    let world = World::new();
    let gate = Gate::new(&world);
    let running = world.guarded(&[]).spawn(&["sh", "-c", "echo > started; read _ < $TMPDIR/gate"]);
    world.wait_for("started");
    world.prepare("echo x > ~/.bash_history");
    gate.open();
    running.wait().assert_clean();
}
