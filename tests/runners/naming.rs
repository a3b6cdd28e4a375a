//! Runs one runner's row of the table in `mod.rs`. It needs only `support`, so the `tools` target can include it too.

use crate::support::{Launch, Outcome, World, fixture, tool};

const LEAKERS: [&str; 2] = ["child", "swallows"];

/// In each text, `{}` stands for one of the three tests.
pub struct Runner {
    pub folder: &'static str,
    /// Programs to look for first, since the shell would show a missing one only as status 127.
    pub needs: &'static [&'static str],
    /// A line of shell to run first.
    pub build: &'static str,
    /// Lines of shell that run the suite, each with the name that the report gives a test.
    pub serial: &'static [(&'static str, &'static str)],
    /// Likewise, but the three tests wait for each other.
    pub parallel: &'static [(&'static str, &'static str)],
    /// What one line of the runner's output has for a test that failed.
    pub failed: &'static [&'static str],
    pub lanes: &'static [&'static str],
}

pub const USUAL: Runner =
    Runner { folder: "", needs: &[], build: "", serial: &[], parallel: &[], failed: &[], lanes: &["auto", "shim"] };

pub fn project(folder: &str) -> World {
    let world = World::new();
    world.copy_project(&format!("runners/{folder}"));
    world.install(&fixture("runners/meet"), "~/bin/meet");
    world.install(&fixture("runners/acme.cjs"), "acme.cjs");
    if folder == "vitest" {
        let package = tool("vitest").replace("/.bin/", "/");
        world.symlink(&package, "node_modules/vitest");
    }
    world
}

fn has_line(run: &Outcome, pieces: &[&str], test: &str) -> bool {
    let mut lines = run.stdout.lines().chain(run.stderr.lines());
    lines.any(|line| pieces.iter().all(|piece| line.contains(&piece.replace("{}", test))))
}

pub fn names_and_fails(runner: Runner) {
    for program in runner.needs {
        tool(program);
    }
    let world = project(runner.folder);
    world.prepare(runner.build);
    let serial = runner.serial.iter().map(|way| (way, String::new()));
    let ways = Vec::from_iter(serial.chain(runner.parallel.iter().map(|way| (way, world.path("$TMPDIR/meeting")))));
    let start = |launch: Launch, script: &str, meeting: &str| {
        world.prepare("rm -rf $TMPDIR/meeting");
        launch.env("MEETING", meeting).env("NO_COLOR", "1").sh(script)
    };

    let ((script, _), meeting) = &ways[0];
    start(world.unguarded(), script, meeting).assert_status(0);
    world.prepare("rm -r ~/child ~/swallows");

    for ((script, name), meeting) in &ways {
        for lanes in runner.lanes {
            // GNU parallel, which bats uses, keeps notes of its own in the home.
            let launch = world.guarded(&["--lanes", lanes, "--allow", "~/.parallel"]);
            let run = start(launch, &format!("{script} || echo the runner failed"), meeting);
            let blamed = run.assert_stdout_has("the runner failed").blamed(&world);
            assert_eq!(blamed.len(), LEAKERS.len(), "{blamed:?}{run}");
            for ((target, test), leaker) in blamed.iter().zip(LEAKERS) {
                let expected = name.replace("{}", leaker);
                let is_named = *test == expected || expected.ends_with("(line ") && test.starts_with(&expected);
                assert!(target == leaker && is_named, "{blamed:?}{run}");
                assert!(has_line(&run, runner.failed, leaker), "the runner did not fail {leaker}{run}");
                assert!(!world.exists(&format!("~/{leaker}")), "{run}");
            }
            assert!(!world.exists("$TMPDIR/meeting/missed"), "the tests did not overlap{run}");
            assert!(!has_line(&run, runner.failed, "innocent"), "a bystander failed{run}");
        }
    }
}
