//! JUnit's row.

use super::Blamed::{Named, NamedAndFailed, Nobody};
use super::Pattern::{Leftover, Overlap, Pool, Retry, Spawner, Timer, Worker};
use super::{Row, Run, USUAL, check};
use crate::support::table;

const NAME: &str = "PatternsTest#{}";
const FAILED: &[&str] = &["JUnit Jupiter:PatternsTest:{}()"];

table! { check;
    junit: Row {
        folder: "junit",
        build: "javac -cp /usr/share/java/junit-platform-console-standalone.jar -nowarn *.java",
        runs: &[
            Run {
                command: "java @console -t serial",
                name: NAME,
                failed: FAILED,
                expected: &[(Timer, Nobody), (Spawner, Nobody), (Pool, Nobody), (Worker, Nobody), (Leftover, Named)],
            },
            Run {
                command: "java @console -t overlap --config junit.jupiter.execution.parallel.enabled=true \
                          --config junit.jupiter.execution.parallel.config.dynamic.factor=4",
                name: NAME,
                failed: FAILED,
                expected: &[(Overlap, NamedAndFailed)],
            },
            Run {
                command: "java -cp /usr/share/java/junit-platform-console-standalone.jar:. Rerun",
                name: NAME,
                failed: &["failed: {}()"],
                expected: &[(Retry, NamedAndFailed)],
            },
        ],
        ..USUAL
    },
}
