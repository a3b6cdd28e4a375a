//! A tool may keep its own files in the home, outside any test. These tests have stand-ins for pipenv and pip, and
//! `tests/tools/` has the real tools.

use crate::support::{LANES, LEAKED, World, fixture, table};

const ENVIRONMENTS: &str = ".local/share/virtualenvs";

fn world_with_tools() -> World {
    let world = World::new();
    for name in ["pipenv", "pip", "other"] {
        world.install(&fixture("housekeeping/tool.py"), &format!("~/bin/{name}"));
    }
    world
}

/// In a line of shell, `$E` is pipenv's folder, from the home.
fn is_housekeeping((options, script): (&[&str], &str)) {
    for lanes in LANES {
        let world = world_with_tools();
        world.guarded(options).options(&["--lanes", lanes]).env("E", ENVIRONMENTS).sh(script).assert_clean();
        assert!(world.exists(&format!("~/{ENVIRONMENTS}/app")));
    }
}

table! { is_housekeeping;
    a_tool_may_make_its_folder_and_the_parents_of_that: (&[], "pipenv make $E/new && pipenv move $E/new $E/app"),
    it_may_under_strict_too: (&["--strict"], "pipenv make $E/app"),
    an_installer_may_work_for_it: (&[], "pipenv run sh -c 'pip make $E/app; true'"),
}

fn is_a_leak((options, script, place): (&[&str], &str, &str)) {
    let world = world_with_tools();
    world.mkdir(&format!("~/{ENVIRONMENTS}/old"));
    let place = format!("~/{}", place.replace("$E", ENVIRONMENTS));
    let launch = world.guarded(options).env("E", ENVIRONMENTS);
    launch.assert_stops(&place, &["sh", "-c", script]).assert_status(LEAKED);
}

table! { is_a_leak;
    another_program_may_not_write_there: (&[], "other make $E/app", "$E/app"),
    nor_may_an_installer_on_its_own: (&[], "pip make $E/app", "$E/app"),
    nor_may_the_command_that_the_tool_runs: (&[], "pipenv run other make $E/app", "$E/app"),
    nor_may_an_installer_that_this_command_runs: (&[], "pipenv run other run pip make $E/app", "$E/app"),
    nor_may_a_line_of_shell_that_it_runs: (&[], "pipenv run sh -c 'true > ~/$E/app'", "$E/app"),
    the_tool_may_write_nowhere_else: (&[], "pipenv make .acme", ".acme"),
    nor_may_it_move_its_files_elsewhere: (&[], "pipenv move $E/old .acme", ".acme"),
    a_users_rule_holds_for_the_tool_too: (&["--live", "~/.local"], "pipenv make $E/app", "$E/app"),
    a_harness_that_names_its_test_is_believed: (&[], "TESTFENCE_TEST=one pipenv make $E/app", "$E/app"),
}

#[test]
fn a_tool_may_not_move_a_live_file_into_its_own_folder() {
    let world = world_with_tools();
    world.mkdir(&format!("~/{ENVIRONMENTS}"));
    world.write("~/.acme", "");
    let command = ["pipenv", "move", ".acme", &format!("{ENVIRONMENTS}/app")];
    world.guarded(&[]).run(&command).assert_status(LEAKED).assert_blocked("write", &world.path("~/.acme"));
    assert!(world.exists("~/.acme"));
    world.unguarded().run(&command).assert_status(0);
    assert!(!world.exists("~/.acme"));
}

#[test]
fn what_a_test_does_in_a_tools_folder_is_a_leak_even_through_that_tool() {
    let world = world_with_tools();
    world.copy_project("housekeeping");
    world.mkdir(&format!("~/{ENVIRONMENTS}"));
    let (command, before) = (["pipenv", "run", "pytest"], world.snapshot());
    let run = world.guarded(&[]).run(&command);
    let blamed = [("by-test", "test_tool.py::test_writes"), ("by-tool", "test_tool.py::test_starts_the_tool")];
    let blamed = blamed.map(|(name, test)| (format!("{ENVIRONMENTS}/{name}"), test.to_owned()));
    assert_eq!(run.assert_stdout_has("2 failed").blamed(&world), blamed);
    assert!(before.changes().is_empty());
    world.unguarded().run(&command).assert_stdout_has("2 passed");
    assert!(blamed.iter().all(|(place, _)| world.exists(&format!("~/{place}"))));
}

#[test]
fn explain_says_whose_folder_it_is() {
    let run = World::new().testfence(&["explain", &format!("~/{ENVIRONMENTS}/app")]);
    run.assert_status(LEAKED).assert_stdout_has("pipenv itself may write here");
    let run = World::new().testfence(&["explain", "~/.yarn/bin"]);
    run.assert_status(LEAKED).assert_stdout_has("yarn itself may make this where it is missing");
}
