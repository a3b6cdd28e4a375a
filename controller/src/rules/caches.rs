//! Where the cache directories are, and what in them is no other tool's cache.

use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::package_names::PackageNames;
use super::paths::PathRules;
use super::tools::TOOLS;
use crate::config::project::Project;
use crate::text;

/// What stored credentials are usually called. Deeper down in a cache, such names are more likely those of downloads.
const CREDENTIALS: &str =
    "{*,*/*}/{,.,*[-_.]}{token,credential,credentials,secret,secrets,password,auth}{,.json,.txt,.toml,.yaml,.yml}";

/// `~/.cache` and its like, with symlinks resolved.
pub fn directories(project: &Project) -> io::Result<Vec<PathBuf>> {
    let usual = [".cache"].into_iter().chain(cfg!(target_os = "macos").then_some("Library/Caches"));
    let usual = usual.flat_map(|place| project.homes.iter().map(move |home| home.join(place)));
    let mut directories = Vec::new();
    for directory in usual.chain(project.environment.absolute_path("XDG_CACHE_HOME")) {
        let directory = PathRules::default().resolve(&directory).map_err(io::Error::other)?;
        // A container may set the variable to the home or above it, and the folders there are no caches.
        if !project.real_homes.iter().any(|home| home.starts_with(&directory)) {
            directories.push(directory);
        }
    }
    Ok(directories)
}

/// What stays live in a cache directory: the project's own folders, and credentials.
pub struct LiveInCaches {
    own_names: PackageNames,
    credentials: GlobSet,
    /// The project and the homes. A folder that holds one of them is no cache, wherever it is.
    roots: Vec<PathBuf>,
}

impl LiveInCaches {
    pub fn find(project: &Project) -> io::Result<Self> {
        let mut credentials = GlobSetBuilder::new();
        for glob in TOOLS.values().flat_map(|tool| &tool.credentials).map(String::as_str).chain([CREDENTIALS]) {
            let mut builder = GlobBuilder::new(glob);
            let glob = builder.literal_separator(true).empty_alternates(true).case_insensitive(true).build();
            credentials.add(glob.map_err(io::Error::other)?);
        }
        Ok(Self {
            own_names: PackageNames::find(project)?,
            credentials: credentials.build().map_err(io::Error::other)?,
            roots: project.real_homes.iter().chain([&project.root]).cloned().collect(),
        })
    }

    /// The other tool's folder in a cache directory that a path is, or is in. `None` if the path is live, or elsewhere.
    pub fn other_folder(&self, directory: &Path, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix(directory).ok()?;
        let name = inside.iter().next()?;
        let folder = directory.join(name);
        let is_live = self.own_names.has(&text::of(name))
            || self.roots.iter().any(|root| root.starts_with(&folder))
            || self.credentials.is_match(inside);
        (!is_live).then_some(folder)
    }
}
