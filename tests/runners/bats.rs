//! bats's corners. The `tools` target includes this file too, for a recent bats.

use crate::support::{Launch, World, path_with_set};

fn project() -> World {
    let world = World::new();
    world.copy_project("runners/bats-corners");
    world
}

fn with_bats(launch: Launch) -> Launch {
    if env!("CARGO_CRATE_NAME") == "tools" { launch.env("PATH", &path_with_set("go")) } else { launch }
}

#[test]
fn a_test_is_named_as_it_was_written() {
    let world = project();
    let run = with_bats(world.guarded(&[])).run(&["bats", "names.bats"]);
    let expected = [
        ("1", "names.bats > saves_config"),
        ("2", "names.bats > a-b_c -5f"),
        ("3", "names.bats > café – 100% sure"),
        ("4", "names.bats > by_comment"),
        ("5", "names.bats > mocks builtins"),
    ];
    run.assert_status(1).assert_blamed(&world, &expected);
    assert!(!run.stdout.contains("\nok ") && !world.exists("~/1"), "{run}");
    with_bats(world.unguarded()).assert_makes("~/1", &["bats", "names.bats"]);
}

#[test]
fn retries_and_traces_print_as_unguarded() {
    let (world, script) = (project(), "bats --trace clean.bats 2>&1");
    let control = with_bats(world.unguarded()).sh(script);
    control.assert_status(1).assert_stdout_has("\nok 1 passes on its second try");
    let run = with_bats(world.guarded(&[])).sh(script);
    assert!(run.assert_status(1).assert_stdout(control.stdout.trim_end()).report().leaks.is_empty(), "{run}");
}

#[test]
fn the_adapter_steps_aside_in_a_bats_that_it_does_not_know() {
    let world = project();
    let run = world.guarded(&[]).env("TESTFENCE_LOG", "log").run(&["bash", "unknown/bats-exec-test"]);
    run.assert_clean().assert_stdout("ok 1").assert_stderr_has("stepped aside");
    assert!(world.read("log").contains("bats: the adapter does not know this version"));
}
