//! In nested runs, both policies hold.

use crate::support::{Build, LANES, OWN_ERROR, Outcome, Report, TESTFENCE, World, compile};

fn nested(world: &World, outer: &[&str], inner: &[&str], script: &str) -> (Outcome, Report) {
    let command = [&[TESTFENCE, "--json", "inner.json"], inner, &["--", "sh", "-c", script]].concat();
    let run = world.guarded(outer).run(&command);
    assert!(world.exists("inner.json"), "the inner run wrote no report{run}");
    (run, Report::parse(&world.read("inner.json")))
}

#[test]
fn a_clean_inner_run_is_no_leak_of_the_outer() {
    for lanes in LANES {
        let (outer, inner) = nested(&World::new(), &["--lanes", lanes], &[], "touch file");
        outer.assert_clean();
        assert!(inner.leaks.is_empty());
    }
}

#[test]
fn each_run_refuses_and_reports_what_its_own_policy_makes_live() {
    for lanes in LANES {
        let world = World::new();
        let options = ["--lanes", lanes, "--live", "outer"];
        let script = "mkdir outer inner free; env -i /bin/mkdir outer inner";
        let (outer, inner) = nested(&world, &options, &["--live", "inner"], script);
        assert!(!world.exists("outer") && !world.exists("inner") && world.exists("free"), "{outer}");
        outer.assert_leak("write", &world.path("outer"));
        let inner = Vec::from_iter(inner.leaks.into_iter().map(|leak| leak.target));
        assert_eq!(inner, [world.path("inner")], "{outer}");
    }
}

#[test]
fn an_inner_run_cannot_loosen_the_outer_policy() {
    for lanes in LANES {
        let world = World::new();
        for inner in [["--allow", &world.path("~")], ["--mode", "audit"]] {
            let (outer, _) = nested(&world, &["--lanes", lanes], &inner, "mkdir ~/.acme");
            outer.assert_leak("write", &world.path("~/.acme"));
            assert!(!world.exists("~/.acme"), "{outer}");
        }
    }
}

#[test]
fn the_outer_kernel_lane_still_sees_a_static_program() {
    let world = World::new();
    let command = [&*compile("create", Build::Static), &world.path("~/.acme")];
    world.guarded(&[]).assert_refuses("~/.acme", &[&[TESTFENCE, "--"][..], &command].concat());
    world.unguarded().assert_makes("~/.acme", &command);
}

#[test]
fn the_outermost_of_eight_runs_still_holds_and_a_ninth_is_an_error() {
    let world = World::new();
    let inside =
        |runs: usize, script| [[TESTFENCE, "--allow", "~", "--"].repeat(runs), vec!["sh", "-c", script]].concat();
    let launch = world.guarded(&["--lanes", "shim"]);
    launch.assert_stops("~/.acme", &inside(7, "mkdir ~/.acme"));
    launch.run(&inside(8, "touch ran")).assert_status(OWN_ERROR).assert_stderr_has("nested only 8 deep");
    assert!(!world.exists("ran"));
}
