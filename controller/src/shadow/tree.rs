//! Copying files and trees as a rename would leave them.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use rustix::io::Errno;

use crate::os;

/// An unused name in the same directory.
pub fn spare_name(beside: &Path) -> PathBuf {
    beside.with_file_name(format!(".testfence-{:016x}", os::random()))
}

/// Copies a regular file or a symlink.
pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let entry = from.symlink_metadata()?;
    if entry.is_symlink() {
        symlink(from.read_link()?, to)?;
    } else if entry.is_file() {
        fs::copy(from, to)?;
    } else {
        // A socket or a pipe would no longer lead to its other end.
        return Err(Errno::XDEV.into());
    }
    copy_attributes(&entry, to)
}

/// As [`copy_file`], but nobody sees half a copy, and a failure leaves what was there.
pub fn replace_file(from: &Path, to: &Path) -> io::Result<()> {
    let draft = spare_name(to);
    copy_file(from, &draft).and_then(|()| fs::rename(&draft, to)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Gives a file another's owner, mode and times.
pub fn copy_attributes(entry: &Metadata, to: &Path) -> io::Result<()> {
    // Only root may give a file away.
    let _ = lchown(to, Some(entry.uid()), Some(entry.gid()));
    if !entry.is_symlink() {
        fs::set_permissions(to, entry.permissions())?;
    }
    let times = Timestamps {
        last_access: Timespec { tv_sec: entry.atime(), tv_nsec: entry.atime_nsec() },
        last_modification: Timespec { tv_sec: entry.mtime(), tv_nsec: entry.mtime_nsec() },
    };
    Ok(rustix::fs::utimensat(CWD, to, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Copies a file, or a directory with all that is in it. `check` sees each path first, and can stop the copy.
pub fn copy(from: &Path, to: &Path, check: &impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    check(from)?;
    let entry = from.symlink_metadata()?;
    if !entry.is_dir() {
        return copy_file(from, to);
    }
    fs::create_dir(to)?;
    for child in from.read_dir()? {
        let name = child?.file_name();
        copy(&from.join(&name), &to.join(name), check)?;
    }
    copy_attributes(&entry, to)
}

/// Removes a file, or a directory with all that is in it. It follows no symlink.
pub fn remove(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() { crate::isolate::workspace::remove(path) } else { fs::remove_file(path) }
}
