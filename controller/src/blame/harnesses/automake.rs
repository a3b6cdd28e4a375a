//! automake's `make check`, which starts a driver script for each test. The driver's options name the test.

use std::path::{Path, PathBuf};

use testfence_policy::runners::script_of;

use super::{HARD_ERROR, Process, TestFile, absolute, name_from};
use crate::error::status;
use crate::os;

pub fn test_in(driver: &Process) -> Option<TestFile> {
    let (options, command) = driver.argv.split_at(driver.argv.iter().position(|word| word == "--")?);
    let test_name = option(options, "--test-name")?;
    let is_tap = script_of(driver.words()).is_some_and(|script| script.ends_with(b"tap-driver.sh"));
    // The TAP driver runs its test from a subshell. Its own child is the awk that writes the logs.
    if is_tap && !is_subshell(driver) {
        return None;
    }
    let expects_failure = !is_tap && option(options, "--expect-failure") == Some("yes");
    let failure = match (expects_failure, option(options, "--enable-hard-errors")) {
        (false, _) => status::LEAK,
        // Only an unexpected pass can fail such a test.
        (true, Some("no")) => 0,
        (true, _) => HARD_ERROR,
    };
    // The command has the test's path, which in a separate build tree may lead back to the source.
    let path = command.iter().rfind(|word| Path::new(word).ends_with(test_name)).map_or(test_name, String::as_str);
    let file = os::working_directory(driver.pid).map(|folder| absolute(&folder, path));
    let folder = file.as_deref().and_then(top_of_tree);
    let name = file.zip(folder.as_ref()).map_or(test_name.to_owned(), |(file, top)| name_from(top, &file));
    Some(TestFile { name: Some(name), folder, failure })
}

fn option<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    words.iter().enumerate().find_map(|(position, word)| match word.strip_prefix(name)? {
        "" => words.get(position + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}

fn is_subshell(driver: &Process) -> bool {
    let parent = os::process(driver.pid).ok().flatten().and_then(|process| Process::read(process.parent));
    parent.is_some_and(|parent| parent.argv == driver.argv)
}

/// The top of the source or build tree that holds a file. Names start there, because make goes down into each folder.
fn top_of_tree(file: &Path) -> Option<PathBuf> {
    let is_top = |folder: &&Path| ["configure", "config.status"].iter().any(|name| folder.join(name).is_file());
    file.ancestors().skip(1).find(is_top).map(Path::to_owned)
}
