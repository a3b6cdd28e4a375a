//! A flood of leaks loses none, and swamps neither the controller nor the terminal.
//! These floods are small. `large_floods.rs` has those that would show a controller growing without bound.

use std::time::Duration;

use crate::support::{Build, LEAKED, Outcome, World, compile, table};

/// A large flood takes about a minute when it has two cores to itself, and it seldom has.
pub const HUNG_AFTER: Duration = Duration::from_secs(480);

pub fn flood(row: (&str, u64, u64)) {
    checked_flood(row);
}

/// 64 processes share out the calls, which write to this many different names.
pub fn checked_flood((lanes, calls, names): (&str, u64, u64)) -> Outcome {
    let world = World::new();
    let before = world.snapshot();
    let script = format!("$FLOOD 64 {calls} {names} ~; awk '/VmHWM/ {{ print $2 }}' /proc/$PPID/status");
    let launch = world.guarded(&["--lanes", lanes]);
    let run =
        launch.env("FLOOD", &compile("flood", Build::Dynamic)).spawn(&["sh", "-c", &script]).wait_up_to(HUNG_AFTER);

    let leaks = run.assert_status(LEAKED).report().leaks;
    assert_eq!(leaks.iter().map(|leak| leak.count).sum::<u64>(), calls);
    assert!(run.stderr.lines().count() < 300, "the report is too long to read{run}");
    let controller_kib: u64 = run.stdout.trim().parse().unwrap();
    assert!(controller_kib < 100 * 1024, "the controller took {controller_kib} KiB");
    before.assert_unchanged();
    run
}

table! { flood;
    the_shim_counts_2_000_different_leaks_from_64_processes: ("shim", 2_000, 2_000),
    the_kernel_lane_counts_2_000_leaks_from_64_processes: ("kernel", 2_000, 500),
}
