//! Tests with recent releases of real tools, from the sets in `tests/needs/sets`. Those are large, so these tests are a
//! target of their own, which `.ci/steps/tools` runs.

#[allow(dead_code, unused_imports)]
#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code)]
#[path = "../runners/patterns/harness.rs"]
mod harness;

#[allow(dead_code)]
#[path = "../runners/naming.rs"]
mod naming;

mod databases;
mod go;
mod housekeeping;
mod html;
mod javascript;
mod js_runners;
mod launchers;
mod python;
mod tap;
