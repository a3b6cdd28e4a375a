//! Runs one runner's row of the table. It needs only `support`, so the `tools` target can include it too.

use crate::support::{Launch, Outcome, World, fixture, path_with_set, tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    Timer,
    Spawner,
    Pool,
    Worker,
    Leftover,
    Overlap,
    Retry,
}

impl Pattern {
    const ALL: [Self; 7] =
        [Self::Timer, Self::Spawner, Self::Pool, Self::Worker, Self::Leftover, Self::Overlap, Self::Retry];

    fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// What must come of a pattern's leak.
#[derive(Clone, Copy, PartialEq)]
pub enum Blamed {
    /// The report names the guilty test, and the runner fails it.
    NamedAndFailed,
    /// The report names the guilty test, which need not fail: it may have ended by then.
    Named,
    /// The report names no test.
    Nobody,
}

/// One command. In `name` and `failed`, `{}` stands for a test, such as `timer_guilty`.
pub struct Run {
    /// A line of shell.
    pub command: &'static str,
    /// The name that the report gives a test.
    pub name: &'static str,
    /// What one line of the output has for a test that failed.
    pub failed: &'static [&'static str],
    /// Every pattern that the command runs.
    pub expected: &'static [(Pattern, Blamed)],
}

pub struct Row {
    /// The suite's folder under `fixtures/patterns`.
    pub folder: &'static str,
    /// Programs to look for first, since the shell would show a missing one only as status 127.
    pub needs: &'static [&'static str],
    /// A set of `tests/needs/sets` to put first on `PATH`.
    pub set: Option<&'static str>,
    /// Adds to the project whatever is not in its folder.
    pub furnish: fn(&World),
    /// A line of shell to run first.
    pub build: &'static str,
    /// Options for testfence.
    pub options: &'static [&'static str],
    pub runs: &'static [Run],
    /// The patterns that this runner has no such thing as, each with the reason.
    pub lacks: &'static [(Pattern, &'static str)],
}

pub const USUAL: Row =
    Row { folder: "", needs: &[], set: None, furnish: |_| {}, build: "", options: &[], runs: &[], lacks: &[] };

pub fn check(row: Row) {
    for pattern in Pattern::ALL {
        let is_run = row.runs.iter().flat_map(|run| run.expected).any(|&(other, _)| other == pattern);
        let is_lacking = row.lacks.iter().any(|&(other, reason)| other == pattern && !reason.is_empty());
        assert!(is_run != is_lacking, "the row must either run {pattern:?} or say why the runner lacks it");
    }
    for program in row.needs {
        tool(program);
    }
    let world = World::new();
    world.copy_project(&format!("patterns/{}", row.folder));
    for program in ["signal-event", "await-event"] {
        world.install(&fixture(&format!("patterns/{program}")), &format!("~/bin/{program}"));
    }
    (row.furnish)(&world);
    let start = |mut launch: Launch, command: &str| {
        world.prepare("rm -rf $TMPDIR/events && mkdir $TMPDIR/events");
        if let Some(set) = row.set {
            launch = launch.env("PATH", &format!("{}:{}", world.path("~/bin"), path_with_set(set)));
        }
        let outcome = launch.env("NO_COLOR", "1").sh(command);
        assert!(!world.exists("$TMPDIR/events/missed"), "an event never came{outcome}");
        outcome
    };
    start(world.unguarded(), row.build).assert_status(0);

    for run in row.runs {
        let control = start(world.unguarded(), run.command);
        control.assert_status(0);
        for (pattern, _) in run.expected {
            let live = format!("~/{}", pattern.word());
            assert!(world.exists(&live), "unguarded, {live} was not made{control}");
            world.prepare(&format!("rm -r {live}"));
        }
        check_guarded(&world, run, &start(world.guarded(row.options), run.command));
    }
}

fn check_guarded(world: &World, run: &Run, outcome: &Outcome) {
    let has_failed = |test: &str| {
        let mut lines = outcome.stdout.lines().chain(outcome.stderr.lines());
        lines.any(|line| run.failed.iter().all(|piece| line.contains(&piece.replace("{}", test))))
    };
    let mut expected = Vec::new();
    for &(pattern, blamed) in run.expected {
        let word = pattern.word();
        let guilty = format!("{word}_guilty");
        assert!(!world.exists(&format!("~/{word}")), "~/{word} was made{outcome}");
        assert!(!has_failed(&format!("{word}_innocent")), "{word}_innocent failed{outcome}");
        assert!(blamed != Blamed::NamedAndFailed || has_failed(&guilty), "{guilty} did not fail{outcome}");
        let name = if blamed == Blamed::Nobody { "nobody".to_owned() } else { run.name.replace("{}", &guilty) };
        expected.push((word, name));
    }
    expected.sort();
    assert_eq!(outcome.assert_failed().blamed(world), expected, "{outcome}");
}
