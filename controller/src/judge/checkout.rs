//! What git knows of the project's files.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::config::Environment;
use crate::config::project::Project;
use crate::model::Caller;
use crate::{os, text};

pub struct Checkout {
    root: PathBuf,
    environment: Environment,
    git_directories: Vec<PathBuf>,
    /// Asked for on first need, which most runs never come to.
    tracked: OnceLock<io::Result<BTreeSet<PathBuf>>>,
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
            environment: project.environment.clone(),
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
        let Ok(tracked) = self.tracked.get_or_init(|| self.list_tracked()) else { return false };
        tracked.range(path.to_owned()..).next().is_some_and(|next| next.starts_with(path))
    }

    /// For the report, if a verdict needed git and had to do without. Outside a checkout that is no surprise.
    pub fn warning(&self) -> Option<String> {
        let cause = self.tracked.get()?.as_ref().err().filter(|_| !self.git_directories.is_empty())?;
        Some(format!("could not ask git what it tracks, so every file counted as untracked: {cause}"))
    }

    fn list_tracked(&self) -> io::Result<BTreeSet<PathBuf>> {
        let listing = ask_git(&self.root, &self.environment, &["ls-files", "-z", "--recurse-submodules"])?;
        let names = listing.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| self.root.join(text::path(name))).collect())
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

/// What git prints. It has failed if it says so: the thread that reaps the run's orphans may take its exit status.
fn ask_git(root: &Path, environment: &Environment, arguments: &[&str]) -> io::Result<Vec<u8>> {
    let mut git = Command::new("git");
    git.args(["-c", "safe.directory=*", "-c", "core.fsmonitor="]).args(arguments).env("LC_ALL", "C");
    // A git hook exports variables that point at some other repository or index.
    for name in environment.names().filter(|name| text::bytes(name).starts_with(b"GIT_")) {
        git.env_remove(name);
    }
    let ((mut stdout, git_stdout), (mut stderr, git_stderr)) = (io::pipe()?, io::pipe()?);
    // Nothing reads its complaints until it is done, so neither side may wait for the other.
    rustix::io::ioctl_fionbio(&git_stderr, true)?;
    rustix::io::ioctl_fionbio(&stderr, true)?;
    let mut child = git.current_dir(root).stdin(Stdio::null()).stdout(git_stdout).stderr(git_stderr).spawn()?;
    // It holds a writing end, and so would keep the output from ending.
    drop(git);
    let (mut output, mut complaints) = (Vec::new(), Vec::new());
    let read = stdout.read_to_end(&mut output);
    let _ = child.wait();
    let _ = stderr.read_to_end(&mut complaints);
    match String::from_utf8_lossy(&complaints).lines().find_map(|line| line.strip_prefix("fatal: ")) {
        Some(cause) => Err(io::Error::other(cause)),
        None => read.map(|_| output),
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
