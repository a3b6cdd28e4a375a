//! `--timeout` and `--max-memory`

use super::json;
use crate::support::{OWN_ERROR, World, wait_for_end_of};

const CEILING: i32 = 124;

#[test]
fn a_timeout_ends_the_whole_tree_however_it_resists() {
    let world = World::new();
    let script = "trap '' TERM; (setsid sleep 600 & echo $! > orphan); sleep 600";
    world.guarded(&["--timeout", "2s"]).sh(script).assert_status(CEILING).assert_stderr_has("--timeout 2s");
    wait_for_end_of(&world.wait_for("orphan"));
}

#[test]
fn max_memory_counts_the_whole_tree_and_names_the_running_test() {
    let world = World::new();
    world.copy_project("isolation/ceilings");
    world.write("testfence.toml", "[limits]\nmax-memory = \"200MiB\"\ntimeout = \"100s\"\n");
    let run = world.guarded(&[]).run(&["pytest", "-q"]);
    run.assert_status(CEILING).assert_stderr_has("--max-memory").assert_stderr_has("test_ceilings.py::test_hoards");
    let report = json(&run);
    assert!(report["peak_memory_bytes"].as_u64().unwrap() > 200 << 20, "{run}");
    assert_eq!(report["slowest_tests"].as_array().unwrap().len(), 10, "{report}");
}

#[test]
fn a_run_within_its_ceilings_is_left_alone() {
    let run = World::new().guarded(&["--timeout", "10m", "--max-memory", "1GB"]).sh("exit 3");
    assert!(run.assert_status(3).report().peak_memory_bytes > 0);
}

#[test]
fn a_ceiling_that_makes_no_sense_is_an_error() {
    let world = World::new();
    for option in [["--timeout", "soon"], ["--timeout", "0"], ["--max-memory", "lots"]] {
        world.guarded(&option).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has(option[1]);
    }
    world.write("testfence.toml", "[limits]\ntimeout = \"soon\"\n");
    world.guarded(&[]).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has("testfence.toml:2");
}
