//! macOS has no namespaces, so every thread always sees the real files.

use std::io;
use std::path::{Path, PathBuf};

pub fn enter<T>(_mount: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    Err(io::Error::other("macOS has none"))
}

pub fn has_entered() -> bool {
    false
}

pub fn is_in_user_namespace() -> bool {
    false
}

pub fn real(path: &Path) -> PathBuf {
    path.to_owned()
}

pub fn as_the_run_sees(path: &Path) -> PathBuf {
    path.to_owned()
}

pub fn leave() -> io::Result<()> {
    Ok(())
}

pub fn outside<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    work()
}
