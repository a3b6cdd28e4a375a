//! A program may change its environment in one thread while the shim works in another.

use crate::support::{Build, World, compile, table};

const SHIM_LANES: [&str; 2] = ["shim", "both"];

/// A project whose `[env]` section watches the variables that begin with `MYAPP_`.
fn project_with_watched_variables() -> World {
    let world = World::new();
    world.copy_project("isolation/env-contract");
    world.write(".env", "MYAPP_LEVEL=1\nMYAPP_COLOUR=red\n");
    world
}

fn survives((world, case): (World, &str)) {
    let command = [&compile("environment", Build::Dynamic), case];
    world.unguarded().run(&command).assert_status(0).assert_stdout("ok");
    for lanes in SHIM_LANES {
        world.guarded(&["--lanes", lanes]).run(&command).assert_clean().assert_stdout("ok");
    }
}

table! { survives;
    setenv_does_not_crash_a_thread_that_connects: (World::new(), "setenv_beside_connect"),
    setenv_does_not_crash_another_setenv_under_an_env_contract:
        (project_with_watched_variables(), "setenv_beside_setenv"),
}

fn names_the_test((variable, suffix): (&str, &str)) {
    let program = compile("environment", Build::Dynamic);
    for lanes in SHIM_LANES {
        let world = World::new();
        let script = format!("cd; {variable}='inherited{suffix}' {program} rename_test {variable} '{suffix}'");
        let expected = [
            ("1-inherited", "inherited"),
            ("2-set", "set"),
            ("3-kept", "set"),
            ("4-put", "put"),
            // Where the variable is gone, the controller falls back on its value at exec.
            ("5-unset", "inherited"),
            ("6-default", "default"),
            ("7-cleared", "inherited"),
        ];
        let before = world.snapshot();
        world.guarded(&["--lanes", lanes]).sh(&script).assert_blamed(&world, &expected);
        before.assert_unchanged();
        world.unguarded().sh(&script).assert_status(0);
        before.assert_changed();
    }
}

table! { names_the_test;
    testfence_test_names_the_test_however_it_is_changed: ("TESTFENCE_TEST", ""),
    pytest_current_test_names_the_test_however_it_is_changed: ("PYTEST_CURRENT_TEST", " (call)"),
}

#[test]
fn a_name_that_other_threads_keep_changing_is_never_a_mix_of_two() {
    let world = World::new();
    let run = world.guarded(&[]).sh(&format!("cd; {} rename_test_in_threads", compile("environment", Build::Dynamic)));
    let (whole, leaks) = (["first".to_owned(), "a".repeat(200), "b".repeat(200)], run.report().leaks);
    assert_eq!(leaks.iter().map(|leak| leak.count).sum::<u64>(), 200, "{run}");
    assert!(leaks.iter().all(|leak| leak.test.as_ref().is_some_and(|name| whole.contains(name))), "{run}");
}

#[test]
fn a_default_for_a_watched_variable_counts_only_if_it_takes_effect() {
    let (world, program) = (project_with_watched_variables(), compile("environment", Build::Dynamic));
    let count_after = |earlier| {
        // The first leak is that `env` sets the variable, which the program then inherits.
        let run =
            world.guarded(&[]).run(&["env", "MYAPP_NEW=inherited", &program, "set_default", "MYAPP_NEW", earlier]);
        run.report().leaks.iter().map(|leak| leak.count).sum::<u64>()
    };
    assert_eq!(["nothing", "unsetenv", "clearenv"].map(count_after), [1, 2, 2]);
}
