//! Seeing the file system as another process does.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use procfs::FromRead;
use procfs::process::MountInfos;
use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::{Errno, Result};
use testfence_policy::program::{HEAD_LEN, Program};

use super::processes::{descriptor_field, entry, process_of_thread, shares_mounts};
use crate::os::{Pid, SpecialLink, own_pid};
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

pub fn is_open_for_writing(tid: Pid, descriptor: i32) -> bool {
    descriptor >= 0 && start_link(tid, descriptor).symlink_metadata().is_ok_and(|link| link.mode() & libc::S_IWUSR != 0)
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

pub fn special_link(tid: Pid, directory: BorrowedFd, name: &OsStr, link: &Stat) -> Option<SpecialLink> {
    rustix::fs::fstatfs(directory).ok().filter(|system| system.f_type == rustix::fs::PROC_SUPER_MAGIC)?;
    match text::bytes(name) {
        own @ (b"self" | b"thread-self") => {
            // A /proc that is not ours belongs to the caller's own PID namespace.
            let pid = process_of_thread(tid)?;
            let is_visible = rustix::fs::fstat(directory).ok()?.st_dev == Path::new("/proc").metadata().ok()?.dev();
            let pid = if is_visible { pid } else { super::processes::innermost_id(pid)? };
            let thread = (own == b"thread-self" && is_visible).then(|| format!("/task/{tid}"));
            Some(SpecialLink::Text(format!("{pid}{}", thread.unwrap_or_default()).into()))
        }
        b"mounts" | b"net" => None,
        name => Some(SpecialLink::Direct {
            is_open_for_writing: name[0].is_ascii_digit() && link.st_mode & libc::S_IWUSR != 0,
        }),
    }
}

/// The process that a path in /proc is about.
pub fn process_of_path(path: &Path) -> Option<Pid> {
    path.strip_prefix("/proc").ok()?.iter().next()?.to_str()?.parse().ok()
}

/// Whether nothing can be created in or removed from this directory, even by root.
pub fn has_fixed_entries(directory: BorrowedFd) -> bool {
    rustix::fs::fstatfs(directory)
        .is_ok_and(|system| matches!(system.f_type, rustix::fs::PROC_SUPER_MAGIC | SYSFS_MAGIC))
}

/// Our name for what a thread with mounts of its own calls `path`, which is at or below `near`.
/// `None` if that file system is the run's own.
pub fn in_our_mounts(tid: Pid, near: BorrowedFd, path: PathBuf) -> Option<PathBuf> {
    let mounts = |pid| MountInfos::from_file(entry(pid, "mountinfo")).map(|mounts| mounts.0).unwrap_or_default();
    let unescaped = |path: &Path| PathBuf::from(path.to_string_lossy().replace("\\040", " "));
    if shares_mounts(tid) {
        return Some(path);
    }
    let id = descriptor_field(own_pid(), near.as_raw_fd(), "mnt_id:");
    let theirs = mounts(tid).into_iter().find(|mount| Some(mount.mnt_id) == id);
    let Some((rest, theirs)) =
        theirs.and_then(|mount| Some((path.strip_prefix(unescaped(&mount.mount_point)).ok()?, mount)))
    else {
        return Some(path);
    };
    let inside = unescaped(Path::new(&theirs.root)).join(rest);
    let ours = mounts(own_pid()).into_iter().filter(|mount| mount.majmin == theirs.majmin);
    let mut names: Vec<PathBuf> = ours
        .filter_map(|mount| {
            Some(unescaped(&mount.mount_point).join(inside.strip_prefix(unescaped(Path::new(&mount.root))).ok()?))
        })
        .map(|name| name.components().filter(|component| *component != Component::CurDir).collect())
        .collect();
    names.sort_by_key(|name| *name != path);
    names.into_iter().next()
}

/// Why the shim will not see a program's calls, if so, and the file that is to blame.
pub fn beyond_the_shim(path: &Path) -> Option<(PathBuf, &'static str)> {
    let mut path = path.to_owned();
    for _ in 0..5 {
        let file = File::open(&path).ok()?;
        let why = match Program::read(&mut [0; HEAD_LEN], |offset, buffer| file.read_at(buffer, offset).unwrap_or(0)) {
            Program::Dynamic | Program::Unknown => return None,
            Program::Script(interpreter) => {
                path = text::path(interpreter).canonicalize().ok()?;
                continue;
            }
            Program::Static => "it is statically linked, so the shim can't enter it",
            Program::Go => "it is a Go program, whose calls go round the shim",
            Program::Foreign => "it is for another architecture, so the shim can't enter it",
        };
        return Some((path, why));
    }
    None
}
