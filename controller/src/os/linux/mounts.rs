//! The mounts that an overlay is made of.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, StatxFlags};
use rustix::mount::{MountFlags, UnmountFlags};

use super::MountTable;
use crate::text;

/// A path that leads to an open file or directory, whatever has been mounted over its name since.
pub fn path_through(file: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()).into()
}

/// Which mount a file is on. An empty `name` means `directory` itself, and a symlink is not followed.
pub fn id_at(directory: BorrowedFd, name: &Path) -> io::Result<u64> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
    let found = rustix::fs::statx(directory, name, flags, StatxFlags::MNT_ID)?;
    if found.stx_mask & StatxFlags::MNT_ID.bits() == 0 {
        return Err(io::ErrorKind::Unsupported.into());
    }
    Ok(found.stx_mnt_id)
}

pub fn id(path: &Path) -> io::Result<u64> {
    id_at(CWD, path)
}

pub fn points() -> io::Result<Vec<PathBuf>> {
    MountTable::now().map(MountTable::points)
}

/// Shows `lower` at `place`, with all changes going to `upper`. None of the three directories may have a comma or a
/// colon in its path.
pub fn overlay(lower: &Path, upper: &Path, work: &Path, place: &Path) -> io::Result<()> {
    let [lower, upper, work] = [lower, upper, work].map(text::of);
    // Without `volatile`, the end of each run would wait until the whole disk has been synced.
    let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile,index=off,xino=auto");
    Ok(rustix::mount::mount("testfence", place, "overlay", MountFlags::empty(), &*CString::new(options)?)?)
}

/// Shows `source`, and all that is mounted below it, at `place`.
pub fn bind(source: &Path, place: &Path) -> io::Result<()> {
    Ok(rustix::mount::mount_bind_recursive(source, place)?)
}

pub fn tmpfs(place: &Path, bytes: u64) -> io::Result<()> {
    let options = CString::new(format!("size={bytes},mode=711"))?;
    Ok(rustix::mount::mount("testfence", place, "tmpfs", MountFlags::empty(), &*options)?)
}

pub fn detach(place: &Path) -> io::Result<()> {
    Ok(rustix::mount::unmount(place, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW)?)
}

/// Whether a directory in an overlay's upper layer hides all that the lower one has there.
pub fn is_opaque(directory: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(directory, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}
