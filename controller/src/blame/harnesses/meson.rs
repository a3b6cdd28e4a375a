//! `meson test`. It does not give a test its name, so the test's command line is looked up in the list that meson
//! writes for editors.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{HARD_ERROR, Process, TestFile};
use crate::blame::{exactly_one, variable};
use crate::os::{self, threads};

#[derive(Deserialize)]
struct Test {
    name: String,
    suite: Vec<String>,
    cmd: Vec<String>,
    env: HashMap<String, String>,
    workdir: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Info {
    directories: Directories,
}

#[derive(Deserialize)]
struct Directories {
    source: PathBuf,
}

pub fn test_in(meson: &Process, child: &Process) -> Option<TestFile> {
    let build = build_tree(meson)?;
    let tests: Vec<Test> = read_info(&build, "intro-tests.json").unwrap_or_default();
    let name = find_test(&tests, child, &build).map(|test| test.unique_name(&tests));
    let folder = read_info::<Info>(&build, "meson-info.json").map(|info| info.directories.source);
    // The list does not say which tests have `should_fail`.
    Some(TestFile { name, folder, failure: HARD_ERROR })
}

/// meson opens its logs once ninja has finished, so this is `None` during the build.
fn build_tree(meson: &Process) -> Option<PathBuf> {
    threads::open_files(meson.pid).iter().find_map(|file| {
        let logs = file.parent().filter(|folder| folder.ends_with("meson-logs"))?;
        let is_test_log = file.extension().is_some_and(|extension| extension == "json");
        logs.parent().filter(|_| is_test_log).map(Path::to_owned)
    })
}

fn read_info<T: DeserializeOwned>(build: &Path, name: &str) -> Option<T> {
    serde_json::from_slice(&fs::read(build.join("meson-info").join(name)).ok()?).ok()
}

/// Finds the test that a process is running, if one fits it better than all the others.
fn find_test<'a>(tests: &'a [Test], child: &Process, build: &Path) -> Option<&'a Test> {
    let environment = os::environment(child.pid).unwrap_or_default();
    let directory = os::working_directory(child.pid);
    let candidates = tests.iter().filter(|test| test.is_in(&child.argv) && test.has_variables_in(&environment));
    // A test may have changed its directory since it started, so the directory only breaks a tie.
    let fit = |test: &Test| {
        let is_in_place = test.workdir.as_deref().unwrap_or(build).canonicalize().ok() == directory;
        (test.command().len(), test.env.len(), is_in_place)
    };
    let best = candidates.clone().map(fit).max()?;
    exactly_one(candidates.filter(|test| fit(test) == best))
}

impl Test {
    /// meson spells out a script's `#!` line, and `env` then replaces itself with the interpreter.
    fn command(&self) -> &[String] {
        match &self.cmd[..] {
            [program, rest @ ..] if Path::new(program).ends_with("env") => rest,
            command => command,
        }
    }

    /// An interpreter or `--wrapper` adds words before the command, and `--test-args` adds some after it.
    fn is_in(&self, argv: &[String]) -> bool {
        let command = self.command();
        !command.is_empty() && argv.windows(command.len()).any(|words| words == command)
    }

    /// The list has only the test's own part of a variable that it extends, as it may `PATH`.
    fn has_variables_in(&self, environment: &[Vec<u8>]) -> bool {
        self.env.iter().all(|(name, own)| {
            let value = variable(b"", environment, name).unwrap_or_default();
            format!(":{value}:").contains(&format!(":{own}:"))
        })
    }

    /// Puts the suite first, as meson does, where another test has the same name.
    fn unique_name(&self, tests: &[Self]) -> String {
        let is_shared = tests.iter().filter(|other| other.name == self.name).count() > 1;
        match self.suite.first() {
            Some(suite) if is_shared => format!("{suite} / {}", self.name),
            _ => self.name.clone(),
        }
    }
}
