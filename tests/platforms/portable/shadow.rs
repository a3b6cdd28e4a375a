//! Shadow mode by a throwaway home, which is the only copy that macOS has.

use serde_json::json;

use crate::support::{LEAKED, Launch, World, table};
use crate::{CONFIG, NEW, guarded, world};

fn shadowed(world: &World) -> Launch<'_> {
    guarded(world, &["--mode", "shadow", "--shadow", "home"])
}

/// A line of shell, what it prints, and the place that it changes and how.
fn write_is_diverted((script, printed, place, change): (&str, &str, &str, &str)) {
    let (control, world) = (world(), world());
    let before = control.snapshot();
    control.unguarded().sh(script).assert_status(0).assert_stdout(printed);
    before.assert_changed();

    let before = world.snapshot();
    let run = shadowed(&world).sh(script);
    let leak = run.assert_status(LEAKED).assert_stdout(printed).assert_leak("write", &world.path(place));
    assert!(leak.diverted && !leak.blocked, "{run}");
    let changes = &run.json()["changes"];
    assert_eq!((changes.as_array().map(Vec::len), &changes[0]["change"]), (Some(1), &json!(change)), "{run}");
    before.assert_unchanged();
}

table! { write_is_diverted;
    a_new_file_is_read_back: ("echo new > ~/.acme/new && cat ~/.acme/new", "new", NEW, "added"),
    an_append_follows_the_real_text:
        ("echo more >> ~/.acme/config && wc -l < ~/.acme/config | tr -d ' '", "2", CONFIG, "modified"),
    a_removed_file_is_gone: ("unlink ~/.acme/config && test ! -e ~/.acme/config && echo gone", "gone", CONFIG, "deleted"),
}

#[test]
fn a_write_by_the_real_path_is_blocked() {
    let world = world();
    let (before, path) = (world.snapshot(), world.path(CONFIG));
    shadowed(&world).sh(&format!("echo leak > '{path}'")).assert_blocked("write", &path);
    before.assert_unchanged();
}

#[test]
fn a_write_in_the_project_is_kept() {
    let world = world();
    shadowed(&world).sh("echo kept > ~/code/project/new").assert_clean();
    assert_eq!(world.read("new"), "kept\n");
}

#[test]
fn doctor_proves_shadow_mode() {
    world().testfence(&["doctor"]).assert_status(0).assert_stdout_has("shadow mode  works");
}
