//! Distinguishes the project's own source files from those of libraries.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::text;

/// Where package managers put other people's code. Hidden folders, such as `.venv`, count too.
const LIBRARIES: &[&str] =
    &["/site-packages/", "/dist-packages/", "/lib/python3", "/node_modules/", "/vendor/", "/pkg/mod/", "/."];
/// A Python environment has one of these, whatever it is called. Its scripts are outside `site-packages`.
const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];
const MAX_CACHED: usize = 10_000;

pub struct Sources {
    root: PathBuf,
    cache: HashMap<PathBuf, Option<String>>,
}

impl Sources {
    pub fn new(root: PathBuf) -> Self {
        Self { root, cache: HashMap::new() }
    }

    /// Returns the path relative to the project root, if the file is the project's own.
    pub fn project_path(&mut self, file: &Path) -> Option<String> {
        if let Some(cached) = self.cache.get(file) {
            return cached.clone();
        }
        if self.cache.len() >= MAX_CACHED {
            self.cache.clear();
        }
        let found = self.look_up(file);
        self.cache.insert(file.to_owned(), found.clone());
        found
    }

    fn look_up(&self, file: &Path) -> Option<String> {
        // The directory that a relative path started from is unknown.
        if !file.is_absolute() {
            return None;
        }
        let real = file.canonicalize().ok()?;
        let relative = text::of(real.strip_prefix(&self.root).ok()?);
        let rooted = format!("/{relative}");
        let mut folders = real.ancestors().take_while(|folder| *folder != self.root);
        let is_library = LIBRARIES.iter().any(|folder| rooted.contains(folder))
            || folders.any(|folder| ENVIRONMENT_MARKS.iter().any(|mark| folder.join(mark).exists()));
        (!is_library).then_some(relative)
    }
}
