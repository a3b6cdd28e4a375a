//! The rows of the runners that have no adapter: cargo test, nextest and ctest.

use super::Blamed::{Named, NamedAndFailed, Nobody};
use super::Pattern::{Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use super::{Row, Run, USUAL, check};
use crate::support::table;

const OWN_PROCESS: &str = "each test is a process of its own, whose threads end with it";

table! { check;
    ctest: Row {
        folder: "ctest",
        build: "cmake -B build",
        runs: &[
            Run {
                command: "ctest --test-dir build -j2 -R 'leftover|overlap|worker'",
                name: "{}",
                failed: &[" - {} ("],
                expected: &[(Leftover, Nobody), (Overlap, NamedAndFailed), (Worker, Nobody)],
            },
            Run {
                command: "ctest --test-dir build --repeat until-pass:2 -R retry",
                name: "{}",
                failed: &[" - {} ("],
                expected: &[(Retry, Named)],
            },
        ],
        lacks: &[(Timer, OWN_PROCESS), (Spawner, OWN_PROCESS), (Pool, OWN_PROCESS)],
        ..USUAL
    },
}
