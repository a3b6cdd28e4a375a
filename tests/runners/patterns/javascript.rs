//! The rows of JavaScript's runners. `tests/tools` runs them again with the newest releases.

use super::Blamed::{self, Named, NamedAndFailed, Nobody};
use super::Pattern::{self, Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use super::{Row, Run, USUAL, check};
use crate::support::{node_packages, table};

/// The set of tools that this test target uses.
fn set() -> Option<&'static str> {
    (env!("CARGO_CRATE_NAME") == "tools").then_some("javascript")
}

fn suite() -> Row {
    Row { folder: "javascript", set: set(), ..USUAL }
}

const TIMER: (Pattern, Blamed) = (Timer, Named);
const SPAWNER: (Pattern, Blamed) = (Spawner, Named);
const POOL: (Pattern, Blamed) = (Pool, NamedAndFailed);
const WORKER: (Pattern, Blamed) = (Worker, Nobody);
const LEFTOVER: (Pattern, Blamed) = (Leftover, Named);
const OVERLAP: (Pattern, Blamed) = (Overlap, NamedAndFailed);
const RETRY: (Pattern, Blamed) = (Retry, NamedAndFailed);

table! { check;
    node_test: Row {
        runs: &[Run {
            command: "node --test --test-reporter=tap node.test.js",
            name: "node.test.js > acme > {}",
            failed: &["not ok", "- {}"],
            expected: &[TIMER, SPAWNER, POOL, WORKER, LEFTOVER, OVERLAP],
        }],
        lacks: &[(Retry, "it tries no test again within a run")],
        ..suite()
    },
    jest: Row {
        runs: &[
            Run {
                command: "jest jest.test.js",
                name: "jest.test.js > {}",
                failed: &["● {}"],
                expected: &[TIMER, SPAWNER, POOL, WORKER, LEFTOVER],
            },
            Run {
                command: "jest jest-overlap.test.js",
                name: "jest-overlap.test.js > {}",
                failed: &["● {}"],
                expected: &[OVERLAP, RETRY],
            },
        ],
        ..suite()
    },
    vitest: Row {
        furnish: |world| world.symlink(&format!("{}/vitest", node_packages(set())), "node_modules/vitest"),
        runs: &[Run {
            command: "vitest run vitest.test.mjs",
            name: "vitest.test.mjs > {}",
            failed: &["FAIL", "> {}"],
            expected: &[TIMER, SPAWNER, POOL, WORKER, LEFTOVER, OVERLAP, RETRY],
        }],
        ..suite()
    },
    mocha: Row {
        runs: &[Run {
            command: "mocha -R tap mocha.test.js",
            name: "mocha.test.js > {}",
            failed: &["not ok", " {}"],
            expected: &[TIMER, SPAWNER, POOL, WORKER, LEFTOVER, RETRY],
        }],
        lacks: &[(Overlap, "a process runs one test at a time")],
        ..suite()
    },
}
