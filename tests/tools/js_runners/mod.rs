//! ava, Playwright Test, `bun test` and `deno test`. Each has a module of its own, which runs the two tables that all
//! runners share, and the checks below.

mod ava;
mod bun;
mod deno;
mod playwright;

use crate::harness::{self, Row};
use crate::naming::{self, Runner};
use crate::support::{Launch, Outcome, World, fixture, node_packages, path_with_set};

const SET: &str = "javascript";

/// A line of shell that links the packages which the suites import into the project.
fn link_packages() -> String {
    let packages = node_packages(Some(SET));
    format!("mkdir node_modules && ln -s '{packages}/ava' '{packages}/@playwright' node_modules")
}

/// Runs a row of the table in `runners/mod.rs`, with the set's tools.
fn names_and_fails(runner: Runner) {
    let with_set = |ways: &[(&str, &'static str)]| {
        let line = |script| &*format!("export PATH=~/bin:'{}'; {script}", path_with_set(SET)).leak();
        &*Vec::from_iter(ways.iter().map(|&(script, name)| (line(script), name))).leak()
    };
    let (serial, parallel) = (with_set(runner.serial), with_set(runner.parallel));
    naming::names_and_fails(Runner { build: link_packages().leak(), serial, parallel, ..runner });
}

/// The start of a row of the table in `runners/patterns`.
fn patterns() -> Row {
    let furnish = |world: &World| world.prepare(&link_packages());
    Row { folder: "javascript", set: Some(SET), furnish, ..harness::USUAL }
}

fn project(folder: &str) -> World {
    let world = naming::project(folder);
    world.install(&fixture("runners/look.mjs"), "look.mjs");
    world.install(&fixture("runners/javascript/leak.cjs"), "leak.cjs");
    world.prepare(&link_packages());
    world
}

fn run(launch: Launch, command: &str) -> Outcome {
    launch.env("PATH", &path_with_set(SET)).env("NO_COLOR", "1").sh(&format!("{{ {command}; }} 2>&1"))
}

/// Checks that a suite with no leak prints and ends as it does unguarded. Returns the guarded run.
fn prints_as_unguarded(world: &World, command: &str) -> Outcome {
    let (control, outcome) = (run(world.unguarded(), command), run(world.guarded(&[]), command));
    assert!(outcome.assert_status(control.status).report().leaks.is_empty(), "{outcome}");
    assert!(!outcome.stderr.contains("warning"), "{outcome}");
    assert_eq!(without_times(&outcome.stdout), without_times(&control.stdout), "{outcome}{control}");
    outcome
}

/// Takes each duration, such as `(12ms)` or `[0.05ms]`, off the end of its line. Some runners print only long ones.
fn without_times(output: &str) -> Vec<&str> {
    let is_time = |text: &str| text.starts_with(char::is_numeric) && (text.ends_with("s)") || text.ends_with("s]"));
    let lines = output.lines().map(|line| match line.rsplit_once(['(', '[']) {
        Some((start, end)) if is_time(end) => start.trim_end(),
        _ => line,
    });
    lines.collect()
}

/// A suite whose leaks each make a folder in the home.
struct Leaks<'a> {
    command: &'a str,
    /// Each folder, in order, with the name that the report gives its leak.
    names: &'a [(&'a str, &'a str)],
    /// What a line of the output has for a test that failed, besides that test's title.
    mark: &'a str,
    failed: &'a [&'a str],
    passed: &'a [&'a str],
}

impl Leaks<'_> {
    fn check(&self, world: &World) -> Outcome {
        let control = run(world.unguarded(), self.command);
        control.assert_status(0);
        for (folder, _) in self.names {
            assert!(world.exists(&format!("~/{folder}")), "unguarded, ~/{folder} was not made{control}");
            world.prepare(&format!("rm -r ~/{folder}"));
        }
        let outcome = run(world.guarded(&[]), self.command);
        outcome.assert_failed().assert_blamed(world, self.names);
        assert!(self.names.iter().all(|(folder, _)| !world.exists(&format!("~/{folder}"))), "{outcome}");
        let has_failed = |test| outcome.stdout.lines().any(|line| line.contains(self.mark) && line.contains(test));
        for test in self.failed {
            assert!(has_failed(test), "{test} did not fail{outcome}");
        }
        for test in self.passed {
            assert!(!has_failed(test), "{test} failed{outcome}");
        }
        outcome
    }
}
