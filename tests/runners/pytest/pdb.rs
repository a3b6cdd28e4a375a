//! `pytest --pdb` stops at a leak that the test has swallowed.

use crate::support::{Outcome, World, table};

fn debug(world: &World, test: &str, input: &str) -> Outcome {
    world.copy_project("pytest-pdb");
    world.guarded(&[]).stdin(input).run(&["pytest", "--pdb", &format!("test_acme.py::{test}")])
}

fn stops_at((test, place, name): (&str, &str, &str)) {
    let world = World::new();
    let run = debug(&world, test, "p 'name=' + name\ncontinue\n");
    run.assert_status(1).assert_stdout_has(place).assert_stdout_has(&format!("'name={name}'"));
    assert_eq!(run.stdout.matches("entering PDB").count(), 1, "{run}");
    assert!(!world.exists(&format!("~/{name}")));
}

table! { stops_at;
    it_stops_at_the_leaking_line: ("test_in_a_helper", "test_acme.py(11)save()", "from-a-helper"),
    it_stops_at_the_line_that_ran_a_leaking_child: ("test_in_a_child", "test_acme.py(23)test_in_a_child()", "from-a-child"),
    it_stops_in_the_test_for_a_threads_leak: ("test_in_a_thread", "test_acme.py(31)test_in_a_thread()", "from-a-thread"),
}

#[test]
fn the_callers_frames_and_the_later_leaks_are_kept() {
    let run = debug(&World::new(), "test_in_a_helper", "up\ncontinue\n");
    run.assert_stdout_has("test_acme.py(16)test_in_a_helper()").assert_stdout_has("~/later");
}

#[test]
fn a_clean_test_neither_stops_nor_notices() {
    let run = debug(&World::new(), "test_is_clean", "");
    assert!(!run.assert_clean().stdout.contains("PDB"), "{run}");
    assert!(!run.stderr.contains("warning"), "{run}");
}
