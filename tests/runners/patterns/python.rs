//! The rows of Python's runners.

use super::Blamed::{Named, NamedAndFailed};
use super::Pattern::{Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use super::{Row, Run, USUAL, check};
use crate::support::table;

table! { check;
    pytest: Row {
        folder: "pytest",
        runs: &[
            Run {
                command: "pytest -k 'not overlap'",
                name: "test_patterns.py::test_{}",
                failed: &["FAILED", "test_{}"],
                expected: &[
                    (Timer, Named),
                    (Spawner, Named),
                    (Pool, NamedAndFailed),
                    (Worker, NamedAndFailed),
                    (Leftover, Named),
                    (Retry, NamedAndFailed),
                ],
            },
            Run {
                command: "pytest -n2 -k overlap",
                name: "test_patterns.py::test_{}",
                failed: &["FAILED", "test_{}"],
                expected: &[(Overlap, NamedAndFailed)],
            },
        ],
        ..USUAL
    },
    unittest: Row {
        folder: "unittest",
        runs: &[
            Run {
                command: "python -m unittest test_patterns",
                name: "test_patterns.Acme.test_{}",
                failed: &["FAIL: test_{} "],
                expected: &[
                    (Timer, Named),
                    (Spawner, Named),
                    (Pool, NamedAndFailed),
                    (Worker, NamedAndFailed),
                    (Leftover, Named),
                ],
            },
            Run {
                command: "python overlap.py",
                name: "test_patterns.Acme.test_{}",
                failed: &["FAIL: test_{} "],
                expected: &[(Overlap, NamedAndFailed)],
            },
        ],
        lacks: &[(Retry, "unittest never tries a test again")],
        ..USUAL
    },
}
