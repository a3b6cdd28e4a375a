//! Puts the shim and the adapters where every process can load them.
//!
//! A loader that can't use a preload only warns, and runs the program unguarded. So the place must
//! be readable after a change of user, allow execution, have no separator in its path, and outlive
//! the run.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use tempfile::NamedTempFile;

use crate::config::Environment;
use crate::error::{Error, Result};
use crate::os::IfPresent;
use crate::text;

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// The folder of the one adapter that every process is given. The others are checked when a runner needs them.
const PYTHON: &str = "python/";
/// A socket's path must fit in about a hundred bytes.
const LONGEST_PARENT: usize = 48;

pub struct Installed {
    /// This user's own directory, which also has the runs' directories.
    pub base: PathBuf,
    /// Named by its content, so that no run sees it change.
    pub directory: PathBuf,
}

/// Where a user's directory may be, best first. Tests wipe `/tmp` more often than `/var/tmp`.
pub fn bases(environment: &Environment) -> impl Iterator<Item = PathBuf> + use<> {
    let parents = ["/var/tmp", "/tmp", "/dev/shm"]
        .map(PathBuf::from)
        .into_iter()
        .chain(environment.get("TMPDIR").map(PathBuf::from));
    let is_usable = |parent: &PathBuf| {
        let name = text::bytes(parent);
        name.len() <= LONGEST_PARENT && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-+".contains(byte))
    };
    let user = rustix::process::geteuid().as_raw();
    let parents = parents.flat_map(|parent| parent.canonicalize()).filter(is_usable);
    // In a user namespace, root's name may be taken by another root.
    parents.flat_map(move |parent| ["", "-2", "-3"].map(|suffix| parent.join(format!("testfence-{user}{suffix}"))))
}

/// Whether nobody else can have put anything into this directory.
pub fn is_own(directory: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    directory.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0)
}

pub fn make_directory(path: &Path, mode: u32) -> io::Result<()> {
    fs::create_dir(path)?;
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Writes a file so that no reader sees half of it.
pub fn publish(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    draft(path, content, mode)?.persist(path).map(drop).map_err(|failure| failure.error)
}

/// A complete file beside `path`, under a temporary name.
fn draft(path: &Path, content: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(content)?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    Ok(file)
}

/// Whether this is the shim of any build of testfence.
pub fn is_shim(path: &Path) -> bool {
    path.ends_with(SHIM)
}

/// `None` if there is no such file. It is read in pieces, since fresh memory for the whole would slow every start.
pub(super) fn has_content(path: &Path, mut content: &[u8]) -> io::Result<Option<bool>> {
    let Some(mut file) = File::open(path).if_present()? else { return Ok(None) };
    let mut piece = [0; 16 * 1024];
    loop {
        let len = file.read(&mut piece)?;
        match content.strip_prefix(&piece[..len]) {
            Some(rest) if len > 0 => content = rest,
            rest => return Ok(Some(rest.is_some_and(<[u8]>::is_empty))),
        }
    }
}

pub(super) fn shim_content() -> &'static [u8] {
    FILES.iter().find(|(name, _)| *name == SHIM).expect("the build script embeds the shim").1
}

impl Installed {
    pub fn find_or_make(environment: &Environment) -> Result<Self> {
        let mut causes = String::new();
        for base in bases(environment) {
            let installed = Self { directory: base.join(format!("lib-{HASH}")), base };
            match installed.make(&[SHIM, PYTHON]) {
                Ok(()) => return Ok(installed),
                Err(cause) => causes += &format!("\n  {}: {cause}", text::of(&installed.base)),
            }
        }
        Err(Error::own(format!(
            "found no place for testfence's files; point TMPDIR at a short, writable path that allows execution{causes}"
        )))
    }

    pub fn shim(&self) -> PathBuf {
        self.directory.join(SHIM)
    }

    /// The path of a file or folder in `adapters/`. All that is in the same top folder is checked first.
    pub fn adapter(&self, name: &str) -> io::Result<PathBuf> {
        self.make(&[SHIM, name.split('/').next().unwrap_or(name)])?;
        Ok(self.directory.join(name))
    }

    /// Whether this is the same shim as ours, though perhaps in another user's directory.
    pub fn is_same_shim(&self, path: &Path) -> bool {
        self.shim().strip_prefix(&self.base).is_ok_and(|ours| path.ends_with(ours))
    }

    /// Checks the files whose names start in one of these ways. If any is amiss, it puts all files in place.
    fn make(&self, needed: &[&str]) -> io::Result<()> {
        match make_directory(&self.base, 0o755) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ if !is_own(&self.base) => return Err(io::Error::other("it belongs to someone else")),
            _ => rustix::fs::access(&self.base, Access::WRITE_OK)?,
        }
        // A cleaner of old temp files may have taken any of them, and a crash may have left one full of zeros.
        for (name, content) in FILES.iter().filter(|(name, _)| needed.iter().any(|start| name.starts_with(start))) {
            if has_content(&self.directory.join(name), content)? != Some(true) {
                self.put_all_in_place()?;
            }
        }
        rustix::fs::access(self.shim(), Access::EXEC_OK).map_err(|_| io::Error::other("it is on a noexec mount"))
    }

    fn put_all_in_place(&self) -> io::Result<()> {
        for (name, content) in FILES {
            let path = self.directory.join(name);
            match has_content(&path, content)? {
                Some(true) => {}
                Some(false) => publish(&path, content, 0o755)?,
                None => self.add(&path, content)?,
            }
        }
        Ok(())
    }

    fn add(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let parents: Vec<_> = path.ancestors().skip(1).take_while(|parent| *parent != self.base).collect();
        for parent in parents.iter().rev().filter(|parent| !parent.exists()) {
            make_directory(parent, 0o755).or_else(|error| if parent.is_dir() { Ok(()) } else { Err(error) })?;
        }
        // Where runs race to install it, the first one's file stays, since that run is watching it.
        match draft(path, content, 0o755)?.persist_noclobber(path) {
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
            _ => Ok(()),
        }
    }
}
