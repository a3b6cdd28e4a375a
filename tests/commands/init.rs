//! `testfence init`

use crate::support::{OWN_ERROR, TESTFENCE, World};

#[test]
fn the_file_goes_at_the_projects_root_and_changes_no_verdict() {
    let world = World::new();
    world.mkdir("src");
    world.unguarded().current_dir("src").run(&[TESTFENCE, "init"]).assert_status(0).assert_stdout("");
    assert!(world.read("testfence.toml").lines().count() < 30);
    world.guarded(&[]).assert_live("~/.acme");
    world.guarded(&[]).assert_writable("tests/golden/a");
}

#[test]
fn each_example_works_once_its_comment_mark_is_gone() {
    let world = World::new();
    world.testfence(&["init"]).assert_status(0);
    world.prepare(r"sed -i -E 's/^# ([a-z-]+ = )/\1/' testfence.toml");
    world.guarded(&[]).assert_live("tests/golden/a");
    world.guarded(&[]).assert_writable("~/.local/share/my-models/a");
}

#[test]
fn nothing_is_ever_overwritten() {
    let world = World::new();
    world.write("testfence.toml", "not even TOML");
    world.testfence(&["init"]).assert_status(OWN_ERROR).assert_stderr_has("already there");
    assert_eq!(world.read("testfence.toml"), "not even TOML");

    world.prepare("ln -sf elsewhere testfence.toml");
    world.testfence(&["init"]).assert_status(OWN_ERROR);
    assert!(!world.exists("elsewhere"));
}
