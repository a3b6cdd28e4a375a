//! macOS has no overlay. As `namespaces::enter` fails, nothing ever gets to mount.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};

fn unsupported<T>() -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn path_through(file: impl AsFd) -> PathBuf {
    format!("/dev/fd/{}", file.as_fd().as_raw_fd()).into()
}

pub fn id_at(_directory: BorrowedFd, _name: &Path) -> io::Result<u64> {
    unsupported()
}

pub fn id(_path: &Path) -> io::Result<u64> {
    unsupported()
}

pub fn points() -> io::Result<Vec<PathBuf>> {
    unsupported()
}

pub fn overlay(_lower: &Path, _upper: &Path, _work: &Path, _place: &Path) -> io::Result<()> {
    unsupported()
}

pub fn bind(_source: &Path, _place: &Path) -> io::Result<()> {
    unsupported()
}

pub fn tmpfs(_place: &Path, _bytes: u64) -> io::Result<()> {
    unsupported()
}

pub fn detach(_place: &Path) -> io::Result<()> {
    unsupported()
}

pub fn is_opaque(_directory: &Path) -> bool {
    false
}
