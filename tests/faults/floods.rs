//! A flood of leaks loses none, and swamps neither the controller nor the terminal.

use std::time::Duration;

use crate::support::{Build, LEAKED, World, compile, table};

const CALLS: u64 = 100_000;
/// A flood takes about a minute when it has two cores to itself, and it seldom has.
const HUNG_AFTER: Duration = Duration::from_secs(480);

fn flood((lanes, names): (&str, u64)) {
    let world = World::new();
    let before = world.snapshot();
    let script = format!("$FLOOD 64 {CALLS} {names} ~; awk '/VmHWM/ {{ print $2 }}' /proc/$PPID/status");
    let launch = world.guarded(&["--lanes", lanes]);
    let run =
        launch.env("FLOOD", &compile("flood", Build::Dynamic)).spawn(&["sh", "-c", &script]).wait_up_to(HUNG_AFTER);

    let leaks = run.assert_status(LEAKED).report().leaks;
    assert_eq!(leaks.iter().map(|leak| leak.count).sum::<u64>(), CALLS);
    assert!(run.stderr.lines().count() < 300, "the report is too long to read{run}");
    let controller_kib: u64 = run.stdout.trim().parse().unwrap();
    assert!(controller_kib < 100 * 1024, "the controller took {controller_kib} KiB");
    before.assert_unchanged();
}

table! { flood;
    the_shim_counts_100_000_different_leaks_from_64_processes: ("shim", CALLS),
    the_kernel_lane_counts_100_000_leaks_from_64_processes: ("kernel", 500),
}
