//! Checks that several runners' corners share. It needs only `support`, so the `tools` target can include it too.

use crate::support::{Outcome, World};

/// Runs a suite that passes, skips and fails by itself. Digits are left out, since some are times.
pub fn assert_prints_as_unguarded(world: &World, script: &str, summary: &str) {
    let script = format!("{{ {script}; }} 2>&1");
    let shape = |run: &Outcome| run.stdout.replace(|letter: char| letter.is_numeric() || letter == ' ', "");
    let control = world.unguarded().sh(&script);
    let run = world.guarded(&[]).sh(&script);
    run.assert_status(control.assert_stdout_has(summary).status).assert_stdout_has(summary);
    assert!(run.report().leaks.is_empty() && !run.stderr.contains("warning"), "{run}");
    assert_eq!(shape(&run), shape(&control), "{run}{control}");
}

/// Runs a suite guarded, and then unguarded to show that its leaks are real. Each is a file in the home and a name.
pub fn assert_names(world: &World, script: &str, expected: &[(&str, &str)]) -> Outcome {
    let run = world.guarded(&[]).sh(script);
    run.assert_failed().assert_blamed(world, expected);
    let files = Vec::from_iter(expected.iter().map(|(file, _)| format!("~/{file}")));
    assert!(!files.iter().any(|file| world.exists(file)), "{run}");
    let control = world.unguarded().sh(script);
    assert!(files.iter().all(|file| world.exists(file)), "{control}");
    world.prepare(&format!("rm -r {}", files.join(" ")));
    run
}
