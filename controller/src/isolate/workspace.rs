//! A run's workspace, and the marker that says whose it is.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::state::files::lock;
use crate::state::install::make_directory;

/// Names are short, since the sockets that tests bind in here have only about a hundred bytes.
pub const PREFIX: &str = "tf-";
const ID_LEN: usize = 8;
pub const MARKER: &str = ".testfence-owner";

/// Goes when dropped, unless kept.
pub struct Workspace {
    path: PathBuf,
    /// Locked for as long as the controller lives.
    _marker: File,
    pub is_kept: bool,
}

/// The run that owns a directory, by its marker. That must agree with the name, so that a copy marks nothing.
pub fn owner(directory: &Path) -> Option<String> {
    let run_id = fs::read_to_string(directory.join(MARKER)).ok()?.trim_end().to_owned();
    directory.ends_with(format!("{PREFIX}{}", run_id.get(..ID_LEN)?)).then_some(run_id)
}

impl Workspace {
    pub fn create(parent: &Path, run_id: &str) -> io::Result<Self> {
        let path = parent.canonicalize()?.join(format!("{PREFIX}{run_id:.ID_LEN$}"));
        make_directory(&path, 0o700)?;
        let mut marker = File::create_new(path.join(MARKER))?;
        lock(&marker)?;
        writeln!(marker, "{run_id}")?;
        Ok(Self { path, _marker: marker, is_kept: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn home(&self) -> PathBuf {
        self.path.join("home")
    }

    pub fn marker(&self) -> PathBuf {
        self.path.join(MARKER)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if !self.is_kept {
            // What can't go now keeps its marker, for `prune`.
            let _ = remove(&self.path);
        }
    }
}

/// Removes a tree, read-only directories included, and follows no symlink. The marker goes last.
pub fn remove(directory: &Path) -> io::Result<()> {
    let attempt = || {
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            match entry.file_type()?.is_dir() {
                true => fs::remove_dir_all(entry.path())?,
                false if entry.file_name() != MARKER => fs::remove_file(entry.path())?,
                false => {}
            }
        }
        fs::remove_dir_all(directory)
    };
    // A daemon may still be adding files.
    (0..3).fold(attempt(), |result, _| {
        result.or_else(|_| {
            open_up(directory);
            attempt()
        })
    })
}

fn open_up(directory: &Path) {
    let _ = fs::set_permissions(directory, Permissions::from_mode(0o700));
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).for_each(|entry| open_up(&entry.path()));
}
