//! Until a run has a leak, its tests begin and end without a round trip, and are named all the same.

use crate::support::{Gate, LANES, World, fixture};

#[test]
fn a_clean_test_does_not_wait_for_the_controller() {
    for lanes in ["shim", "both"] {
        let world = World::new();
        let gate = Gate::new(&world);
        let running = world.guarded(&["--lanes", lanes]).spawn(&["bash", &fixture("journal/harness.bash")]);
        let controller = world.wait_for("controller");
        world.prepare(&format!("kill -STOP {controller}"));
        gate.open();
        world.wait_for("done");
        world.prepare(&format!("kill -CONT {controller}"));
        let report = running.wait().assert_clean().json();
        assert_eq!(report["tests"].as_array().unwrap().len(), 41);
        assert_eq!(report["unfinished_tests"][0]["name"], "last");
    }
}

#[test]
fn what_a_test_starts_is_known_as_its_own_however_many_tests_surround_it() {
    let world = World::new();
    world.copy_project("journal");
    let expected = [
        ("child", "test_many.py::test_one[300]"),
        ("fork", "test_many.py::test_one[500]"),
        ("own", "test_many.py::test_one[500]"),
        ("thread", "nobody"),
    ];
    for lanes in LANES {
        let run = world.guarded(&["--lanes", lanes]).run(&["pytest"]);
        run.assert_blamed(&world, &expected).assert_stdout_has("1 failed, 599 passed");
        let tests = run.json()["tests"].as_array().unwrap().clone();
        assert_eq!(tests.iter().filter(|test| test["scope"] != true && test["finished"] == true).count(), 600);
        assert!(expected.iter().all(|(name, _)| !world.exists(&format!("~/{name}"))));
    }
    world.unguarded().run(&["pytest"]).assert_stdout_has("600 passed");
    assert!(expected.iter().all(|(name, _)| world.exists(&format!("~/{name}"))));
}
