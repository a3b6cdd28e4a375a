//! Tells "it is not there" from "could not look".
//!
//! `Ok(None)` is an answer that a verdict may rest on. `Err` means that there was no answer, for
//! example because the controller has run out of descriptors, and then the call can't be judged.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

pub trait IfPresent<T> {
    /// `Ok(None)` if the file or process does not exist, or this user may not see it.
    fn if_present(self) -> io::Result<Option<T>>;
}

impl<T, E: Into<io::Error>> IfPresent<T> for Result<T, E> {
    fn if_present(self) -> io::Result<Option<T>> {
        match self.map_err(Into::into) {
            Ok(found) => Ok(Some(found)),
            Err(error) if means_absent(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

pub fn means_absent(error: &io::Error) -> bool {
    use libc::{EACCES, EHOSTDOWN, ELOOP, ENAMETOOLONG, ENODEV, ENOENT, ENOTCONN, ENOTDIR, EPERM, ESRCH, ESTALE};
    const MISSING_OR_HIDDEN: [i32; 7] = [ENOENT, ENOTDIR, ESRCH, ELOOP, ENAMETOOLONG, EACCES, EPERM];
    // A network mount that has lost its server is out of the tests' reach too, and must not keep runs from starting.
    const DEAD_MOUNT: [i32; 4] = [ENOTCONN, EHOSTDOWN, ENODEV, ESTALE];
    match error.raw_os_error() {
        Some(errno) => MISSING_OR_HIDDEN.contains(&errno) || DEAD_MOUNT.contains(&errno),
        // The standard library gives this for a path with a NUL in it, which names nothing.
        None => error.kind() == io::ErrorKind::InvalidInput,
    }
}

/// Whether the controller itself ran short of something. This is for probes that have many ways to say "no".
pub fn is_shortage(error: &io::Error) -> bool {
    use libc::{EAGAIN, EIO, EMFILE, ENFILE, ENOBUFS, ENOMEM};
    error.raw_os_error().is_some_and(|errno| [EMFILE, ENFILE, ENOMEM, ENOBUFS, EAGAIN, EIO].contains(&errno))
}

/// Follows symlinks.
pub fn metadata(path: impl AsRef<Path>) -> io::Result<Option<Metadata>> {
    fs::metadata(path).if_present()
}

pub fn exists(path: impl AsRef<Path>) -> io::Result<bool> {
    Ok(metadata(path)?.is_some())
}

pub fn real_path(path: impl AsRef<Path>) -> io::Result<Option<PathBuf>> {
    fs::canonicalize(path).if_present()
}

/// A file's content. Where there is a directory, there is no such file.
pub fn read_file(path: impl AsRef<Path>) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::IsADirectory => Ok(None),
        content => content.if_present(),
    }
}

/// The names in a directory that are numbers, such as processes in `/proc`.
pub(super) fn numbers_in(directory: impl AsRef<Path>) -> io::Result<Vec<i32>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(directory)? {
        numbers.extend(entry?.file_name().to_str().and_then(|name| name.parse::<i32>().ok()));
    }
    Ok(numbers)
}

#[cfg(test)]
mod tests {
    use rustix::io::Errno;

    use super::*;

    #[test]
    fn a_missing_thing_is_an_answer_and_a_shortage_is_not() {
        for errno in [Errno::NOENT, Errno::ACCESS, Errno::NOTCONN] {
            assert!(matches!(Err::<(), _>(errno).if_present(), Ok(None)), "{errno}");
        }
        for errno in [Errno::MFILE, Errno::NFILE, Errno::NOMEM, Errno::IO] {
            assert!(Err::<(), _>(errno).if_present().is_err(), "{errno}");
        }
    }
}
