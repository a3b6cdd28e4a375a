//! Programs that are no runner, but may run one in their own process through its API.
//!
//! They get an adapter as a runner does. Since they may as well run no test, no warning is given if it never speaks.

use super::{Launch, junit};
use crate::model::Language;
use crate::text;

/// The language of the runners that this command may load.
pub fn language_of(launch: &Launch) -> Option<Language> {
    if junit::may_use_api(launch) {
        Some(Language::Java)
    } else if is_nx_test_executor(launch) {
        Some(Language::Node)
    } else {
        None
    }
}

/// An executor such as `@nx/jest:jest` runs in a process of nx's.
fn is_nx_test_executor(launch: &Launch) -> bool {
    let target = launch.variable("NX_TASK_TARGET_TARGET").map(text::of).unwrap_or_default();
    let is_executor = |word: &String| word.contains("/nx/") && word.ends_with("/bin/run-executor.js");
    ["test", "e2e"].iter().any(|name| target.contains(name)) && launch.words.iter().any(is_executor)
}
