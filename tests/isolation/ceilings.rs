//! `--timeout` and `--max-memory`

use std::fs;

use crate::support::{Bystander, OWN_ERROR, World, has_ended, in_namespaces, wait_until};

const CEILING: i32 = 124;

/// The processes that have not ended, except the test itself, which is process 1.
fn living() -> Vec<String> {
    let names = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.parse::<u32>().is_ok_and(|pid| pid != 1) && !has_ended(name)).collect()
}

/// Runs `body` where a ceiling that goes astray can kill only the test's own processes. Afterwards
/// nothing of the run may be left, and a process outside it must be untouched.
fn beside_an_outsider(body: impl FnOnce(&World)) {
    in_namespaces(|| {
        let (world, outsider) = (World::new(), Bystander::start());
        body(&world);
        assert!(!outsider.was_signalled(), "a process outside the run was signalled");
        wait_until("only the outsider is left", || living() == [outsider.pid()]);
    });
}

#[test]
fn a_timeout_ends_the_whole_tree_however_it_resists() {
    beside_an_outsider(|world| {
        let script = "trap '' TERM; (setsid sleep 600 &); sleep 600";
        world.guarded(&["--timeout", "2s"]).sh(script).assert_status(CEILING).assert_stderr_has("--timeout 2s");
    });
}

#[test]
fn max_memory_counts_the_whole_tree_and_names_the_running_test() {
    beside_an_outsider(|world| {
        world.copy_project("isolation/ceilings");
        world.write("testfence.toml", "[limits]\nmax-memory = \"200MiB\"\ntimeout = \"100s\"\n");
        let run = world.guarded(&[]).run(&["pytest", "-q"]);
        run.assert_status(CEILING).assert_stderr_has("--max-memory").assert_stderr_has("test_ceilings.py::test_hoards");
        let report = run.json();
        assert!(report["peak_memory_bytes"].as_u64().unwrap() > 200 << 20, "{run}");
        assert_eq!(report["slowest_tests"].as_array().unwrap().len(), 10, "{report}");
    });
}

#[test]
fn a_run_within_its_ceilings_is_left_alone() {
    beside_an_outsider(|world| {
        let run = world.guarded(&["--timeout", "10m", "--max-memory", "1GB"]).sh("exit 3");
        assert!(run.assert_status(3).report().peak_memory_bytes > 0);
    });
}

#[test]
fn a_ceiling_that_makes_no_sense_is_an_error() {
    beside_an_outsider(|world| {
        for option in [["--timeout", "soon"], ["--timeout", "0"], ["--max-memory", "lots"]] {
            world.guarded(&option).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has(option[1]);
        }
        world.write("testfence.toml", "[limits]\ntimeout = \"soon\"\n");
        world.guarded(&[]).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has("testfence.toml:2");
    });
}
