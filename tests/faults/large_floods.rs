//! Floods of 100,000 leaks. They are a test target of their own, which `.ci/steps/floods` runs.

#[allow(dead_code, unused_imports)]
#[path = "../support/mod.rs"]
mod support;

mod floods;

support::table! { floods::flood;
    the_kernel_lane_counts_100_000_leaks_from_64_processes: ("kernel", 100_000, 500),
}

/// Runs its arguments, and prints their peak memory in KiB.
const MEASURE: &str = "\
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)";

#[test]
fn the_shim_counts_100_000_different_leaks_and_report_reads_them_in_100_mib() {
    let flood = floods::checked_flood(("shim", 100_000, 100_000));
    let world = support::World::new();
    world.write("flood.json", flood.report_text());
    let outputs = ["--json=/dev/null", "--junit=out.xml", "--baseline=known.toml", "--update-baseline"];
    let command = [&[support::TESTFENCE, "report", "flood.json"][..], &outputs].concat();
    let run = world.unguarded().under(&["python3", "-c", MEASURE]).spawn(&command).wait_up_to(floods::HUNG_AFTER);

    run.assert_status(0).assert_stderr_has("no new leaks, 100000 known");
    let peak_kib: u64 = run.stdout.trim().parse().unwrap();
    assert!(peak_kib < 100 * 1024, "the report took {peak_kib} KiB");
}
