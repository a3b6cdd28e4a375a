//! Notices if the preloaded shim is lost during a run.
//!
//! A loader that can't use a preload only warns, and then runs the program unguarded.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::install::{has_content, shim_content};
use crate::os;

pub struct ShimFile {
    path: PathBuf,
    at_start: Option<Identity>,
}

/// It differs for a file that was removed, moved or emptied, even if it has been put back since.
#[derive(PartialEq)]
struct Identity {
    inode: u64,
    changed: (i64, i64),
}

fn identity_of(path: &Path) -> io::Result<Option<Identity>> {
    let file = os::metadata(path)?;
    Ok(file.map(|file| Identity { inode: file.ino(), changed: (file.ctime(), file.ctime_nsec()) }))
}

impl ShimFile {
    pub fn watch(path: PathBuf) -> io::Result<Self> {
        Ok(Self { at_start: identity_of(&path)?, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it has been whole ever since the run began.
    pub fn has_stayed_whole(&self) -> io::Result<bool> {
        Ok(identity_of(&self.path)? == self.at_start && has_content(&self.path, shim_content())? == Some(true))
    }
}
