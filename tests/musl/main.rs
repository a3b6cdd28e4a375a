//! Tests of the musl build, most of them in a system that has no glibc. `.ci/steps/musl` makes that system and the
//! packages, and runs these.

#[allow(dead_code, unused_imports)]
#[path = "../support/mod.rs"]
mod support;

mod glibc_programs;
mod leaks;
mod packages;
mod python;
mod root;
