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

/// The directory that holds a run's throwaway home and temp files. It is removed on drop, unless `is_kept` is set.
pub struct Workspace {
    path: PathBuf,
    /// Locked for as long as the controller lives.
    _marker: File,
    pub is_kept: bool,
}

/// Reads the id of the run that owns a directory from its marker. The id must match the directory's name, so that a
/// copy of a workspace is not taken for one.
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
            // A workspace that can't be removed now keeps its marker, so that `prune` finds it later.
            let _ = remove(&self.path);
        }
    }
}

/// Removes a tree, including read-only directories, without following symlinks. The marker is removed last.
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
    // Retry, because a directory may be read-only, or a daemon may still be adding files.
    for _ in 0..3 {
        if attempt().is_ok() {
            return Ok(());
        }
        make_writable(directory);
    }
    attempt()
}

fn make_writable(directory: &Path) {
    let _ = fs::set_permissions(directory, Permissions::from_mode(0o700));
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    for entry in entries {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_writable(&entry.path());
        }
    }
}
