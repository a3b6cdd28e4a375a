//! Seeing the file system as another process does. All processes share one set of mounts, and there
//! is no /proc.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, Stat};
use rustix::io::{Errno, Result};
use testfence_policy::darwin::process_of;

use super::kernel;
use super::portable::records;
use crate::os::{Pid, SpecialLink};
use crate::text;

pub const IGNORES_CASE: bool = true;
/// The nearest thing to `O_PATH`, though it needs the right to read.
pub const LOCATE: OFlags =
    OFlags::from_bits_retain((libc::O_EVTONLY | libc::O_NONBLOCK | libc::O_NOCTTY | libc::O_CLOEXEC) as u32);

const OPEN_WITH_NO_SYMLINK: u32 = 0x2000_0000; // C: O_NOFOLLOW_ANY

/// What is below this also shows at the root, through firmlinks.
const DATA_VOLUME: &str = "/System/Volumes/Data";

pub(super) fn path_of_descriptor(pid: Pid, descriptor: i32) -> Result<PathBuf> {
    match descriptor {
        libc::AT_FDCWD => Ok(kernel::path_in(&kernel::record::<libc::proc_vnodepathinfo>(pid, 0)?.pvi_cdir)),
        _ => records::file_path(&kernel::descriptor(pid, descriptor, records::FILE_FLAVOUR)?).ok_or(Errno::NOENT),
    }
}

/// A thread's descriptor or working directory, found again by its name.
pub fn open_start(tid: Pid, descriptor: i32) -> Result<OwnedFd> {
    rustix::fs::open(path_of_descriptor(process_of(tid), descriptor)?, LOCATE, Mode::empty())
}

pub fn open_root(_tid: Pid) -> Result<OwnedFd> {
    rustix::fs::open("/", LOCATE, Mode::empty())
}

pub fn is_open_for_writing(tid: Pid, descriptor: i32) -> io::Result<bool> {
    let file = kernel::if_there(kernel::descriptor(process_of(tid), descriptor, records::FILE_FLAVOUR))?;
    Ok(file.is_some_and(|file| records::is_open_for_writing(&file)))
}

/// A directory, in one step, if no symlink is on the way.
pub fn open_direct(start: BorrowedFd, path: &Path) -> Option<OwnedFd> {
    let flags = LOCATE | OFlags::DIRECTORY | OFlags::from_bits_retain(OPEN_WITH_NO_SYMLINK);
    rustix::fs::openat(start, path, flags, Mode::empty()).ok()
}

/// The real path of a descriptor, in the spelling that rules use. `None` for what has no name.
pub fn path_of(file: BorrowedFd) -> Result<Option<PathBuf>> {
    let path = match rustix::fs::getpath(file) {
        Err(Errno::BADF) => return Ok(None),
        path => text::path(path?.as_bytes()).to_owned(),
    };
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let short = path.strip_prefix(DATA_VOLUME).ok().map(|rest| Path::new("/").join(rest));
    Ok(Some(short.filter(|short| identity(short).is_some_and(|id| Some(id) == identity(&path))).unwrap_or(path)))
}

pub fn special_link(_tid: Pid, _directory: BorrowedFd, _name: &OsStr, _link: &Stat) -> io::Result<Option<SpecialLink>> {
    Ok(None)
}

pub fn process_of_path(_path: &Path) -> Option<Pid> {
    None
}

/// Root may make entries even in /dev.
pub fn has_fixed_entries(_directory: BorrowedFd) -> io::Result<bool> {
    Ok(false)
}

/// macOS has no bind mounts, so a file has no other name than its path.
pub struct MountTable;

impl MountTable {
    pub fn now() -> io::Result<Self> {
        Ok(Self)
    }

    pub fn names_of(
        &self,
        _tid: Pid,
        _near: BorrowedFd,
        path: PathBuf,
        _is_controllers: impl Fn(u64) -> bool,
    ) -> io::Result<Vec<PathBuf>> {
        Ok(vec![path])
    }
}
