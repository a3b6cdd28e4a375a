//! The controller asks git what it tracks. That git may fail, and it must never be a test's own.

use crate::support::{LANES, LEAKED, OWN_ERROR, World, table, tool};

const TRACKED: &str = "build/tracked";

fn protected_checkout() -> World {
    let world = World::new();
    world.write(".gitignore", "build/\n");
    world.write(TRACKED, "precious");
    world.prepare("git add --force .");
    world
}

/// Makes a program at a place, from a line of shell.
fn script_at(world: &World, place: &str, script: &str) {
    world.write("$WORLD/script", format!("#!/bin/sh\n{script}\n"));
    world.install(&world.path("$WORLD/script"), place);
}

fn a_failure_is_no_answer((failure, status): (&str, &str)) {
    for lanes in LANES {
        let world = protected_checkout();
        // It fails once, and is the real git after that.
        let script = format!("mkdir $TMPDIR/failed 2> /dev/null && {{ {failure}; }}; exec {} \"$@\"", tool("git"));
        script_at(&world, "~/bin/git", &script);
        let launch = world.guarded(&["--lanes", lanes, "--protect-checkout"]);
        let run = launch.sh(&format!("echo x > {TRACKED}; echo x > build/ignored"));
        run.assert_status(OWN_ERROR)
            .assert_stderr_has(&format!("git failed while listing the tracked files ({status}"));
        assert_eq!([world.read(TRACKED), world.read("build/ignored")], ["precious", "x\n"]);
        assert!(!run.stderr.contains("no leaks") && run.report().leaks.is_empty(), "{run}");
    }
}

table! { a_failure_is_no_answer;
    a_git_that_is_killed_is_not_taken_to_track_nothing: ("kill -KILL $$", "signal: 9"),
    a_git_that_fails_halfway_is_not_taken_at_its_word: ("printf '.gitignore\\0'; exit 1", "exit status: 1"),
}

fn a_fake_is_not_run(folder: &str) {
    let world = protected_checkout();
    script_at(&world, &format!("{folder}/git"), "mkdir ~/.by-the-fake");
    let path = format!("{}:/usr/local/bin:/usr/bin:/bin", world.path(folder));
    let launch = world.guarded(&["--protect-checkout"]).env("PATH", &path);
    let run = launch.sh(&format!("echo x > {TRACKED}; true"));
    run.assert_status(LEAKED).assert_blocked("write", &world.path(TRACKED));
    assert!(!world.exists("~/.by-the-fake") && world.read(TRACKED) == "precious", "{run}");
    world.unguarded().env("PATH", &path).assert_makes("~/.by-the-fake", &["git"]);
}

table! { a_fake_is_not_run;
    the_controller_runs_no_git_from_a_temp_directory: "$TMPDIR/fakes",
    the_controller_runs_no_git_from_the_project: "tests/fakes",
}
