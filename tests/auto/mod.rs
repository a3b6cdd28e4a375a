//! `testfence auto`: runners are guarded, and nothing else is.

mod bystanders;
mod options;
mod runners;
mod terminal;
mod warnings;

use std::fs;

use crate::support::{Launch, Outcome, Report, World, fixture};

/// A world with one of the suites of `fixtures/runners` as its project.
fn project(folder: &str) -> World {
    let world = World::with_testfence_on_path();
    world.copy_project(&format!("runners/{folder}"));
    world.copy_project("auto");
    world.write("pytest.ini", "[pytest]\npython_files = test_*.py");
    world.install(&fixture("runners/meet"), "~/bin/meet");
    world.install(&fixture("runners/acme.cjs"), "acme.cjs");
    world
}

/// Launches a command under `auto`, whose runs leave their reports for [`take_reports`].
fn auto(world: &World) -> Launch<'_> {
    let reports = world.path("$WORLD/reports/{run_id}.json");
    world.mkdir("$WORLD/reports");
    world.unguarded().env("NO_COLOR", "1").under(&["testfence", "auto", "--json", &reports, "--"])
}

fn take_reports(world: &World) -> Vec<Report> {
    let files = fs::read_dir(world.path("$WORLD/reports")).unwrap().map(|entry| entry.unwrap().path());
    let take = |file| {
        let report = Report::parse(&fs::read_to_string(&file).unwrap());
        fs::remove_file(file).unwrap();
        report
    };
    files.map(take).collect()
}

/// There was one run, with both lanes, and it stopped a write to this place. Returns the name of that leak's test.
#[track_caller]
fn assert_stopped_once(world: &World, outcome: &Outcome, place: &str) -> Option<String> {
    let mut reports = take_reports(world);
    assert_eq!(reports.len(), 1, "wrong number of runs{outcome}");
    let report = reports.remove(0);
    assert_eq!(report.lanes, ["shim", "kernel"], "{outcome}");
    assert!(!world.exists(place), "{place} was made{outcome}");
    let leak = report.leaks.into_iter().find(|leak| leak.target == world.path(place) && leak.blocked);
    leak.unwrap_or_else(|| panic!("no leak to {place} was reported{outcome}")).test
}

/// No run was started, and the write to this place went through. The place is then removed.
#[track_caller]
fn assert_unguarded(world: &World, outcome: &Outcome, place: &str) {
    assert!(take_reports(world).is_empty() && world.exists(place), "it was guarded{outcome}");
    world.prepare(&format!("rm -r {place}"));
}
