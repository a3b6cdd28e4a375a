//! Asking git what it tracks, and recognising git's own bookkeeping.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::model::Caller;
use crate::rules::{Policy, Role};
use crate::{os, text};

/// The status with which git says that it can't work here, as in a damaged checkout or outside one.
const FATAL: i32 = 128;

pub enum Tracked {
    Files(BTreeSet<PathBuf>),
    /// There is no git, or it can't read the checkout, for this reason. That will not change during the run.
    Unavailable(String),
}

/// An error means that git did not finish, for example because it was killed.
pub fn tracked_files(policy: &Policy) -> io::Result<Tracked> {
    list(policy, &["ls-files", "-z", "--recurse-submodules"], |name| Some(name))
}

/// The tracked files and submodules that differ from the index, so that git could not restore them.
pub fn changed_files(policy: &Policy) -> io::Result<Tracked> {
    let status = ["--no-optional-locks", "status", "-z", "--porcelain", "--no-renames", "--untracked-files=no"];
    // An entry is a letter for the index, a letter for the file, a space and the name.
    list(policy, &status, |entry| entry.get(3..).filter(|_| entry[1] != b' '))
}

fn list(policy: &Policy, arguments: &[&str], name_in: fn(&[u8]) -> Option<&[u8]>) -> io::Result<Tracked> {
    // Under an overlay, a test can write a git of its own in the home, and change the index.
    os::namespaces::outside(|| list_as_it_is(policy, arguments, name_in))
}

fn list_as_it_is(policy: &Policy, arguments: &[&str], name_in: fn(&[u8]) -> Option<&[u8]>) -> io::Result<Tracked> {
    let project = &policy.settings().project;
    let Some(program) = find_git(policy)? else {
        let missing = io::Error::from_raw_os_error(libc::ENOENT);
        return Ok(Tracked::Unavailable(format!("{missing}; a git in a place where tests can write is not used")));
    };
    let mut git = Command::new(program);
    git.args(["-c", "safe.directory=*", "-c", "core.fsmonitor="]).args(arguments);
    git.env("LC_ALL", "C").current_dir(&project.root).stdin(Stdio::null());
    // A git hook exports variables that point at some other repository or index.
    for name in project.environment.names().filter(|name| text::bytes(name).starts_with(b"GIT_")) {
        git.env_remove(name);
    }
    let Output { status, stdout, stderr } = os::children::output(&mut git)?;
    if status.success() {
        let names = stdout.split(|&byte| byte == 0).filter(|entry| !entry.is_empty()).filter_map(name_in);
        return Ok(Tracked::Files(names.map(|name| project.root.join(text::path(name))).collect()));
    }
    match text::of_bytes(&stderr).lines().find_map(|line| line.strip_prefix("fatal: ")) {
        Some(cause) if status.code() == Some(FATAL) => Ok(Tracked::Unavailable(cause.to_owned())),
        _ => Err(io::Error::other(format!("git failed while listing the tracked files ({status})"))),
    }
}

/// The first git on `PATH` that no test can have put there. The controller's children are not guarded,
/// so it must never run a test's fake.
fn find_git(policy: &Policy) -> io::Result<Option<PathBuf>> {
    let is_out_of_reach =
        |path: &Path| policy.write().find(path).is_none_or(|rule| rule.is_live() && rule.role != Role::Project);
    let search_path = policy.settings().project.environment.get("PATH").unwrap_or("/bin:/usr/bin".as_ref());
    for directory in std::env::split_paths(search_path) {
        let Some(candidate) = os::real_path(&directory)?.map(|real| real.join("git")) else { continue };
        let Some(file) = os::real_path(&candidate)? else { continue };
        let is_program = os::metadata(&file)?.is_some_and(|found| found.is_file() && found.mode() & 0o111 != 0);
        if is_program && is_out_of_reach(&candidate) && is_out_of_reach(&file) {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

/// `git status`, `diff` and `describe` rewrite the index to remember what they found.
pub fn is_index_refresh(caller: &Caller, path: &Path) -> io::Result<bool> {
    let name = path.file_name().map(text::bytes).unwrap_or_default();
    if !matches!(name, b"index" | b"index.lock") && !name.starts_with(b"sharedindex") {
        return Ok(false);
    }
    let argv = os::argv(caller.pid())?;
    let mut words = argv.iter().map(String::as_str);
    if words.next().and_then(|program| program.rsplit('/').next()) != Some("git") {
        return Ok(false);
    }
    while let Some(word) = words.next() {
        match word {
            "-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace" | "--config-env" => drop(words.next()),
            "status" | "diff" | "describe" => return Ok(true),
            // `describe --broken` and many version scripts do it this way.
            "update-index" => {
                return Ok(words.all(|word| matches!(word, "-q" | "--refresh" | "--unmerged" | "--ignore-submodules")));
            }
            _ if !word.starts_with('-') => return Ok(false),
            _ => {}
        }
    }
    Ok(false)
}
