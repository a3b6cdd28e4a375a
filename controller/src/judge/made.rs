//! What the run has been allowed to make in live places. Files' times are too coarse to tell that.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::resolve::Reached;

#[derive(Default)]
pub struct Made(Mutex<HashSet<PathBuf>>);

impl Made {
    /// Notes an allowed write, if it can make something new. A call that meets an obstacle makes nothing, and its path
    /// may be that of the obstacle itself, as for `file/.`.
    pub fn note(&self, reached: &Reached) {
        if reached.file.is_none() && reached.obstacle.is_none() && !self.has(&reached.path) {
            self.0.lock().unwrap().insert(reached.path.clone());
        }
    }

    /// Whether the run made this, or a folder above it.
    pub fn has(&self, path: &Path) -> bool {
        let made = self.0.lock().unwrap();
        path.ancestors().any(|path| made.contains(path))
    }
}
