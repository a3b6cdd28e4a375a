//! Shows whether anything in a tree changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// The state of every file under a root, at one moment.
pub struct Snapshot {
    root: PathBuf,
    skipped: Vec<PathBuf>,
    files: BTreeMap<PathBuf, State>,
}

#[derive(PartialEq)]
struct State {
    inode: u64,
    mode: u32,
    owner: (u32, u32),
    modified: (i64, i64),
    changed: (i64, i64),
    contents: Option<Vec<u8>>,
    attribute_names_length: Option<usize>,
}

impl Snapshot {
    pub fn take(root: &str, skipped: &[&str]) -> Self {
        let mut snapshot =
            Self { root: root.into(), skipped: skipped.iter().map(PathBuf::from).collect(), files: BTreeMap::new() };
        snapshot.files = snapshot.scan();
        snapshot
    }

    /// The paths that were made, changed or removed since.
    pub fn changes(&self) -> BTreeSet<PathBuf> {
        let now = self.scan();
        let paths = self.files.keys().chain(now.keys());
        paths.filter(|&path| self.files.get(path) != now.get(path)).cloned().collect()
    }

    #[track_caller]
    pub fn assert_unchanged(&self) {
        let changes = self.changes();
        assert!(changes.is_empty(), "live files changed: {changes:?}");
    }

    #[track_caller]
    pub fn assert_changed(&self) {
        assert!(!self.changes().is_empty(), "nothing changed in {}", self.root.display());
    }

    fn scan(&self) -> BTreeMap<PathBuf, State> {
        let mut files = BTreeMap::new();
        let mut pending = vec![self.root.clone()];
        while let Some(path) = pending.pop() {
            let metadata = match fs::symlink_metadata(&path) {
                Ok(metadata) if !self.skipped.contains(&path) => metadata,
                _ => continue,
            };
            if metadata.is_dir() {
                pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            }
            let state = State {
                inode: metadata.ino(),
                mode: metadata.mode(),
                owner: (metadata.uid(), metadata.gid()),
                modified: (metadata.mtime(), metadata.mtime_nsec()),
                changed: (metadata.ctime(), metadata.ctime_nsec()),
                contents: metadata.is_file().then(|| fs::read(&path).ok()).flatten(),
                attribute_names_length: rustix::fs::llistxattr(&path, &mut [0_u8; 0][..]).ok(),
            };
            files.insert(path, state);
        }
        files
    }
}
