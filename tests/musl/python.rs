//! Names and source lines, from a Python that is built against musl.

use serde_json::Value;

use crate::root::{guarded, program, unguarded};
use crate::support::{Build, LANES, Outcome, World};

fn project(folder: &str) -> World {
    let world = World::new();
    world.copy_project(folder);
    world
}

fn leak_into(run: &Outcome, name: &str) -> Value {
    let report = run.json();
    let is_it = |leak: &&Value| leak["target"].as_str().unwrap().ends_with(&format!("/{name}"));
    report["leaks"].as_array().unwrap().iter().find(is_it).unwrap_or_else(|| panic!("no leak into {name}{run}")).clone()
}

#[test]
fn pytest_fails_the_test_and_the_report_has_its_name_and_line() {
    let world = project("source-lines/python");
    let pytest = "python3 -m pytest -q";
    for lanes in LANES {
        let run = guarded(&world, &["--lanes", lanes]).env("PYTHONPATH", "env/site-packages").sh(pytest);
        let leak = leak_into(run.assert_stdout_has("1 failed"), "direct");
        assert_eq!([&leak["test"], &leak["at"]], ["test_store.py::test_saves", "acme/store.py:14 in save"], "{run}");
        assert!(!world.exists("~/direct"));
    }
    unguarded(&world).env("PYTHONPATH", "env/site-packages").sh(pytest).assert_status(0);
    assert!(world.exists("~/direct"));
}

#[test]
fn a_threads_leak_and_an_exec_have_their_lines() {
    let world = project("source-lines/python");
    world.stand_in("~/bin/kubectl");
    world.stand_in("~/bin/helm");
    for lanes in LANES {
        let run = guarded(&world, &["--lanes", lanes]).sh("PYTHONPATH=env/site-packages python3 main.py");
        for (name, line) in [("kubectl", "28 in several"), ("thread", "36 in in_thread"), ("helm", "38 in in_thread")] {
            assert_eq!(leak_into(&run, name)["at"], format!("acme/store.py:{line}"), "{run}");
        }
    }
}

#[test]
fn a_childs_leak_has_the_test_and_the_line_that_started_it() {
    let world = project("source-lines/children/python");
    world.install(&crate::support::fixture("musl/git"), "~/bin/git");
    for lanes in LANES {
        let run = guarded(&world, &["--lanes", lanes]).sh("python3 -m unittest test_tool");
        let leak = leak_into(&run, ".gitconfig");
        assert!(leak["test"].as_str().unwrap().ends_with("test_configures"), "{run}");
        assert_eq!(leak["at"], "test_tool.py:6 in configure", "{run}");
    }
}

#[test]
fn auto_guards_pytest_whether_or_not_its_parent_has_hooks() {
    let world = project("pytest-plugin");
    let static_parent = format!("{} execvp", program(&world, "launch", Build::Static));
    for parent in ["timeout 60", &static_parent] {
        let run = unguarded(&world).sh(&format!("testfence auto -- {parent} python3 -m pytest -o addopts="));
        run.assert_stdout_has("1 failed, 1 passed").assert_stderr_has("leak: test_home.py::test_leaks");
        assert!(!world.exists("~/leaked"));
    }
    unguarded(&world).sh("testfence auto -- touch ~/by-hand").assert_status(0);
    assert!(world.exists("~/by-hand"));
}
