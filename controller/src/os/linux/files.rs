//! Seeing the file system as another process does.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::{Errno, Result};

use super::processes::{entry, innermost_id, open_flags, process_of_thread};
use crate::os::{IfPresent, Pid, SpecialLink, read_file};
use crate::text;

pub const IGNORES_CASE: bool = false;
/// Opens a file only to say where it is.
pub const LOCATE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

const SYSFS_MAGIC: rustix::fs::FsWord = 0x6265_6572;

/// The form in which names are compared.
pub fn folded(name: &OsStr) -> Cow<'_, OsStr> {
    Cow::Borrowed(name)
}

fn start_link(tid: Pid, descriptor: i32) -> PathBuf {
    match descriptor {
        libc::AT_FDCWD => entry(tid, "cwd"),
        _ => entry(tid, format!("fd/{descriptor}")),
    }
}

/// A thread's descriptor or working directory.
pub fn open_start(tid: Pid, descriptor: i32) -> Result<OwnedFd> {
    rustix::fs::open(start_link(tid, descriptor), LOCATE, Mode::empty())
}

/// The real path of a thread's descriptor or working directory, if it still has one.
pub fn name_of_start(tid: Pid, descriptor: i32) -> Option<PathBuf> {
    let name = start_link(tid, descriptor).read_link().ok()?;
    (name.is_absolute() && !text::bytes(&name).ends_with(b" (deleted)")).then_some(name)
}

pub fn open_root(tid: Pid) -> Result<OwnedFd> {
    rustix::fs::open(entry(tid, "root"), LOCATE, Mode::empty())
}

pub fn is_open_for_writing(tid: Pid, descriptor: i32) -> io::Result<bool> {
    if descriptor < 0 {
        return Ok(false);
    }
    let Some(link) = start_link(tid, descriptor).symlink_metadata().if_present()? else { return Ok(false) };
    shows_writing(link.mode(), || entry(tid, format!("fdinfo/{descriptor}")))
}

/// On Linux, the mode of a descriptor's link says how the file was opened. gVisor gives every link all permissions,
/// so there the descriptor's description is read.
fn shows_writing(link_mode: u32, description: impl FnOnce() -> PathBuf) -> io::Result<bool> {
    if link_mode & libc::S_IRWXO == 0 {
        return Ok(link_mode & libc::S_IWUSR != 0);
    }
    let flags = read_file(description())?.and_then(|description| open_flags(&description));
    Ok(flags.is_some_and(|flags| flags & (libc::O_WRONLY | libc::O_RDWR) != 0))
}

/// A directory, in one step, if no symlink is on the way.
pub fn open_direct(start: BorrowedFd, path: &Path) -> Option<OwnedFd> {
    rustix::fs::openat2(start, path, LOCATE | OFlags::DIRECTORY, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok()
}

/// An open that is bound to fail walks the whole path all the same, and leaves nothing to close.
pub fn has_no_symlink(path: &Path) -> bool {
    let opened =
        rustix::fs::openat2(CWD, path, OFlags::WRONLY | OFlags::DIRECTORY, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    matches!(opened, Err(Errno::ISDIR | Errno::NOTDIR | Errno::NOENT))
}

/// The real path of a descriptor. `None` for what has no name, such as a pipe or a deleted file.
pub fn path_of(file: BorrowedFd) -> Result<Option<PathBuf>> {
    let link = match rustix::fs::readlink(format!("/proc/self/fd/{}", file.as_raw_fd()), Vec::new()) {
        Err(Errno::NAMETOOLONG) => return climb(file).map(Some),
        link => link?.into_bytes(),
    };
    let mut name = &link[..];
    if let Some(former) = name.strip_suffix(b" (deleted)") {
        let stat = rustix::fs::fstat(file)?;
        match (stat.st_nlink, stat.st_mode & libc::S_IFMT) {
            (0, libc::S_IFDIR) => name = former,
            (0, _) => return Ok(None),
            _ => {}
        }
    }
    Ok(name.starts_with(b"/").then(|| text::path(name).to_owned()))
}

/// Names a directory that is too deep for the kernel to name, by finding it in its parent.
fn climb(directory: BorrowedFd) -> Result<PathBuf> {
    let own = rustix::fs::fstat(directory)?;
    let parent = rustix::fs::openat(directory, "..", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let is_own = |found: Stat| (found.st_dev, found.st_ino) == (own.st_dev, own.st_ino);
    let name = Dir::read_from(&parent)?
        .flatten()
        .find(|entry| rustix::fs::statat(&parent, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW).is_ok_and(is_own))
        .ok_or(Errno::NOENT)?;
    Ok(path_of(parent.as_fd())?.ok_or(Errno::NOENT)?.join(text::path(name.file_name().to_bytes())))
}

/// `None` for an ordinary symlink.
pub fn special_link(tid: Pid, directory: BorrowedFd, name: &OsStr, link: &Stat) -> io::Result<Option<SpecialLink>> {
    if rustix::fs::fstatfs(directory)?.f_type != rustix::fs::PROC_SUPER_MAGIC {
        return Ok(None);
    }
    Ok(match text::bytes(name) {
        own @ (b"self" | b"thread-self") => {
            let pid = process_of_thread(tid)?.ok_or(Errno::NOENT)?;
            // A /proc that is not ours belongs to the caller's own PID namespace.
            let is_ours = rustix::fs::fstat(directory)?.st_dev == Path::new("/proc").metadata()?.dev();
            let pid = if is_ours { pid } else { innermost_id(pid)?.ok_or(Errno::NOENT)? };
            let path = if own == b"thread-self" && is_ours { format!("{pid}/task/{tid}") } else { pid.to_string() };
            Some(SpecialLink::Text(path.into()))
        }
        b"mounts" | b"net" => None,
        bytes => {
            let description = || Path::new(&format!("/proc/self/fd/{}/../fdinfo", directory.as_raw_fd())).join(name);
            let is_open_for_writing = bytes[0].is_ascii_digit() && shows_writing(link.st_mode, description)?;
            Some(SpecialLink::Direct { is_open_for_writing })
        }
    })
}

/// The process that a path in /proc is about.
pub fn process_of_path(path: &Path) -> Option<Pid> {
    path.strip_prefix("/proc").ok()?.iter().next()?.to_str()?.parse().ok()
}

/// Whether nothing can be created in or removed from this directory, even by root.
pub fn has_fixed_entries(directory: BorrowedFd) -> io::Result<bool> {
    Ok(matches!(rustix::fs::fstatfs(directory)?.f_type, rustix::fs::PROC_SUPER_MAGIC | SYSFS_MAGIC))
}
