//! node:test, jest, vitest and mocha.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{Launch, Setting};
use crate::{os, text};

const PRELOAD: &str = "node/preload.cjs";
/// The packages whose programs run tests.
const RUNNERS: &[&str] = &["jest", "jest-cli", "mocha", "vitest"];
/// Those that start a runner's workers, and other programs' too.
const POOLS: &[&str] = &["jest-worker", "tinypool"];
/// Imports come first, so this much of a script shows whether it has tests.
const SCRIPT_HEAD: u64 = 16 * 1024;

pub fn adapt(launch: &Launch) -> Option<Vec<Setting>> {
    let is_runner = match launch.names().next()? {
        "jest" | "mocha" | "vitest" => true,
        "node" | "nodejs" => runs_tests(launch),
        _ => false,
    };
    if !is_runner {
        return None;
    }
    // Under the permission model, a preload that may not be read is fatal.
    let options = launch.variable("NODE_OPTIONS").map(text::of).unwrap_or_default();
    let mut options = options.split(' ').chain(launch.words.iter().map(String::as_str));
    if options.any(|option| matches!(option, "--permission" | "--experimental-permission")) {
        return None;
    }
    Some(vec![launch.with_option("NODE_OPTIONS", &format!("--require={}", launch.adapter(PRELOAD)?))])
}

fn runs_tests(launch: &Launch) -> bool {
    let words = &launch.words[1..];
    // Telling the script from an option's value would take a list of all node's options.
    let is_script = |index: usize| {
        let before = index.checked_sub(1).map_or("", |before| &*words[before]);
        !words[index].starts_with('-') && !matches!(before, "-r" | "--require" | "--import" | "--loader" | "--env-file")
    };
    let script = (0..words.len()).filter(|&index| is_script(index)).find_map(|at| Some((at, launch.file(&words[at])?)));
    let options = &words[..script.as_ref().map_or(words.len(), |(at, _)| *at)];
    options.iter().any(|option| option == "--test") || script.is_some_and(|(_, path)| is_runner(launch, &path))
}

fn is_runner(launch: &Launch, script: &Path) -> bool {
    let path = text::of(script);
    let is_of = |packages: &[&str]| packages.iter().any(|name| path.contains(&format!("/node_modules/{name}/")));
    let starter_has_adapter = || {
        let has_it = |entry: &Vec<u8>| entry.starts_with(b"NODE_OPTIONS=") && text::of_bytes(entry).contains(PRELOAD);
        os::environment(launch.starter).iter().any(has_it)
    };
    let imports_node_test = || {
        let mut head = Vec::new();
        let _ = File::open(script).and_then(|file| file.take(SCRIPT_HEAD).read_to_end(&mut head));
        head.windows(11).any(|bytes| bytes == b"'node:test'" || bytes == b"\"node:test\"")
    };
    // What a test starts inherits this variable, but `node --test` is not its parent.
    let is_test_file = || {
        launch.variable("NODE_TEST_CONTEXT").is_some() && os::argv(launch.starter).iter().any(|word| word == "--test")
    };
    is_of(RUNNERS)
        || path.ends_with("/react-scripts/scripts/test.js")
        || is_of(POOLS) && starter_has_adapter()
        || is_test_file()
        || imports_node_test()
}
