//! Keeps track of where each runner's tests come from, so that equal names in two packages stay apart.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::spans::Born;
use super::{is_same, variable};
use crate::model::Origin;
use crate::os::{self, Pid};
use crate::text;

#[derive(Default)]
pub struct Origins(HashMap<Pid, Entry>);

struct Entry {
    process: Born,
    origin: Option<Origin>,
}

impl Origins {
    pub fn of(&self, pid: Pid) -> Option<Origin> {
        self.0.get(&pid)?.origin.clone()
    }

    /// Applies the message `suite/DIRECTORY`.
    pub fn declare(&mut self, pid: Pid, directory: &Path) {
        if let Some(entry) = self.0.get_mut(&pid)
            && directory.is_absolute()
        {
            entry.origin = Some(Origin::Within(directory.into()));
        }
    }

    /// Notes a process that runs tests. The first call comes before any of them could have changed its directory.
    pub fn meet(&mut self, pid: Pid) {
        let Ok(Some(process)) = os::process(pid) else { return };
        let born = (pid, process.birth);
        if self.0.get(&pid).is_some_and(|entry| is_same(entry.process, born)) {
            return;
        }
        let is_fork_of_runner =
            self.0.contains_key(&process.parent) && os::argv(pid).ok() == os::argv(process.parent).ok();
        let origin = if is_fork_of_runner { self.of(process.parent) } else { of_process(pid) };
        self.0.insert(pid, Entry { process: born, origin });
    }
}

/// Where a process's tests come from, judged by what can be seen from outside.
fn of_process(pid: Pid) -> Option<Origin> {
    let environment = os::environment(pid).unwrap_or_default();
    let directory_in = |name| variable(b"", &environment, name).map(PathBuf::from).filter(|path| path.is_absolute());
    // `go test` starts each package's binary in that package's folder, and sets `PWD`. `TestMain` may have left it.
    let executable = os::executable(pid).ok().flatten();
    if executable.is_some_and(|path| text::of(path).ends_with(".test")) {
        return Some(Origin::Package(directory_in("PWD").or_else(|| os::working_directory(pid))?.into()));
    }
    // bats starts a process for each test, after code in the test's file may have changed directory.
    let is_bats = os::argv(pid).unwrap_or_default().iter().take(2).any(|word| word.ends_with("/bats-exec-test"));
    let by_bats = if is_bats { directory_in("BATS_CWD") } else { None };
    Some(Origin::Within(by_bats.or_else(|| os::working_directory(pid))?.into()))
}

/// For a pytest that has no adapter. Its ids start at its root folder, which is at or above where it was started or
/// one of its arguments. A test may have changed the working directory, so `PWD` is tried first.
pub fn of_pytest(pid: Pid, test: &str) -> Option<Origin> {
    let file = test.split("::").next()?;
    let by_variable = variable(b"", &os::environment(pid).ok()?, "PWD").map(PathBuf::from);
    let argv = os::argv(pid).ok()?;
    by_variable.into_iter().chain(os::working_directory(pid)).find_map(|start| {
        let arguments = argv.iter().skip(1).filter_map(|word| Some(start.join(word.split("::").next()?)));
        arguments.filter(|path| path.exists()).chain([start.clone()]).find_map(|path| {
            let root = path.ancestors().find(|folder| folder.join(file).is_file())?;
            Some(Origin::Within(root.into()))
        })
    })
}
