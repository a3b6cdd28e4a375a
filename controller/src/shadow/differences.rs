//! The real files that diverted calls were aimed at, each with its copy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Method, Shadow};
use crate::report::Comparison;

impl Shadow {
    /// The calling thread must see the real files.
    pub fn comparisons(&self) -> Vec<Comparison> {
        let mut found = BTreeMap::new();
        for (path, diverted) in &*self.diverted.lock().unwrap() {
            let copy = self.copy_of(path);
            // A throwaway home lacks most real files, without their having been removed.
            let shows_removal = matches!(self.method, Method::Overlay(_)) || diverted.was_removed;
            let moved_along = [&*copy, path].into_iter().filter(|_| diverted.was_moved).flat_map(names_below);
            for real in [path.clone()].into_iter().chain(moved_along.map(|name| path.join(name))) {
                let copy = self.copy_of(&real);
                if shows_removal || copy.symlink_metadata().is_ok() {
                    let new = || Comparison { real: real.clone(), copy, tests: Default::default() };
                    found.entry(real.clone()).or_insert_with(new).tests.extend(diverted.tests.iter().cloned());
                }
            }
        }
        found.into_values().collect()
    }
}

fn names_below(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(directory).follow_root_links(false).min_depth(1).into_iter().flatten();
    entries.filter_map(move |entry| Some(entry.path().strip_prefix(directory).ok()?.to_owned()))
}
