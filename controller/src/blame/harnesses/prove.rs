//! Perl's TAP::Harness, which is behind `prove`, `make test` and `./Build test`.

use std::path::{Path, PathBuf};

use testfence_policy::runners::script_of;

use super::{Process, TestFile, absolute, name_from};
use crate::error::status;
use crate::os;

/// Where prove looks when it is given no path.
const DEFAULT_FOLDER: &str = "t";

pub fn test_in(harness: &Process, child: &Process) -> Option<TestFile> {
    let folder = os::working_directory(harness.pid)?;
    let name = test_file(harness, child, &folder).map(|file| name_from(&folder, &file));
    // Module::Build compiles before it tests. The others start only tests, though one may have changed its command line.
    let also_builds = script_of(harness.words()).is_some_and(|script| script.ends_with(b"Build"));
    if name.is_none() && also_builds {
        return None;
    }
    Some(TestFile { name, folder: Some(folder), failure: status::LEAK })
}

/// With `--exec`, any command can come before the file, and after `::` any arguments can follow it.
fn test_file(harness: &Process, child: &Process, folder: &Path) -> Option<PathBuf> {
    let files = child.argv.iter().map(|word| absolute(folder, word)).filter(|path| path.is_file());
    if let Some(file) = files.clone().find(|file| file.extension().is_some_and(|extension| extension == "t")) {
        return Some(file);
    }
    let arguments = harness.argv.iter().skip(1).take_while(|word| *word != "::").map(String::as_str);
    let asked_for = Vec::from_iter(arguments.chain([DEFAULT_FOLDER]).map(|word| absolute(folder, word)));
    files.rev().find(|file| asked_for.iter().any(|path| file.starts_with(path)))
}
