//! Recent releases of Go and bats, under the same tests that the default target runs with older ones.

#[path = "../runners/bats.rs"]
mod bats;
#[path = "../runners/go.rs"]
mod go_test;
#[path = "../runners/patterns/others.rs"]
mod patterns;

use crate::harness::{Blamed, Pattern, Row, Run, USUAL, check};

/// The standard library must be compiled anew for this, which is too slow for the default target.
#[test]
fn the_adapter_does_not_show_to_the_race_detector() {
    go_test::prints_as_unguarded("go test -v -race");
}
