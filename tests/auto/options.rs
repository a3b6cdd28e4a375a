//! What `auto` is told, and how it is turned off.

use super::{assert_stopped_once, assert_unguarded, auto, project};
use crate::support::{Build, OWN_ERROR, World, compile};

fn with_fake_runner() -> World {
    let world = World::with_testfence_on_path();
    world.install(&compile("create", Build::Dynamic), "~/bin/ctest");
    world
}

#[test]
fn options_reach_each_run_and_their_paths_start_where_auto_did() {
    let world = with_fake_runner();
    world.mkdir("~/[odd]/elsewhere");
    let options = ["--allow", "shared", "--allow=~/allowed", "--protect-checkout", "--junit", "{run_id}.xml"];
    let script =
        "cd ~/code/project; env -i HOME=~ PATH=\"$PATH\" sh -c 'ctest ~/[odd]/shared; ctest ~/allowed; ctest new'";
    let script = script.replace("[odd]", "\\[odd\\]");
    let launch = world.unguarded().current_dir("~/[odd]");
    let run = launch.run(&[&["testfence", "auto"], &options[..], &["--", "bash", "-c", &script]].concat());
    run.assert_stdout("ok\nok\nEACCES");
    launch.sh("ls *.xml | wc -l").assert_stdout("3");
}

#[test]
fn a_command_that_is_wrapped_by_hand_gets_the_options_too() {
    let world = with_fake_runner();
    let script = "testfence --allow ~/b -- mkdir ~/a ~/b ~/c";
    world.testfence(&["auto", "--allow", "~/a", "--", "sh", "-c", script]).assert_failed();
    assert_eq!(["~/a", "~/b", "~/c"].map(|place| world.exists(place)), [true, true, false]);
}

#[test]
fn a_variable_is_read_by_each_run_as_it_starts() {
    let world = with_fake_runner();
    let launch = auto(&world).env("TESTFENCE_ALLOW", "~/a");
    launch.sh("ctest ~/a; TESTFENCE_ALLOW= ctest ~/a").assert_stdout("ok\nEACCES");
}

#[test]
fn bad_usage_is_named_before_the_command_starts() {
    let world = World::new();
    let cases: [(&[&str], i32, &str); 5] = [
        (&["--json", "report.json", "--", "echo", "ran"], OWN_ERROR, "put {run_id} in the name after --json"),
        (&["--json", "out/{run_id}.json", "--", "echo", "ran"], OWN_ERROR, "there is no folder out"),
        (&["--mode", "blok", "--", "echo", "ran"], OWN_ERROR, "'blok'"),
        (&["--strict", "true", "--", "echo", "ran"], OWN_ERROR, "--strict=true"),
        (&["--", "no-such-program"], 127, "no-such-program: command not found"),
    ];
    for (words, status, cause) in cases {
        world.testfence(&[&["auto"], words].concat()).assert_status(status).assert_stderr_has(cause).assert_stdout("");
    }
}

#[test]
fn a_broken_policy_stops_the_runner_and_not_the_shell() {
    let world = with_fake_runner();
    world.write("testfence.toml", "mod = 'audit'");
    auto(&world).sh("ctest ~/leaked; echo $?").assert_stdout("125").assert_stderr_has("did you mean `mode`?");
    assert!(!world.exists("~/leaked"));
}

#[test]
fn the_switch_turns_it_off_for_one_command() {
    let world = with_fake_runner();
    for script in ["TESTFENCE_AUTO=off ctest ~/leaked", "TESTFENCE_AUTO=off env -i ~/bin/ctest ~/leaked"] {
        assert_unguarded(&world, &auto(&world).sh(script), "~/leaked");
    }
    assert_stopped_once(&world, &auto(&world).sh("TESTFENCE_AUTO=off true; ctest ~/leaked"), "~/leaked");
}

#[test]
fn within_a_run_it_says_that_it_has_no_effect() {
    let world = project("unittest");
    let command = ["testfence", "auto", "--", "mkdir", &world.path("~/leaked")];
    world.guarded(&[]).assert_refuses("~/leaked", &command).assert_stderr_has("`auto` has no effect here");
}
