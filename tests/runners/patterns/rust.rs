//! The rows of the runners that have no adapter: cargo test, nextest and ctest.

use super::Blamed::{Named, NamedAndFailed, Nobody};
use super::Pattern::{Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use super::{Row, Run, USUAL, check};
use crate::support::table;

const OWN_PROCESS: &str = "each test is a process of its own, whose threads end with it";

const CARGO_FAILED: &[&str] = &["leak: {}"];

table! { check;
    // The binary fails as a whole, and testfence's report names the tests.
    cargo_test: Row {
        folder: "cargo",
        runs: &[
            Run {
                command: "cargo test --offline --lib -- --test-threads=12 --skip retry",
                name: "{}",
                failed: CARGO_FAILED,
                expected: &[
                    (Timer, Nobody),
                    (Spawner, Nobody),
                    (Pool, Nobody),
                    (Worker, Nobody),
                    (Leftover, Nobody),
                    (Overlap, NamedAndFailed),
                ],
            },
            Run {
                command: "cargo test --offline --lib -- --test-threads=1 timer spawner leftover",
                name: "{}",
                failed: CARGO_FAILED,
                expected: &[(Timer, Nobody), (Spawner, Nobody), (Leftover, Nobody)],
            },
        ],
        lacks: &[(Retry, "it runs each test once")],
        ..USUAL
    },
    cargo_nextest: Row {
        folder: "cargo",
        needs: &["cargo-nextest"],
        runs: &[
            Run {
                command: "cargo-nextest nextest run --offline --no-fail-fast -j6 worker leftover overlap",
                name: "{}",
                failed: &["FAIL", " {}"],
                expected: &[(Worker, Nobody), (Leftover, Named), (Overlap, NamedAndFailed)],
            },
            Run {
                command: "cargo-nextest nextest run --offline --retries 1 retry",
                name: "{}",
                failed: &["FAIL", " {}"],
                expected: &[(Retry, NamedAndFailed)],
            },
        ],
        lacks: &[(Timer, OWN_PROCESS), (Spawner, OWN_PROCESS), (Pool, OWN_PROCESS)],
        ..USUAL
    },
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
