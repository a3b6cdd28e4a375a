//! What git knows of the project's files.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Caller;
use crate::config::project::Project;
use crate::{os, text};

pub struct Checkout {
    root: PathBuf,
    git_directories: Vec<PathBuf>,
    /// Asked for on first need, which most runs never come to.
    tracked: OnceLock<BTreeSet<PathBuf>>,
    /// Each directory's `.gitignore`, as it was when first needed.
    ignores: Mutex<HashMap<PathBuf, Arc<Gitignore>>>,
    excludes: OnceLock<Vec<Gitignore>>,
    /// A runner's own temp directories.
    temps: Mutex<Vec<PathBuf>>,
}

impl Checkout {
    pub fn new(project: &Project) -> Self {
        Self {
            root: project.root.clone(),
            git_directories: project.git_directories(),
            tracked: OnceLock::new(),
            ignores: Mutex::default(),
            excludes: OnceLock::new(),
            temps: Mutex::default(),
        }
    }

    /// Takes a runner's temp directory out of the checkout, unless git tracks something in it.
    pub fn add_temp(&self, directory: &Path) {
        if directory.starts_with(&self.root) && directory != self.root && !self.tracks(directory) {
            self.temps.lock().unwrap().push(directory.to_owned());
        }
    }

    /// Whether git tracks this file, or anything below it.
    pub fn tracks(&self, path: &Path) -> bool {
        let tracked = self.tracked.get_or_init(|| self.list_tracked().unwrap_or_default());
        tracked.range(path.to_owned()..).next().is_some_and(|next| next.starts_with(path))
    }

    fn list_tracked(&self) -> Option<BTreeSet<PathBuf>> {
        let mut git = Command::new("git");
        git.args(["-c", "safe.directory=*", "-c", "core.fsmonitor=", "ls-files", "-z", "--recurse-submodules"]);
        // A git hook exports variables that point at some other repository or index.
        for (name, _) in std::env::vars_os().filter(|(name, _)| text::bytes(name).starts_with(b"GIT_")) {
            git.env_remove(name);
        }
        git.current_dir(&self.root).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut child, mut listing) = (git.spawn().ok()?, Vec::new());
        let read = child.stdout.take()?.read_to_end(&mut listing);
        // The thread that reaps the run's orphans may have got there first.
        let _ = child.wait();
        read.ok()?;
        Some(
            listing
                .split(|&byte| byte == 0)
                .filter(|name| !name.is_empty())
                .map(|name| self.root.join(text::path(name)))
                .collect(),
        )
    }

    /// Whether git ignores this path, or it is in a runner's temp directory.
    pub fn is_scratch(&self, path: &Path, is_directory: bool) -> bool {
        let mut steps = path.ancestors().take_while(|step| step.starts_with(&self.root) && *step != self.root);
        self.temps.lock().unwrap().iter().any(|temp| path.starts_with(temp))
            || steps.any(|step| self.is_ignored(step, is_directory || step != path)) && !self.tracks(path)
    }

    /// By the nearest pattern that speaks of this very path.
    fn is_ignored(&self, path: &Path, is_directory: bool) -> bool {
        let above = path.ancestors().skip(1).take_while(|directory| directory.starts_with(&self.root));
        let own: Vec<_> = above.map(|directory| self.ignore_file_of(directory)).collect();
        let excludes = self.excludes.get_or_init(|| {
            let local = self.git_directories.iter().map(|git| patterns(&self.root, &git.join("info/exclude")));
            local.chain([GitignoreBuilder::new(&self.root).build_global().0]).collect()
        });
        let mut matches = own.iter().map(|file| &**file).chain(excludes).map(|file| file.matched(path, is_directory));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }

    fn ignore_file_of(&self, directory: &Path) -> Arc<Gitignore> {
        let mut ignores = self.ignores.lock().unwrap();
        ignores
            .entry(directory.to_owned())
            .or_insert_with(|| patterns(directory, &directory.join(".gitignore")).into())
            .clone()
    }
}

fn patterns(directory: &Path, file: &Path) -> Gitignore {
    let mut builder = GitignoreBuilder::new(directory);
    // As for git, a missing file or a bad line ignores nothing.
    builder.add(file);
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// `git status`, `diff` and `describe` rewrite the index to remember what they found.
pub fn is_index_refresh(caller: &Caller, path: &Path) -> bool {
    let name = path.file_name().map(text::bytes).unwrap_or_default();
    if !matches!(name, b"index" | b"index.lock") && !name.starts_with(b"sharedindex") {
        return false;
    }
    let argv = os::argv(caller.pid());
    let mut words = argv.iter().map(String::as_str);
    if words.next().and_then(|program| program.rsplit('/').next()) != Some("git") {
        return false;
    }
    while let Some(word) = words.next() {
        match word {
            "-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace" | "--config-env" => drop(words.next()),
            "status" | "diff" | "describe" => return true,
            // `describe --broken` and many version scripts do it this way.
            "update-index" => {
                return words.all(|word| matches!(word, "-q" | "--refresh" | "--unmerged" | "--ignore-submodules"));
            }
            _ if !word.starts_with('-') => return false,
            _ => {}
        }
    }
    false
}
