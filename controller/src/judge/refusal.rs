//! Whether the kernel would refuse a write by itself. Outside the live roots, such a call is no leak.

use std::os::fd::AsFd;

use rustix::fs::{FileType, Stat, StatVfsMountFlags};
use rustix::io::Errno;
use testfence_policy::call::Change;

use super::Verdict;
use super::files::Write;
use super::resolve::Reached;
use crate::model::Caller;
use crate::os::{self, Credentials};

pub fn predict(caller: &Caller, write: Write, reached: &Reached) -> Option<Verdict> {
    if reached.obstacle.is_some_and(|errno| matches!(errno, Errno::ACCESS | Errno::PERM | Errno::LOOP)) {
        return reached.obstacle.map(Verdict::KernelWouldRefuse);
    }
    if is_futile(write, reached) {
        return Some(Verdict::Allowed);
    }
    if rustix::fs::fstatvfs(&reached.directory).is_ok_and(|system| system.f_flag.contains(StatVfsMountFlags::RDONLY))
        && rustix::fs::fstat(&reached.directory)
            .is_ok_and(|directory| reached.file.is_none_or(|file| file.st_dev == directory.st_dev))
    {
        return Some(Verdict::KernelWouldRefuse(Errno::ROFS));
    }
    let credentials = os::credentials(caller.tid).filter(|credentials| !credentials.is_privileged)?;
    forbidden(&credentials, write, reached).map(Verdict::KernelWouldRefuse)
}

/// Whether it fails for anybody, so that it is safe to leave the exact error to the kernel.
pub fn is_futile(write: Write, reached: &Reached) -> bool {
    let (exists, is_directory) = (reached.file.is_some(), reached.is(FileType::Directory));
    let has_entries = || std::fs::read_dir(&reached.path).is_ok_and(|mut entries| entries.next().is_some());
    let entries_are_fixed = || os::has_fixed_entries(reached.directory.as_fd());
    reached.obstacle.is_some()
        || match write {
            Write::Open(flags) if flags.unnamed() => !is_directory,
            Write::Open(flags) if exists => flags.exclusive() || is_directory || reached.is(FileType::Symlink),
            Write::Open(flags) => !flags.creates() || entries_are_fixed(),
            Write::Change(change) if change.creates() => exists || entries_are_fixed(),
            Write::Change(Change::Rmdir) => !is_directory || has_entries(),
            Write::Change(Change::Unlink) => !exists || is_directory || entries_are_fixed(),
            Write::Change(Change::Truncate) => !exists || is_directory,
            Write::Change(_) | Write::MoveFrom => !exists,
            Write::MoveTo => is_directory && has_entries() || entries_are_fixed(),
        }
}

/// By the mode bits. An access list that grants more makes this too strict, which leaks nothing.
fn forbidden(who: &Credentials, write: Write, reached: &Reached) -> Option<Errno> {
    let may_write = |file: &Stat| {
        let shift = if file.st_uid == who.user {
            6
        } else if file.st_gid == who.group || who.other_groups.contains(&file.st_gid) {
            3
        } else {
            0
        };
        file.st_mode >> shift & 0o2 != 0
    };
    let file = match (write, &reached.file) {
        (Write::Change(Change::Chmod | Change::Chown), Some(file)) => {
            return (file.st_uid != who.user).then_some(Errno::PERM);
        }
        (Write::Change(Change::Times), Some(file)) if file.st_uid == who.user => return None,
        (Write::Change(Change::Unlink | Change::Rmdir) | Write::MoveFrom | Write::MoveTo, _) | (_, None) => {
            rustix::fs::fstat(&reached.directory).ok()?
        }
        (_, Some(file)) => *file,
    };
    (!may_write(&file)).then_some(Errno::ACCESS)
}
