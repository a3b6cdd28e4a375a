//! The rows of minitest, test-unit and PHPUnit, and of the harnesses that start a process for each test file.

use super::Blamed::{Named, NamedAndFailed, Nobody};
use super::Pattern::{Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use super::{Blamed, Pattern, Row, Run, USUAL, check};
use crate::support::{World, table};

const NO_THREADS: &str = "PHP has no threads or timers";
const OWN_PROCESS: &str = "each test is a process of its own, whose threads end with it";

const HARNESS: Row = Row {
    folder: "harnesses",
    furnish: add_test_files,
    lacks: &[(Timer, OWN_PROCESS), (Spawner, OWN_PROCESS), (Pool, OWN_PROCESS), (Retry, "it never tries a test again")],
    ..USUAL
};
/// Once a test's process has ended, nothing links a child to that test.
const ORPHANS: &[(Pattern, Blamed)] = &[(Leftover, Nobody), (Worker, Nobody)];
const OVERLAP: &[(Pattern, Blamed)] = &[(Overlap, NamedAndFailed)];

fn add_test_files(world: &World) {
    world.install(&crate::support::fixture("patterns/ctest/tests.bash"), "tests.bash");
    world.prepare("sh make-tests.sh");
}

table! { check;
    minitest: Row {
        folder: "ruby",
        needs: &["ruby"],
        runs: &[
            Run {
                command: "ruby by_minitest.rb",
                name: "patterns.rb > Acme#test_{}",
                failed: &["Acme#test_{} ["],
                expected: &[
                    (Timer, Nobody),
                    (Spawner, Nobody),
                    (Pool, Nobody),
                    (Worker, Nobody),
                    (Leftover, Named),
                    (Retry, NamedAndFailed),
                ],
            },
            Run {
                command: "ruby in_parallel.rb",
                name: "in_parallel.rb > Acme#test_{}",
                failed: &["Acme#test_{} ["],
                expected: OVERLAP,
            },
        ],
        ..USUAL
    },
    test_unit: Row {
        folder: "ruby",
        needs: &["ruby"],
        runs: &[Run {
            command: "ruby by_test_unit.rb",
            name: "patterns.rb > Acme#test_{}",
            failed: &["Failure: test_{}(Acme)"],
            expected: &[(Timer, Nobody), (Spawner, Nobody), (Pool, Nobody), (Worker, Nobody), (Leftover, Named)],
        }],
        lacks: &[(Overlap, "Debian's test-unit runs one test at a time"), (Retry, "test-unit never tries a test again")],
        ..USUAL
    },
    phpunit: Row {
        folder: "phpunit",
        needs: &["phpunit"],
        runs: &[Run {
            command: "phpunit AcmeTest.php",
            name: "AcmeTest.php > AcmeTest::test_{}",
            failed: &[") AcmeTest::test_{}"],
            expected: &[(Worker, Nobody), (Leftover, Named)],
        }],
        lacks: &[
            (Timer, NO_THREADS),
            (Spawner, NO_THREADS),
            (Pool, NO_THREADS),
            (Overlap, "PHPUnit runs one test at a time"),
            (Retry, "Debian's PHPUnit never tries a test again"),
        ],
        ..USUAL
    },
    prove: Row {
        needs: &["prove"],
        runs: &[
            Run {
                command: "prove --exec sh t/leftover_*.sh t/worker_innocent.sh t/worker_guilty.sh",
                name: "t/{}.sh",
                failed: &["t/{}.sh", "(Wstat: "],
                expected: ORPHANS,
            },
            Run {
                command: "prove -j2 t/overlap_*.sh",
                name: "t/{}.sh",
                failed: &["t/{}.sh", "(Wstat: "],
                expected: OVERLAP,
            },
        ],
        ..HARNESS
    },
    automake: Row {
        needs: &["autoreconf", "automake"],
        build: "autoreconf --install && ./configure",
        runs: &[
            Run { command: "make check", name: "t/{}.sh", failed: &["FAIL: t/{}.sh"], expected: ORPHANS },
            Run {
                command: "make -j2 check TESTS='t/overlap_guilty.sh t/overlap_innocent.sh'",
                name: "t/{}.sh",
                failed: &["FAIL: t/{}.sh"],
                expected: OVERLAP,
            },
        ],
        ..HARNESS
    },
    meson: Row {
        needs: &["meson", "ninja"],
        build: "meson setup build",
        runs: &[
            Run {
                command: "meson test -C build --suite serial",
                name: "{}",
                failed: &["{} ", "exit status"],
                expected: ORPHANS,
            },
            Run {
                command: "meson test -C build --suite parallel --num-processes 2",
                name: "{}",
                failed: &["{} ", "exit status"],
                expected: OVERLAP,
            },
        ],
        ..HARNESS
    },
}
