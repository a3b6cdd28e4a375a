//! Report formats, baselines and the merging of shards.

mod baselines;
mod causes;
mod debug_log;
mod fixes;
mod github;
mod globs;
mod homes;
mod html;
pub mod junit;
mod merging;
mod pruning;
mod secrets;
mod source_lines;
mod suites;
mod summary;
mod test_files;
mod unnamed;

use std::fmt::Display;

use serde_json::Value;

use crate::support::{Outcome, World};

/// A test name and a file name with all that XML, Markdown or a workflow command could act on.
const AWKWARD: &str = "<b>&amp;]]>|`*_[a](b)_*\\|%0A,::x\n::error::forged\r##[error]forged\x1b[1m\u{ffff}";

/// A line of shell in which a test makes a directory in the home, and swallows the error.
pub fn leak(test: &str, name: &str) -> String {
    format!("TESTFENCE_TEST={test} mkdir ~/{name} 2> /dev/null; true")
}

const CHECK: &[&str] = &["--baseline", "known.toml"];
const UPDATE: &[&str] = &["--baseline", "known.toml", "--update-baseline"];

/// A line of shell in which each test writes its file, and swallows the error.
fn writes<T: Display, F: Display>(rows: impl IntoIterator<Item = (T, F)>) -> String {
    String::from_iter(rows.into_iter().map(|(test, file)| format!("TESTFENCE_TEST='{test}' touch {file}; "))) + "true"
}

/// Each entry of `known.toml`, as its test and its target.
fn entries(world: &World) -> Vec<String> {
    let file: toml::Table = world.read("known.toml").parse().unwrap();
    let text = |entry: &toml::Value, key| entry.get(key).and_then(toml::Value::as_str).unwrap_or("nobody").to_owned();
    let entries = file.get("leak").and_then(toml::Value::as_array).into_iter().flatten();
    entries.map(|entry| format!("{} {}", text(entry, "test"), text(entry, "target"))).collect()
}

fn leak_awkwardly(launch: crate::support::Launch) -> Outcome {
    launch.env("TESTFENCE_TEST", AWKWARD).run(&["sh", "-c", r#"mkdir ~/"$TESTFENCE_TEST" 2> /dev/null; true"#])
}

/// A world with a pytest suite whose tests leak while `$LEAKS` names them.
pub fn with_suite() -> World {
    let world = World::new();
    world.copy_project("reporting/suite");
    world
}

#[track_caller]
pub fn json(world: &World, place: &str) -> Value {
    serde_json::from_str(&world.read(place)).unwrap()
}
