//! The runners that Node.js runs: node:test, jest, vitest, mocha, ava and Playwright Test.

pub mod bundle;

use std::path::PathBuf;

use testfence_policy::runners::takes_value;

use super::launch::{Script, read_head};
use super::{Injection, Launch};
use crate::model::{Runner, runner_of};
use crate::{os, text};

const PRELOAD: &str = "node/preload.cjs";
const NODE: &[&str] = &["node", "nodejs"];

pub fn starts(runner: &Runner, launch: &Launch) -> bool {
    if !launch.program_is(NODE) {
        return is_test_command(runner, launch);
    }
    let script = launch.script.get_or_init(|| find_script(launch)).as_ref();
    if runner.scripts.is_empty() {
        return uses_built_in_runner(runner, launch, script);
    }
    let path = script.map(|script| text::of(&script.path)).unwrap_or_default();
    let is_one_of = |scripts: &[&str]| scripts.iter().any(|script| path.contains(&format!("/node_modules/{script}")));
    is_one_of(runner.scripts)
        || is_one_of(runner.worker_scripts) && starter_has_adapter(launch)
        || script.is_some_and(|script| runner.is_imported_by(&read_head(&script.path)))
}

/// Whether the program is the runner's, and its arguments ask for tests. Some have other uses, as in `playwright install`.
pub fn is_test_command(runner: &Runner, launch: &Launch) -> bool {
    launch.program_is(runner.programs) && runner_of(&launch.words).is_some()
}

pub fn inject(launch: &Launch) -> Injection {
    let options = launch.variable("NODE_OPTIONS").map(text::of).unwrap_or_default();
    let mut options = options.split(' ').chain(launch.words.iter().map(String::as_str));
    if options.any(|option| matches!(option, "--permission" | "--experimental-permission")) {
        return Err("under Node's permission model, a preload that may not be read is fatal".to_owned());
    }
    Ok(vec![launch.with_option("NODE_OPTIONS", &format!("--require={}", launch.adapter(PRELOAD)?))])
}

/// A newer node may have options that are unknown here. So this takes the first word that names a file, unless it is
/// the value of a known option.
fn find_script(launch: &Launch) -> Option<Script> {
    let words = &launch.words;
    let is_value = |position: usize| takes_value(words[0].as_bytes(), words[position - 1].as_bytes());
    (1..words.len())
        .filter(|&position| !words[position].starts_with('-') && !is_value(position))
        .find_map(|position| Some(Script { position, path: script_path(launch, &words[position])? }))
}

fn script_path(launch: &Launch, word: &str) -> Option<PathBuf> {
    // Yarn's Plug'n'Play runs scripts from inside archives, and from folders that only it can see.
    if word.contains(".zip/node_modules/") || word.contains("/__virtual__/") {
        return Some(word.into());
    }
    launch.file(word)
}

/// Whether the command is `node --test`, a file that this runs, or a script that imports `node:test`.
fn uses_built_in_runner(runner: &Runner, launch: &Launch, script: Option<&Script>) -> bool {
    let options = &launch.words[..script.map_or(launch.words.len(), |script| script.position)];
    // What a test starts inherits this variable too, but `node --test` is not its parent.
    let is_test_file = || {
        launch.variable("NODE_TEST_CONTEXT").is_some() && has_test_flag(&os::argv(launch.starter).unwrap_or_default())
    };
    // No other text is spelled like this module, so a mention is enough, however the script imports it.
    let mentions_module = |script: &Script| runner.is_mentioned_by(&read_head(&script.path));
    has_test_flag(options) || script.is_some_and(|script| is_test_file() || mentions_module(script))
}

fn has_test_flag(words: &[String]) -> bool {
    words.iter().any(|word| word == "--test")
}

fn starter_has_adapter(launch: &Launch) -> bool {
    let has_it = |entry: &Vec<u8>| entry.starts_with(b"NODE_OPTIONS=") && text::of_bytes(entry).contains(PRELOAD);
    os::environment(launch.starter).unwrap_or_default().iter().any(has_it)
}
