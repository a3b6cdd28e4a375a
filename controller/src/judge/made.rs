//! What the run has been allowed to make in live places. Files' times are too coarse to tell that.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

#[derive(Default)]
pub struct Made(Mutex<HashSet<PathBuf>>);

impl Made {
    pub fn add(&self, path: &Path) {
        if !self.has(path) {
            self.0.lock().unwrap().insert(path.to_owned());
        }
    }

    /// Whether the run made this, or a folder above it.
    pub fn has(&self, path: &Path) -> bool {
        let made = self.0.lock().unwrap();
        path.ancestors().any(|path| made.contains(path))
    }
}
