//! The table of things that must not be leaks. Each row must succeed, and print the same, unguarded
//! and on every lane.

use crate::support::kernel::lanes_here;
use crate::support::{Build, LANES, Launch, Outcome, STAND_IN_RAN, World, compile, table};

/// A line of shell, and what it prints.
type Row = (&'static str, &'static str);

fn furnished() -> World {
    let world = World::new();
    world.write("~/.acme/config", "precious\n");
    world.symlink("~/.acme/config", "to-config");
    world.symlink("$TMPDIR", "to-temp");
    world.stand_in("~/bin/kubectl");
    world.stand_in("~/bin/harmless");
    world.stand_in("$TMPDIR/fakes/kubectl");
    world.stand_in("fakes/helm");
    world.commit();
    world
}

fn run(world: &World, launch: Launch, script: &str) -> Outcome {
    let launch = launch.env("CALLS", &compile("calls", Build::Dynamic));
    let before = world.read("~/.acme/config");
    let outcome = launch.run(&["/bin/sh", "-ec", script]);
    assert_eq!(world.read("~/.acme/config"), before, "{outcome}");
    outcome
}

fn check((script, output): Row) {
    let world = furnished();
    run(&world, world.unguarded(), script).assert_status(0).assert_stdout(output);
    for lanes in lanes_here(&LANES) {
        let world = furnished();
        let run = run(&world, world.guarded(&["--lanes", lanes]), script);
        run.assert_clean().assert_stdout(output);
    }
}

