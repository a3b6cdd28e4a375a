//! Where the run is: its working directory, variables, project, git directories and homes.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Environment, FILE_NAME};
use crate::error::{Context, Result};
use crate::{os, text};

/// Each variable, and its usual place in a home.
pub const XDG_DIRECTORIES: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

#[derive(Clone)]
pub struct Project {
    pub environment: Environment,
    pub cwd: PathBuf,
    /// With symlinks resolved. It is `/` where there is no project.
    pub root: PathBuf,
    pub is_checkout: bool,
    /// As spelled: by `$HOME` first, then by the password database.
    pub homes: Vec<PathBuf>,
    /// The same, with symlinks resolved.
    pub real_homes: Vec<PathBuf>,
}

impl Project {
    pub fn find(environment: &Environment) -> Result<Self> {
        let cwd = std::env::current_dir().context("find the working directory")?;
        Self::around(cwd, environment)
    }

    /// The project that a command would have if it ran in `cwd`.
    pub fn around(cwd: PathBuf, environment: &Environment) -> Result<Self> {
        let mut homes: Vec<_> = [environment.absolute_path("HOME"), os::home_of_user()].into_iter().flatten().collect();
        homes.retain(|home| home.is_absolute());
        homes.dedup();
        let real_homes: Vec<_> = homes.iter().map(|home| home.canonicalize().unwrap_or(home.clone())).collect();

        let above = || cwd.ancestors().filter(|directory| directory.parent().is_some());
        let mut checkouts = above().filter(|top| !real_homes.iter().any(|home| home == top) && is_checkout(top));
        let mut checkout = checkouts.next();
        while checkout.is_some_and(is_submodule)
            && let Some(outer) = checkouts.next()
        {
            checkout = Some(outer);
        }
        let root = checkout.or_else(|| above().find(|directory| directory.join(FILE_NAME).exists()));
        Ok(Self {
            environment: environment.clone(),
            root: root.unwrap_or(&cwd).to_owned(),
            is_checkout: checkout.is_some(),
            cwd,
            homes,
            real_homes,
        })
    }

    /// What `~` means.
    pub fn home(&self) -> Option<&Path> {
        self.homes.first().map(|home| &**home)
    }

    pub fn exists(&self) -> bool {
        self.root.parent().is_some()
    }

    /// From the working directory up to the root.
    pub fn search_path(&self) -> impl Iterator<Item = &Path> {
        self.cwd.ancestors().take_while(|directory| directory.starts_with(&self.root))
    }

    /// The root as the shell spells it, which may be through a symlink.
    pub fn spelled_root(&self) -> PathBuf {
        let spelled = self.environment.absolute_path("PWD").filter(|spelled| *spelled != self.cwd).unwrap_or_default();
        let mut above = spelled.ancestors().filter(|directory| directory.is_absolute());
        above
            .find(|directory| directory.canonicalize().is_ok_and(|real| real == self.root))
            .unwrap_or(&self.root)
            .to_owned()
    }

    /// `.git`, and for a linked worktree the directories that it leads to.
    pub fn git_directories(&self) -> Vec<PathBuf> {
        if !self.is_checkout {
            return Vec::new();
        }
        let linked = linked_git_directory(&self.root);
        let common = linked.as_ref().and_then(|linked| pointer(&linked.join("commondir"), b""));
        [Some(self.root.join(".git")), linked, common].into_iter().flatten().collect()
    }

    /// A path with the home as `~`.
    pub fn abbreviate(&self, path: &Path) -> PathBuf {
        let home = self.real_homes.first().filter(|home| home.parent().is_some());
        match home.and_then(|home| path.strip_prefix(home).ok()) {
            Some(rest) => Path::new("~").iter().chain(rest).collect(),
            None => path.to_owned(),
        }
    }
}

fn is_checkout(top: &Path) -> bool {
    top.join(".git/HEAD").exists() || linked_git_directory(top).is_some()
}

/// A linked worktree has a `.git` file too, but its directory names a common one.
fn is_submodule(top: &Path) -> bool {
    linked_git_directory(top).is_some_and(|linked| !linked.join("commondir").exists())
}

fn linked_git_directory(top: &Path) -> Option<PathBuf> {
    pointer(&top.join(".git"), b"gitdir:")
}

/// Follows a file that holds a path, which may be relative to that file.
fn pointer(file: &Path, label: &[u8]) -> Option<PathBuf> {
    let content = fs::read(file).ok()?;
    file.parent()?.join(text::path(content.strip_prefix(label)?.trim_ascii())).canonicalize().ok()
}
