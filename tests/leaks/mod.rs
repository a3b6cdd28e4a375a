//! The table of leaks. Each row first runs unguarded, to show that the leak is real. Then, on every
//! lane and from a static build, it must be refused, leave the live thing alone, and be reported
//! alike. Under shadow mode, a write must do the same harmlessly.

mod connect_is_refused;
mod exec_is_refused;
mod read_is_refused;
mod scene;
mod signal_is_refused;
mod write_is_diverted;
mod write_is_refused;

use crate::support::kernel::{has_kernel_lane, lanes_here};
use crate::support::{Build, LANES, LEAKED, Launch, Leak, OWN_ERROR, Outcome, compile};
use scene::Scene;

/// A line of shell that leaks once. [`Scene`] lists the files and variables that it can use.
struct Case {
    kind: &'static str,
    target: &'static str,
    script: String,
    options: &'static [&'static str],
    /// The leak is a call by `calls.c`, which prints the error and has a static build.
    is_one_call: bool,
    lanes: &'static [&'static str],
    /// The errors that the call gives on kernels that lack it.
    missing_with: Vec<&'static str>,
    /// The values of `--shadow` that can't divert this write.
    refused_by: &'static [&'static str],
    /// The error that the call gives under the overlay alone.
    fails_on_overlay_with: Option<&'static str>,
}

/// A leak of one kind into one target. A target that ends in `*` gives only how the name begins.
fn leak(kind: &'static str, target: &'static str) -> Case {
    Case {
        kind,
        target,
        script: String::new(),
        options: &[],
        is_one_call: false,
        lanes: &LANES,
        missing_with: Vec::new(),
        refused_by: &[],
        fails_on_overlay_with: None,
    }
}

impl Case {
    fn by_call(self, arguments: &str) -> Self {
        Self { script: format!(r#"exec "$CALLS" {arguments}"#), is_one_call: true, ..self }
    }

    fn by_shell(self, script: &str) -> Self {
        Self { script: format!("{script}; exit 0"), ..self }
    }

    fn with(self, options: &'static [&'static str]) -> Self {
        Self { options, ..self }
    }

    fn unseen_by_the_shim(self) -> Self {
        Self { lanes: &["kernel", "both"], ..self }
    }

    fn unseen_by_the_kernel_lane(self) -> Self {
        Self { lanes: &["shim", "both"], ..self }
    }

    /// A kernel that lacks the call fails the control with `error`. Its version does not tell whether it
    /// does. The guard judges a call before the kernel sees it, so all else is checked on every kernel.
    fn or_missing_with(mut self, error: &'static str) -> Self {
        self.missing_with.push(error);
        self
    }

    /// The write does not follow `$HOME`.
    fn past_a_throwaway_home(self) -> Self {
        Self { refused_by: &["home"], ..self }
    }

    fn failing_on_overlay_with(self, error: &'static str) -> Self {
        Self { fails_on_overlay_with: Some(error), ..self }
    }

    fn never_diverted(self) -> Self {
        Self { refused_by: &["home", "overlay"], ..self }
    }

    fn run(&self, scene: &Scene, launch: Launch, build: Build) -> Outcome {
        let mut launch = scene.furnish(launch).env("CALLS", &compile("calls", build));
        for option in self.options {
            launch = launch.options(&[&scene.expand(option)]);
        }
        if self.kind == "exec" {
            // Whatever the guard does, a search must never get as far as a real kubectl.
            launch = launch.env("PATH", &scene.world.path("~/bin"));
        }
        launch.sh(&self.script)
    }
}

fn check(case: Case) {
    let control = Scene::new();
    let run = case.run(&control, control.world.unguarded(), Build::Dynamic);
    let control_output = run.stdout.clone();
    let is_missing = case.missing_with.contains(&run.stdout.trim_end());
    assert!(control.was_touched(&run) || is_missing, "unguarded, this is no leak{run}");

    let scene = Scene::new();
    let mut ways: Vec<_> = lanes_here(case.lanes).into_iter().map(|lanes| (lanes, Build::Dynamic)).collect();
    if ways.is_empty() {
        // Only the kernel lane sees this leak, and asking for that lane here must start nothing.
        let run = case.run(&scene, scene.world.guarded(&["--lanes", "both"]), Build::Dynamic);
        assert!(!scene.was_touched(run.assert_status(OWN_ERROR)), "{run}");
        return;
    }
    if case.is_one_call && has_kernel_lane() {
        ways.push(("both", Build::Static));
    }
    let mut first_entry = None;
    for (lanes, build) in ways {
        let run = case.run(&scene, scene.world.guarded(&["--lanes", lanes]), build);
        assert!(!scene.was_touched(&run), "the {build:?} build got through{run}");
        check_refusal(&case, &scene, &run);

        let leak = run.only_leak();
        let entry = (leak.call, leak.locus, leak.rule);
        assert_eq!(first_entry.get_or_insert(entry.clone()), &entry, "the lanes disagree{run}");
    }
    if case.kind == "write" {
        write_is_diverted::check(case, &scene, &control_output);
    }
}

fn check_target(case: &Case, scene: &Scene, leak: &Leak, run: &Outcome) {
    let target = scene.expand(case.target);
    match target.strip_suffix('*') {
        Some(start) => assert!(leak.target.starts_with(start), "wrong target{run}"),
        None => assert_eq!(leak.target, target, "wrong target{run}"),
    }
    assert_eq!(leak.kind, case.kind, "{run}");
}

fn check_refusal(case: &Case, scene: &Scene, run: &Outcome) {
    let leak = run.assert_status(LEAKED).only_leak();
    check_target(case, scene, &leak, run);
    assert!(leak.blocked, "{run}");
    if case.is_one_call {
        run.assert_stdout(if case.kind == "signal" { "EPERM" } else { "EACCES" });
        assert_eq!(leak.count, 1, "one call counts once{run}");
    }
}
