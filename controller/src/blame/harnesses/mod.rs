//! Harnesses that start a process for each test file. The file's name is worked out from command lines.

mod automake;
mod meson;
mod prove;
mod tap;

use std::path::{Path, PathBuf};

use crate::model::{Integration, runner_of};
use crate::os::{self, Pid};
use crate::rules::paths::push_lexically;
use crate::text;

/// To automake and meson, this status is a "hard error", which fails even a test that is expected to fail.
const HARD_ERROR: u8 = 99;

pub struct Harness {
    /// Its name in the table of runners.
    name: &'static str,
    process: Process,
}

/// A child of a harness that is running a test.
pub struct TestFile {
    pub name: Option<String>,
    /// The folder that the name starts from.
    pub folder: Option<PathBuf>,
    /// An exit status that the harness will count as a failure.
    pub failure: u8,
}

struct Process {
    pid: Pid,
    argv: Vec<String>,
}

impl Harness {
    pub fn in_process(pid: Pid) -> Option<Self> {
        let process = Process::read(pid)?;
        let runner = runner_of(&process.argv)?;
        (runner.integration == Integration::FileHarness).then_some(Self { name: runner.name, process })
    }

    /// Returns `None` for a child that is no test, such as a build step.
    pub fn test_in(&self, child: Pid) -> Option<TestFile> {
        let child = Process::read(child)?;
        if child.argv == self.process.argv {
            return None;
        }
        match self.name {
            "automake" => automake::test_in(&self.process),
            "meson test" => meson::test_in(&self.process, &child),
            "prove" => prove::test_in(&self.process, &child),
            "tap" => tap::test_in(&self.process, &child),
            _ => None,
        }
    }
}

impl Process {
    fn read(pid: Pid) -> Option<Self> {
        Some(Self { pid, argv: os::argv(pid).ok()? })
    }

    fn words(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.argv.iter().map(String::as_bytes)
    }
}

/// Joins a path to a folder, and takes out each `.` and `..`. Symlinks stay, so that a test keeps the name it was given.
fn absolute(folder: &Path, path: &str) -> PathBuf {
    let mut result = PathBuf::new();
    for component in folder.join(path).components() {
        push_lexically(&mut result, component);
    }
    result
}

/// A file's path from a folder, or its absolute path if it lies elsewhere.
fn name_from(folder: &Path, file: &Path) -> String {
    text::of(file.strip_prefix(folder).unwrap_or(file))
}
