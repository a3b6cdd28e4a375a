//! RSpec's corners.

use crate::support::{LEAKED, World, table};

fn project() -> World {
    let world = World::new();
    world.copy_project("runners/rspec-corners");
    world
}

#[test]
fn neither_pending_nor_skip_excuses_a_leak() {
    let world = project();
    let run = world.guarded(&[]).run(&["rspec", "excuses.rb"]);
    let expected = [
        ("pending", "excuses.rb > acme is pending"),
        ("skips", "excuses.rb > acme skips"),
        ("thread", "excuses.rb > acme has a thread"),
    ];
    run.assert_status(1).assert_blamed(&world, &expected).assert_stdout_has("4 examples, 3 failures, 1 pending");
    assert!(!world.exists("~/pending"));
    world.unguarded().assert_makes("~/pending", &["rspec", "excuses.rb"]);
}

#[test]
fn after_an_error_of_its_own_the_adapter_steps_aside() {
    let world = project();
    let run = world.guarded(&[]).env("TESTFENCE_LOG", "log").run(&["rspec", "breaks_the_adapter.rb"]);
    run.assert_status(LEAKED).assert_stdout_has("2 examples, 0 failures").assert_stderr_has("stepped aside");
    run.assert_blamed(&world, &[("first", "breaks_the_adapter.rb > acme leaks"), ("second", "nobody")]);
    assert!(world.read("log").contains("RSpec: RuntimeError: a broken patch"));
}

/// The suite has a hook that fails, so that a backtrace is printed.
fn prints_as_unguarded(script: &str) {
    let (world, script) = (project(), format!("{script} 2>&1 | grep -v '^Finished in'"));
    let control = world.unguarded().sh(&script);
    control.assert_stdout_has("2 examples, 1 failure");
    world.guarded(&[]).sh(&script).assert_clean().assert_stdout(control.stdout.trim_end());
}

table! { prints_as_unguarded;
    the_adapter_causes_no_warning_and_is_in_no_backtrace: "RUBYOPT=-w rspec --warnings clean.rb",
    the_adapter_is_not_counted_by_coverage: "rspec -r ./coverage_helper clean.rb",
    the_adapter_is_not_counted_by_simplecov: "rspec -r ./simplecov_helper clean.rb",
}
