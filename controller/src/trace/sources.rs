//! Tells the project's own source files from those of libraries.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::text;

/// Where package managers put other people's code. Hidden folders, such as `.venv`, count too.
const LIBRARIES: &[&str] =
    &["/site-packages/", "/dist-packages/", "/lib/python3", "/node_modules/", "/vendor/", "/pkg/mod/", "/."];
/// A Python environment has one of these, whatever it is called. Its scripts are outside `site-packages`.
const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];
const MOST_KNOWN: usize = 10_000;

pub struct Sources {
    root: PathBuf,
    known: HashMap<PathBuf, Option<String>>,
}

impl Sources {
    pub fn new(root: PathBuf) -> Self {
        Self { root, known: HashMap::new() }
    }

    /// The path from the root, if the file is the project's own.
    pub fn own(&mut self, file: &Path) -> Option<String> {
        if let Some(known) = self.known.get(file) {
            return known.clone();
        }
        if self.known.len() >= MOST_KNOWN {
            self.known.clear();
        }
        let found = self.look_up(file);
        self.known.insert(file.to_owned(), found.clone());
        found
    }

    fn look_up(&self, file: &Path) -> Option<String> {
        // There is no knowing what a relative path was relative to.
        let real = Some(file).filter(|file| file.is_absolute())?.canonicalize().ok()?;
        let inside = text::of(real.strip_prefix(&self.root).ok()?);
        let rooted = format!("/{inside}");
        let mut folders = real.ancestors().take_while(|folder| *folder != self.root);
        let is_library = LIBRARIES.iter().any(|folder| rooted.contains(folder))
            || folders.any(|folder| ENVIRONMENT_MARKS.iter().any(|mark| folder.join(mark).exists()));
        (!is_library).then_some(inside)
    }
}
