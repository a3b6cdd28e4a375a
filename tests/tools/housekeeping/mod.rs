//! A tool's own housekeeping is no leak, and `--isolate` keeps the tool working. What a test does to the same folders
//! stays a leak. Each row runs one real tool, with no network.

mod browsers;
mod javascript;
mod others;
mod python;

use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use crate::support::{AS_NOBODY, Launch, Outcome, World, fixture, path_with_set, repository, with_two_users};

const SET: &str = "housekeeping";
/// A browser's first start is slow on a busy machine.
const DEADLINE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
struct Row {
    /// A folder under `fixtures/toolchains/housekeeping`. Its test prints a line that says which environment it ran with.
    project: &'static str,
    /// A line of shell for what a user does once, and without the guard.
    set_up: &'static str,
    /// A line of shell that runs the project's test.
    command: &'static str,
    damage: Damage,
    /// Whether the tool finds, under `--isolate`, the environment that it made in the real home. If not, it makes another.
    keeps_environment: bool,
}

/// What the project's test does to one of the tool's files, when it is asked to.
#[derive(Clone, Copy)]
enum Damage {
    Write(&'static str),
    /// In the cache directory, where anyone may write.
    Remove(&'static str),
}

impl Row {
    const fn new(project: &'static str, command: &'static str, damage: Damage) -> Self {
        Self { project, set_up: "true", command, damage, keeps_environment: true }
    }

    const fn after(self, set_up: &'static str) -> Self {
        Self { set_up, ..self }
    }

    fn world(self) -> World {
        let world = World::new();
        world.copy_project(&format!("toolchains/housekeeping/{}", self.project));
        world
    }

    /// Runs the command, which has to succeed without a leak, and returns what its test ran with.
    #[track_caller]
    fn assert_clean(self, launch: &Launch) -> String {
        let outcome = run(launch, self.command);
        outcome.assert_clean();
        ran_with(&outcome)
    }
}

fn check(row: Row) {
    with_two_users(|| {
        hide_system();
        check_as_root(row);
        check_as_ordinary_user(row);
    });
}

fn check_as_root(row: Row) {
    let world = row.world();
    run(&with_tools(&world, world.unguarded()), row.set_up).assert_status(0);
    let guarded = with_tools(&world, world.guarded(&[]));
    let in_fresh_home = row.assert_clean(&guarded);
    assert_eq!(row.assert_clean(&guarded), in_fresh_home, "in a used home");

    let isolated = row.assert_clean(&guarded.clone().options(&["--isolate"]));
    assert_eq!(isolated == in_fresh_home, row.keeps_environment, "{in_fresh_home}, and under --isolate {isolated}");

    let (order, place) = match row.damage {
        Damage::Write(place) => ("to-write", place),
        Damage::Remove(place) => ("to-remove", place),
    };
    if !world.exists(place) {
        world.write(place, "");
    }
    world.write(order, world.path(place));
    let contents = || fs::read(world.path(place)).ok();
    let before = contents();
    let leaking = run(&guarded, row.command);
    leaking.assert_blocked("write", &world.path(place));
    assert_eq!(contents(), before, "the file changed{leaking}");

    let control = run(&with_tools(&world, world.unguarded()), row.command);
    assert_eq!(ran_with(control.assert_status(0)), in_fresh_home, "without the guard");
    assert_ne!(contents(), before, "the test does no damage{control}");
}

/// This user has what a desktop session has: a runtime directory, and a message bus in it.
fn check_as_ordinary_user(row: Row) {
    let world = row.world();
    world.prepare(r#"mkdir -m 700 "$WORLD/run""#);
    let (runtime, bus) = (world.path("$WORLD/run"), world.path("$WORLD/run/bus"));
    let listener = UnixListener::bind(&bus).unwrap();
    thread::spawn(move || listener.incoming().for_each(drop));

    let guarded = with_tools(&world, world.guarded_as_nobody(&[]))
        .env("XDG_RUNTIME_DIR", &runtime)
        .env("DBUS_SESSION_BUS_ADDRESS", &format!("unix:path={bus}"));
    run(&with_tools(&world, world.unguarded()).under(&AS_NOBODY), row.set_up).assert_status(0);
    let in_fresh_home = row.assert_clean(&guarded);
    assert_eq!(row.assert_clean(&guarded), in_fresh_home, "in a used home");
}

/// Puts the set's tools on `PATH`, and the set's folder in `$SET`.
fn with_tools<'a>(world: &World, launch: Launch<'a>) -> Launch<'a> {
    // Other users can't search the developer's own folders, and some tools take that for an error.
    let path = path_with_set(SET);
    let (sets, _) = path.split_once(&format!(":{}", repository("target/tools/venv/bin"))).unwrap();
    launch
        .env("PATH", &format!("{}:{sets}:/usr/local/bin:/usr/bin:/bin", world.path("~/bin")))
        .env("SET", &repository(&format!("target/tools/sets/{SET}")))
        .env("FIXTURES", &fixture("toolchains/housekeeping"))
}

#[track_caller]
fn run(launch: &Launch, script: &str) -> Outcome {
    launch.spawn(&["/bin/sh", "-c", script]).wait_up_to(DEADLINE)
}

#[track_caller]
fn ran_with(outcome: &Outcome) -> String {
    let found = outcome.stdout.lines().find_map(|line| Some(line.split_once("ran with ")?.1));
    found.unwrap_or_else(|| panic!("the test did not run{outcome}")).to_owned()
}

fn hide_system() {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap().display().to_string();
    let needed = [repository(""), target, repository("target/tools")];
    let real = needed.map(|folder| fs::canonicalize(folder).expect("run scripts/setup --set housekeeping"));
    let status = Command::new(fixture("toolchains/housekeeping/hide-system")).args(real).status().unwrap();
    assert!(status.success(), "can't hide the system's folders");
}
