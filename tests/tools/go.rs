//! Recent releases of Go and bats, under the same tests that the default target runs with older ones.

#[path = "../runners/bats.rs"]
mod bats;
#[path = "../runners/go.rs"]
mod go_test;
#[allow(dead_code, clippy::duplicate_mod, reason = "each module with rows of the table includes it")]
#[path = "../runners/patterns/harness.rs"]
mod harness;
#[path = "../runners/patterns/others.rs"]
mod patterns;

use harness::{Blamed, Pattern, Row, Run, USUAL, check};

/// The standard library must be compiled anew for this, which is too slow for the default target.
#[test]
fn the_adapter_does_not_show_to_the_race_detector() {
    go_test::prints_as_unguarded("go test -v -race");
}