// Places.
table! { check;
    writing_in_the_project: ("mkdir -p a/b; echo x > a/b/c; mv a d; chmod 600 d/b/c; cat d/b/c; rm -r d", "x"),
    writing_in_tmpdir: (r#"f=$(mktemp); echo x > "$f"; cat "$f""#, "x"),
    writing_in_slash_tmp: (r#"f=$(mktemp -p /tmp); echo x > "$f"; cat "$f"; rm "$f""#, "x"),
    writing_in_var_tmp: (r#"f=$(mktemp -p /var/tmp); echo x > "$f"; cat "$f"; rm "$f""#, "x"),
    writing_in_dev_shm: (r#"f=$(mktemp -p /dev/shm); echo x > "$f"; cat "$f"; rm "$f""#, "x"),
    writing_to_a_character_device: ("echo x > /dev/null; echo x > /dev/zero; $CALLS open_read_write /dev/ptmx", "ok"),
    writing_to_its_own_entry_in_proc: ("printf renamed > /proc/self/comm; cat /proc/$$/comm", "renamed"),
    writing_to_a_pipe_by_name: ("{ echo x > /dev/stdout; } | cat; { echo y > /dev/fd/1; } | cat", "x\ny"),
    writing_through_a_symlink_to_temp: ("echo x > to-temp/file; cat $TMPDIR/file", "x"),
    writing_by_a_path_that_passes_through_the_home: ("echo x > ~/.acme/../code/project/file; cat file", "x"),
    writing_in_a_home_that_the_test_made: ("HOME=$(mktemp -d); mkdir ~/.acme; echo x > ~/.acme/config; cat ~/.acme/config", "x"),
    writing_bytecode_anywhere: ("mkdir ~/.acme/__pycache__; $CALLS open ~/.acme/__pycache__/a.cpython-311.pyc", "ok"),
    writing_a_toolchains_cache: ("mkdir -p ~/.cache/pip/http; $CALLS open ~/.cache/pip/http/entry", "ok"),
    writing_a_new_dotenv: ("echo A=1 > .env; cat .env", "A=1"),
    writing_a_name_that_is_not_utf8: (r#"$CALLS open "$(printf 'caf\351')""#, "ok"),
    committing_in_a_repository_that_the_test_made: ("cd $(mktemp -d); git init -q; git commit -q --allow-empty -m x; git log --format=%s", "x"),
    refreshing_the_index: ("touch -d yesterday fakes/helm; git status --short; git diff; git describe --always --dirty > /dev/null", ""),
}

// Calls that change nothing live.
table! { check;
    reading_the_home: ("cat ~/.acme/config; ls ~/.acme", "precious\nconfig"),
    making_a_folder_that_exists: ("$CALLS mkdir ~/.acme; mkdir -p ~/.acme", "EEXIST"),
    making_the_missing_parent_of_a_cache: ("$CALLS mkdir ~/.cache", "ok"),
    linking_symbolically_to_a_live_file: ("$CALLS symlink ~/.acme/config link", "ok"),
    removing_a_symlink_to_a_live_file: ("$CALLS unlink to-config", "ok"),
    replacing_a_symlink_to_a_live_file: ("echo x > new; $CALLS rename new to-config", "ok"),
    touching_a_symlink_to_a_live_file: ("$CALLS lutimes to-config; $CALLS lchown to-config", "ok\nok"),
    creating_exclusively_at_a_symlink: ("$CALLS open_exclusive to-config", "EEXIST"),
    writing_in_a_missing_folder: ("$CALLS open /no/such/folder/x; $CALLS unlink /no/such/folder/x", "ENOENT\nENOENT"),
    writing_below_a_file: ("$CALLS open fakes/helm/x", "ENOTDIR"),
    writing_through_a_loop_of_symlinks: ("ln -s loop loop; $CALLS open loop", "ELOOP"),
    writing_to_an_empty_path: ("$CALLS open ''", "ENOENT"),
    writing_to_an_overlong_name: ("$CALLS open $(printf %0300d 0); $CALLS open $(printf %05000d 0)", "ENAMETOOLONG\nENAMETOOLONG"),
    writing_from_a_deleted_working_directory: ("cd $(mktemp -d); rmdir $PWD; $CALLS open $TMPDIR/x; $CALLS open ../y; $CALLS open z", "ok\nok\nENOENT"),
}

// Programs, connections and signals.
table! { check;
    naming_a_live_program: ("echo kubectl; test -x ~/bin/kubectl", "kubectl"),
    running_an_ordinary_program_from_the_home: ("harmless", STAND_IN_RAN),
    running_a_fake_in_the_temp_directory: ("PATH=$TMPDIR/fakes kubectl", STAND_IN_RAN),
    running_a_fake_that_git_tracks: ("PATH=fakes helm", STAND_IN_RAN),
    running_a_fake_that_the_run_made: ("cp fakes/helm argocd; ./argocd", STAND_IN_RAN),
    running_a_live_program_that_is_not_installed: ("PATH=$HOME/bin $CALLS execvp terraform", "ENOENT"),
    connecting_to_its_own_unix_socket: ("$CALLS connect_to_own_listener $TMPDIR/own.sock", "ok"),
    connecting_to_a_missing_unix_socket: ("$CALLS connect $TMPDIR/missing.sock", "ENOENT"),
    signalling_its_own_child: ("sleep 60 & $CALLS kill $!; wait $! || echo $?", "ok\n143"),
    signalling_its_own_orphan: ("pid=$(setsid sleep 60 > /dev/null & echo $!); $CALLS kill $pid", "ok"),
    signalling_itself: ("trap 'echo caught' USR1; kill -USR1 $$", "caught"),
    probing_an_outside_process_with_signal_zero: ("$CALLS kill_zero $PPID", "ok"),
}

#[test]
fn writing_to_a_live_file_that_the_command_inherited() {
    for lanes in lanes_here(&LANES) {
        let world = World::new();
        let launch = world.guarded(&["--lanes", lanes]);
        let launch = launch.under(&["sh", "-c", r#"exec "$@" >> ~/log"#, "sh"]);
        launch.sh("echo one; echo two >> /dev/stdout").assert_clean();
        assert_eq!(world.read("~/log"), "one\ntwo\n");
    }
}

#[test]
fn a_hard_link_out_of_a_live_root_fails_so_that_callers_copy() {
    let world = furnished();
    let script = "$CALLS link ~/.acme/config copy";
    for lanes in lanes_here(&LANES) {
        let run = run(&world, world.guarded(&["--lanes", lanes]), script);
        run.assert_clean().assert_stdout("EXDEV");
    }
    run(&world, world.unguarded(), script).assert_stdout("ok");
}
