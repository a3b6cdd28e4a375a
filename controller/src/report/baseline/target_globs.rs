//! Replaces many targets in one application's folder with a wildcard.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{MANY, folders};
use crate::model::{BaselineEntry, Kind};

/// The targets of all tests count together, because each of 300 tests may write one file of its own.
pub fn widen(entries: &mut [BaselineEntry]) {
    for kind in [Kind::Write, Kind::Read] {
        let is_widenable = |entry: &BaselineEntry| entry.kind == kind && !folders::is_vague(&entry.target);
        let mut targets: Vec<_> =
            entries.iter().filter(|entry| is_widenable(entry)).map(|entry| &*entry.target).collect();
        targets.sort_unstable();
        targets.dedup();
        let globs = Globs::choose(&targets);
        for entry in entries.iter_mut().filter(|entry| entry.kind == kind) {
            if let Some(glob) = globs.covering(&entry.target) {
                entry.target = glob.clone();
            }
        }
    }
}

/// The globs to write, by their folder.
#[derive(Default)]
struct Globs {
    for_children: HashMap<String, Arc<str>>,
    for_all_below: HashMap<String, Arc<str>>,
}

#[derive(Default)]
struct Contents<'a> {
    /// The targets directly in the folder.
    children: usize,
    /// The extension that all of those have, if they have the same.
    extension: Option<&'a str>,
    /// How many patterns it takes to cover what is in its subfolders.
    deeper: usize,
}

impl Globs {
    /// Goes from the innermost folders outwards, so that each glob is as narrow as it can be.
    fn choose(targets: &[&str]) -> Self {
        let mut pending = BTreeMap::<&str, Contents>::new();
        for target in targets {
            if let Some((folder, name)) = target.rsplit_once('/') {
                let extension = name.rfind('.').map(|at| &name[at..]).filter(|extension| !extension.contains('*'));
                let contents = pending.entry(folder).or_insert(Contents { extension, ..Contents::default() });
                contents.children += 1;
                contents.extension.take_if(|common| Some(*common) != extension);
            }
        }
        let mut globs = Self::default();
        // A folder sorts before all that is in it.
        while let Some((folder, contents)) = pending.pop_last() {
            if folders::application(folder).is_none() {
                continue;
            }
            let mut patterns = contents.children + contents.deeper;
            if contents.children >= MANY {
                let glob = format!("{folder}/*{}", contents.extension.unwrap_or_default());
                globs.for_children.insert(folder.to_owned(), glob.into());
                patterns = 1 + contents.deeper;
            }
            if patterns >= MANY {
                globs.for_all_below.insert(folder.to_owned(), format!("{folder}/**").into());
                patterns = 1;
            }
            if let Some(parent) = folders::parent(folder) {
                pending.entry(parent).or_default().deeper += patterns;
            }
        }
        globs
    }

    fn covering(&self, target: &str) -> Option<&Arc<str>> {
        let outermost = folders::above(target).find_map(|folder| self.for_all_below.get(folder));
        outermost.or_else(|| self.for_children.get(folders::parent(target)?))
    }
}
