//! node-tap, under the checks that the default target has for the other harnesses that start a process for each file.

#[path = "../runners/compare.rs"]
mod compare;

use self::compare::{assert_names, assert_prints_as_unguarded};
use crate::harness::Blamed::{NamedAndFailed, Nobody};
use crate::harness::Pattern::{Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use crate::harness::{self, Row, Run};
use crate::naming::{self, Runner};
use crate::support::{World, fixture, node_packages, path_with_set};

const OWN_PROCESS: &str = "each test is a process of its own, whose threads end with it";

/// A line of shell that gives the project the set's packages.
fn link_packages() -> &'static str {
    path_with_set("tap");
    format!("ln -s '{}' .", node_packages(Some("tap"))).leak()
}

fn project() -> World {
    let world = naming::project("tap");
    world.prepare(link_packages());
    world
}

#[test]
fn a_file_is_named_and_failed() {
    naming::names_and_fails(Runner {
        folder: "tap",
        build: link_packages(),
        parallel: &[(
            "node_modules/.bin/tap --disable-coverage --allow-empty-coverage -R tap -j3 test/*.js",
            "test/{}.js",
        )],
        failed: &["not ok", "test/{}.js"],
        ..naming::USUAL
    });
}

#[test]
fn the_patterns_name_no_bystander() {
    harness::check(Row {
        folder: "harnesses",
        set: Some("tap"),
        furnish: |world| {
            world.install(&fixture("patterns/ctest/tests.bash"), "tests.bash");
            world.prepare("sh make-tests.sh && echo {} >package.json");
            world.prepare("for test in t/*.sh; do cp by-tap.js ${test%sh}js; done");
        },
        build: link_packages(),
        runs: &[
            Run {
                command: "tap --disable-coverage --allow-empty-coverage -R tap -j1 t/leftover_*.js &&
                          tap --disable-coverage --allow-empty-coverage -R tap t/worker_innocent.js &&
                          tap --disable-coverage --allow-empty-coverage -R tap t/worker_guilty.js",
                name: "t/{}.js",
                failed: &["not ok", "t/{}.js"],
                expected: &[(Leftover, Nobody), (Worker, Nobody)],
            },
            Run {
                command: "tap --disable-coverage --allow-empty-coverage -R tap -j2 t/overlap_*.js",
                name: "t/{}.js",
                failed: &["not ok", "t/{}.js"],
                expected: &[(Overlap, NamedAndFailed)],
            },
        ],
        lacks: &[
            (Timer, OWN_PROCESS),
            (Spawner, OWN_PROCESS),
            (Pool, OWN_PROCESS),
            (Retry, "it never tries a test again"),
        ],
        ..harness::USUAL
    });
}

#[test]
fn todo_does_not_excuse_a_leak_and_the_script_before_is_no_test() {
    let script = "node_modules/.bin/tap -R tap --before before.js excuses/todo.js";
    let run = assert_names(&project(), script, &[("before", "nobody"), ("todo", "excuses/todo.js")]);
    run.assert_stdout_has("not ok 1 - excuses/todo.js");
}

#[test]
fn it_prints_as_unguarded() {
    let script = "node_modules/.bin/tap -R tap clean/fails.js | grep -E '^ *(#|ok|not ok|exitCode|[0-9])'";
    assert_prints_as_unguarded(&project(), script, "not ok 1 - clean/fails.js");
}
