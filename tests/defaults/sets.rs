//! `--defaults`, and the keys `strict` and `baseline`.

use crate::support::{LEAKED, OWN_ERROR, TESTFENCE, World};

const APPEND: &str = "echo x >> .env.local; true";

fn with_settings() -> World {
    let world = World::new();
    world.write(".env.local", "");
    world
}

#[test]
fn set_2_only_warns_in_ci_unless_it_was_chosen() {
    let world = with_settings();
    let in_ci = |options: &[&str]| world.guarded(options).env("CI", "true").sh(APPEND);
    world.guarded(&[]).env("CI", "false").sh(APPEND).assert_status(LEAKED);
    in_ci(&["--defaults", "2"]).assert_status(LEAKED);
    assert_eq!(world.read(".env.local"), "");

    let warned = in_ci(&[]);
    assert_eq!(warned.json()["warned"][0]["unnamed"]["why"], "no-known-runner");
    warned.assert_clean().assert_stderr_has("went through, and is a leak under --defaults 2: .env.local holds");
    assert_eq!(
        warned.assert_stderr_has("no leaks under --defaults 1; 1 leak under --defaults 2").json()["warned"][0]["action"],
        "append"
    );
    assert_eq!(in_ci(&["--defaults", "1"]).assert_clean().stderr.lines().count(), 1);
    assert_eq!(world.read(".env.local"), "x\nx\n");

    let explained = world.unguarded().env("CI", "true").run(&[TESTFENCE, "explain", ".env.local"]);
    explained.assert_status(0).assert_stdout_has("warning  it is live under --defaults 2");

    world.testfence(&["init"]).assert_status(0);
    in_ci(&[]).assert_status(LEAKED);
}

#[test]
fn any_allow_entry_that_covers_the_file_lifts_set_2() {
    let world = with_settings();
    for entry in [".env.local", "**/.env*", ".", "~/code"] {
        world.guarded(&["--allow", entry]).sh(APPEND).assert_clean();
    }
    world.testfence(&["explain", ".env.local"]).assert_status(LEAKED);
    world.testfence(&["explain", "--defaults", "1", ".env.local"]).assert_status(0);
}

#[test]
fn a_set_that_does_not_exist_is_an_error() {
    let world = World::new();
    world
        .guarded(&["--defaults", "3"])
        .run(&["true"])
        .assert_status(OWN_ERROR)
        .assert_stderr_has("possible values: 1, 2");
    world.write("testfence.toml", "defaults = 3\n");
    world.guarded(&[]).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has("testfence.toml:1: this release has");
}

#[test]
fn the_files_baseline_is_found_from_anywhere_and_is_not_stale_where_set_2_only_warns() {
    let world = with_settings();
    world.write("testfence.toml", "baseline = 'ci/known.toml'\n");
    world.write("ci/run", "");
    world.guarded(&[]).sh(APPEND).assert_status(OWN_ERROR).assert_stderr_has("there is no baseline");
    world.guarded(&["--update-baseline"]).sh(APPEND).assert_status(0);
    world.guarded(&[]).current_dir("ci").sh(&format!("cd ..; {APPEND}")).assert_status(0).assert_stderr_has("1 known");
    assert_eq!(world.guarded(&[]).env("CI", "1").sh(APPEND).assert_clean().stderr.lines().count(), 1);
    world.guarded(&[]).run(&["true"]).assert_status(LEAKED).assert_stderr_has("1 stale");
}

#[test]
fn the_key_strict_is_the_option() {
    let world = World::new();
    world.write("testfence.toml", "strict = true\n");
    world.guarded(&[]).sh("echo x > new").assert_blocked("write", &world.path("new"));
    world.guarded(&["--strict=false"]).sh("echo x > new").assert_clean();
}

#[test]
fn a_key_in_the_wrong_table_is_an_error_that_names_the_right_one() {
    let world = World::new();
    for (policy, place) in
        [("protect-data = true", "in the table `write`"), ("[write]\nstrict = true", "above the first table")]
    {
        world.write("testfence.toml", policy);
        world.guarded(&[]).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has(place);
    }
}

#[test]
fn in_a_pyproject_that_table_is_under_testfences_own() {
    let world = World::new();
    for (policy, place) in [
        ("[tool.testfence]\nprotect-data = true", "in the table `tool.testfence.write`"),
        ("[tool.testfence.write]\nstrict = true", "in the table `tool.testfence`"),
    ] {
        world.write("pyproject.toml", policy);
        world.guarded(&[]).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has(place);
    }
}

#[test]
fn a_switchs_value_is_not_taken_for_the_command() {
    let world = World::new();
    world.testfence(&["--hermetic", "true", "--", "false"]).assert_status(OWN_ERROR).assert_stderr_has("equals sign");
    world.testfence(&["--hermetic", "true"]).assert_status(0);
    world.testfence(&["--hermetic", "--", "true", "--", "false"]).assert_status(0);
}
