//! The rows of go test, bats and RSpec. The `tools` target includes this file too, for recent releases.

use super::Blamed::{Named, NamedAndFailed, Nobody};
use super::Pattern::{Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use super::{Row, Run, USUAL, check};
use crate::support::table;

const SET: Option<&str> = if matches!(env!("CARGO_CRATE_NAME").as_bytes(), b"tools") { Some("go") } else { None };
const OWN_PROCESS: &str = "each test is a shell of its own, which has no threads";

table! { check;
    bats: Row {
        folder: "bats",
        needs: &["bats", "parallel"],
        set: SET,
        // GNU parallel, which bats uses, keeps notes of its own in the home.
        options: &["--allow", "~/.parallel"],
        runs: &[
            Run {
                command: "bats serial.bats",
                name: "serial.bats > {}",
                failed: &["not ok", " {}"],
                // Once its test's shell has ended, nothing links a child to that test.
                expected: &[(Leftover, Nobody), (Worker, Nobody), (Retry, NamedAndFailed)],
            },
            Run {
                command: "bats --jobs 2 parallel.bats",
                name: "parallel.bats > {}",
                failed: &["not ok", " {}"],
                expected: &[(Overlap, NamedAndFailed)],
            },
        ],
        lacks: &[(Timer, OWN_PROCESS), (Spawner, OWN_PROCESS), (Pool, OWN_PROCESS)],
        ..USUAL
    },
    rspec: Row {
        folder: "rspec",
        needs: &["rspec"],
        runs: &[Run {
            command: "rspec",
            name: "spec/acme_spec.rb > acme {}",
            failed: &["rspec ./spec/acme_spec.rb:", "# acme {}"],
            expected: &[
                (Timer, Nobody),
                (Spawner, Nobody),
                (Pool, Nobody),
                (Worker, Nobody),
                (Leftover, Named),
                (Retry, NamedAndFailed),
            ],
        }],
        lacks: &[(Overlap, "RSpec runs one example at a time")],
        ..USUAL
    },
    go_test: Row {
        folder: "go",
        needs: &["go"],
        set: SET,
        // The tests share a build cache, because a recent Go must first compile its standard library.
        options: &["--allow", concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache")],
        runs: &[Run {
            command: concat!("GOCACHE='", env!("CARGO_TARGET_TMPDIR"), "/go-cache' go test -parallel 2"),
            name: "Test_{}",
            failed: &["--- FAIL: Test_{} "],
            expected: &[
                (Timer, Nobody),
                (Spawner, Nobody),
                (Pool, Nobody),
                (Worker, Nobody),
                (Leftover, Named),
                (Overlap, NamedAndFailed),
            ],
        }],
        lacks: &[(Retry, "go test never tries a test again")],
        ..USUAL
    },
}
