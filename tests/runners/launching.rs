//! How adapters get into runners, and what happens when one fails.

use crate::support::World;

#[test]
fn errors_in_adapters_are_logged_and_give_one_warning() {
    let world = World::new();
    let script = "for text in first/problem second; do true 2>/dev/null <> /dev/null/testfence/error/$text; done; true";
    let run = world.guarded(&[]).env("TESTFENCE_LOG", &world.path("$TMPDIR/log")).sh(script);
    assert_eq!(run.assert_clean().stderr.matches("an adapter stepped aside").count(), 1, "{run}");
    let log = world.read("$TMPDIR/log");
    assert!(log.contains("after an error: first/problem") && log.contains("after an error: second"), "{log}");
}
