//! The musl build on this machine, where the programs are glibc's.

use crate::root::testfence;
use crate::support::{Build, LANES, LEAKED, World, compile};

#[test]
fn a_clean_one_is_unchanged_and_a_leak_is_stopped() {
    let world = World::new();
    let (portable, live) = (compile("portable", Build::Dynamic), world.path("~/.acme"));
    for call in ["open", "fopen", "spawn_with_output"] {
        for lanes in LANES {
            let launch = world.guarded(&["--lanes", lanes]).binary(&testfence());
            launch.run(&[&portable, call, &world.path(call)]).assert_clean().assert_stdout("ok");
            launch.assert_refuses(&live, &[&portable, call, &live]);
        }
    }
    world.unguarded().assert_makes(&live, &[&portable, "open", &live]);
}

#[test]
fn auto_guards_only_the_runner() {
    let world = World::new();
    world.install(&compile("create", Build::Dynamic), "~/bin/ctest");
    let run = world.unguarded().run(&[&testfence(), "auto", "--", "bash", "-c", "touch ~/by-hand; ctest ~/leaked"]);
    run.assert_status(LEAKED).assert_stdout("EACCES");
    assert!(world.exists("~/by-hand") && !world.exists("~/leaked"));
    world.unguarded().assert_makes("~/leaked", &["bash", "-c", "ctest ~/leaked"]);
}
