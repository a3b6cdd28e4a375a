//! The places in which a file's name, its age or git decides whether it is live. No path rule can say that.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use globset::{Glob, GlobSet};

use super::builtin::BUILT_IN;
use crate::config::project::{MANIFESTS, Project};
use crate::config::{FILE_NAME, SecondSet, Settings};
use crate::os::{self, IfPresent};

#[derive(Clone, Default)]
pub struct DataRules {
    pub other_worktrees: Vec<PathBuf>,
    /// `None` where git or a policy file marks the project's root.
    pub unmarked_root: Option<UnmarkedRoot>,
    /// The virtualenvs and `node_modules` from the working directory up to the root, under `--protect-data`.
    pub environments: Vec<PathBuf>,
}

/// A project's root that is only the working directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnmarkedRoot {
    /// It has a manifest, as an unpacked release does.
    Package,
    /// It has none, and may be the parent of several projects.
    Folder,
    /// It has none, and is a home.
    Home,
}

impl DataRules {
    pub fn new(settings: &Settings) -> io::Result<Self> {
        let (project, mut rules) = (&settings.project, Self::default());
        if settings.second_set != SecondSet::Off && project.exists() {
            rules.other_worktrees = project.other_worktrees()?;
            rules.unmarked_root = unmarked_root(project)?;
        }
        if settings.protect_data && project.exists() {
            rules.environments = environments(project)?;
        }
        Ok(rules)
    }
}

fn unmarked_root(project: &Project) -> io::Result<Option<UnmarkedRoot>> {
    if !project.git_directories.is_empty() || os::exists(project.root.join(FILE_NAME))? {
        return Ok(None);
    }
    for name in MANIFESTS {
        if os::exists(project.root.join(name))? {
            return Ok(Some(UnmarkedRoot::Package));
        }
    }
    Ok(Some(if project.real_homes.contains(&project.root) { UnmarkedRoot::Home } else { UnmarkedRoot::Folder }))
}

/// Whether a folder holds installed packages.
pub fn is_environment(folder: &Path) -> io::Result<bool> {
    Ok(folder.ends_with("node_modules")
        || os::exists(folder.join("pyvenv.cfg"))?
        || os::exists(folder.join("conda-meta"))?)
}

fn environments(project: &Project) -> io::Result<Vec<PathBuf>> {
    let active = project.environment.absolute_path("VIRTUAL_ENV").map(os::real_path).transpose()?.flatten();
    let mut found = Vec::from_iter(active.filter(|path| path.starts_with(&project.root)));
    for directory in project.search_path() {
        for entry in directory.read_dir().if_present()?.into_iter().flatten() {
            let entry = entry?;
            if entry.file_type()?.is_dir() && is_environment(&entry.path())? {
                found.push(entry.path());
            }
        }
    }
    Ok(found)
}

/// The names of what tools make for themselves, as `builtin.toml` lists them.
pub struct ToolNames {
    pub scratch: GlobSet,
    pub output: GlobSet,
    pub in_temp: GlobSet,
}

pub static TOOL_NAMES: LazyLock<ToolNames> = LazyLock::new(|| ToolNames {
    scratch: built_in_globs(&BUILT_IN.data.scratch),
    output: built_in_globs(&BUILT_IN.data.output),
    in_temp: built_in_globs(&BUILT_IN.data.in_temp),
});

pub fn built_in_globs(globs: &[String]) -> GlobSet {
    let globs: Result<Vec<_>, _> = globs.iter().map(|glob| Glob::new(glob)).collect();
    globs.and_then(GlobSet::new).expect("the tests compile each glob in builtin.toml")
}
