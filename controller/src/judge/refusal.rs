//! Whether the kernel would refuse a write by itself. Outside the live roots, such a call is no leak.

use std::os::fd::AsFd;
use std::{fs, io};

use rustix::fs::{FileType, Stat, StatVfsMountFlags};
use rustix::io::Errno;
use testfence_policy::call::Change;

use super::Verdict;
use super::files::Write;
use super::resolve::Reached;
use crate::model::Caller;
use crate::os::{self, Credentials, IfPresent};

/// `None` if the write might succeed.
pub fn predict(caller: &Caller, write: Write, reached: &Reached) -> io::Result<Option<Verdict>> {
    if let Some(errno @ (Errno::ACCESS | Errno::PERM | Errno::LOOP)) = reached.obstacle {
        return Ok(Some(Verdict::KernelWouldRefuse(errno)));
    }
    if fails_for_anyone(write, reached)? {
        return Ok(Some(Verdict::Allowed));
    }
    let directory = rustix::fs::fstat(&reached.directory)?;
    let is_read_only = rustix::fs::fstatvfs(&reached.directory)?.f_flag.contains(StatVfsMountFlags::RDONLY);
    // A file can have a writable mount of its own, in a directory that is read-only.
    if is_read_only && reached.file.is_none_or(|file| file.st_dev == directory.st_dev) {
        return Ok(Some(Verdict::KernelWouldRefuse(Errno::ROFS)));
    }
    Ok(match os::credentials(caller.tid)? {
        Some(who) if !who.is_privileged => forbidden(&who, write, reached, &directory).map(Verdict::KernelWouldRefuse),
        _ => None,
    })
}

/// If it does, it is safe to let the call go on, and so leave the exact error to the kernel.
pub fn fails_for_anyone(write: Write, reached: &Reached) -> io::Result<bool> {
    let (exists, is_directory) = (reached.file.is_some(), reached.is(FileType::Directory));
    let has_entries = || {
        let first = fs::read_dir(reached.place()).and_then(|mut entries| entries.next().transpose());
        first.if_present().map(|first| first.flatten().is_some())
    };
    let entries_are_fixed = || os::has_fixed_entries(reached.directory.as_fd());
    Ok(match write {
        _ if reached.obstacle.is_some() => true,
        Write::Open(flags) if flags.unnamed() => !is_directory,
        Write::Open(flags) if exists => flags.exclusive() || is_directory || reached.is(FileType::Symlink),
        Write::Open(flags) => !flags.creates() || entries_are_fixed()?,
        Write::Change(change) if change.creates() => exists || entries_are_fixed()?,
        Write::Change(Change::Rmdir) => !is_directory || has_entries()?,
        Write::Change(Change::Unlink) => !exists || is_directory || entries_are_fixed()?,
        Write::Change(Change::Truncate) => !exists || is_directory,
        Write::Change(_) | Write::MoveFrom => !exists,
        Write::MoveTo { .. } => is_directory && has_entries()? || entries_are_fixed()?,
    })
}

/// Goes by the mode bits. An access list that grants more makes this too strict, which leaks nothing.
fn forbidden(who: &Credentials, write: Write, reached: &Reached, directory: &Stat) -> Option<Errno> {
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
        (Write::Change(Change::Unlink | Change::Rmdir) | Write::MoveFrom | Write::MoveTo { .. }, _) | (_, None) => {
            *directory
        }
        (_, Some(file)) => *file,
    };
    (!may_write(&file)).then_some(Errno::ACCESS)
}
