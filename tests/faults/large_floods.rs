//! Floods of 100,000 leaks. They are a test target of their own, which `.ci/steps/floods` runs.

#[allow(dead_code, unused_imports)]
#[path = "../support/mod.rs"]
mod support;

mod floods;

support::table! { floods::flood;
    the_shim_counts_100_000_different_leaks_from_64_processes: ("shim", 100_000, 100_000),
    the_kernel_lane_counts_100_000_leaks_from_64_processes: ("kernel", 100_000, 500),
}
