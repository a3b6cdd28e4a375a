//! A flood of leaks loses none, and swamps neither the controller nor the terminal.

use crate::support::{Build, LEAKED, World, compile, table};

const CALLS: u64 = 100_000;

fn flood((lanes, names): (&str, u64)) {
    let world = World::new();
    let before = world.snapshot();
    let script = format!("$FLOOD 64 {CALLS} {names} ~; awk '/VmHWM/ {{ print $2 }}' /proc/$PPID/status");
    let launch = world.guarded(&["--lanes", lanes]);
    let run = launch.env("FLOOD", &compile("flood", Build::Dynamic)).sh(&script);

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
