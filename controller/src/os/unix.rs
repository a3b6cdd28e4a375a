//! What Linux and macOS do alike.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, BufWriter, IoSlice, IoSliceMut, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

use super::Pid;

/// The home by the password database.
pub fn home_of_user() -> io::Result<Option<PathBuf>> {
    let (mut entry, mut room, mut found) = (MaybeUninit::uninit(), vec![0; 16 * 1024], std::ptr::null_mut());
    // SAFETY: the buffers have the sizes given, and an entry that was found points into them.
    unsafe {
        let errno = libc::getpwuid_r(libc::getuid(), entry.as_mut_ptr(), room.as_mut_ptr(), room.len(), &raw mut found);
        let error = io::Error::from_raw_os_error(errno);
        match found.as_ref().filter(|entry| !entry.pw_dir.is_null()) {
            Some(entry) => Ok(Some(crate::text::path(CStr::from_ptr(entry.pw_dir).to_bytes()).to_owned())),
            // The name services have many ways to say that they don't know a user, "try again" among them.
            None if super::is_shortage(&error) && errno != libc::EAGAIN => Err(error),
            None => Ok(None),
        }
    }
}

pub fn own_pid() -> Pid {
    std::process::id() as Pid
}

/// From the system, since a fork would copy a generator of our own.
pub fn random() -> u64 {
    getrandom::u64().expect("the system gives random numbers")
}

/// `None` removes the variable.
pub fn set_variable(command: &mut Command, name: impl AsRef<OsStr>, value: Option<&OsStr>) {
    match value {
        Some(value) => command.env(name, value),
        None => command.env_remove(name),
    };
}

/// Returns the child's id in the parent. The process must have no other thread.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: with one thread, the child has no lock that it can't release.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        child => Ok(Some(child)),
    }
}

pub fn send_with(socket: impl AsFd, bytes: &[u8], file: Option<BorrowedFd>) -> io::Result<()> {
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = SendAncillaryBuffer::new(&mut room);
    if file.is_some() {
        rights.push(SendAncillaryMessage::ScmRights(file.as_slice()));
    }
    rustix::net::sendmsg(socket, &[IoSlice::new(bytes)], &mut rights, SendFlags::empty())?;
    Ok(())
}

/// The descriptor that comes with the next bytes.
pub fn receive_file(socket: impl AsFd) -> io::Result<Option<OwnedFd>> {
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = RecvAncillaryBuffer::new(&mut room);
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0; 16])], &mut rights, RecvFlags::empty())?;
    Ok(rights.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    }))
}

/// The most that any one finished child held.
pub fn peak_memory_of_children() -> u64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: there is room for the answer, and all zeros is one too.
    let peak = unsafe {
        libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr());
        usage.assume_init().ru_maxrss as u64
    };
    if cfg!(target_os = "macos") { peak } else { peak * 1024 }
}

/// The file that a shell would run for this name, given its `PATH` and its working directory.
pub fn find_program(name: &Path, path: Option<&OsStr>, directory: &Path) -> Option<PathBuf> {
    if crate::text::bytes(name).contains(&b'/') {
        return Some(directory.join(name)).filter(|file| file.exists());
    }
    let folders = std::env::split_paths(path.unwrap_or("/bin:/usr/bin".as_ref()));
    let mut candidates = folders.map(|folder| directory.join(folder).join(name));
    candidates.find(|file| file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok())
}

/// A file with no name, filled and ready to be read. On Linux it is in memory, so a full disk does not matter.
pub fn unnamed_file(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    let file = File::from(rustix::fs::memfd_create("testfence", rustix::fs::MemfdFlags::CLOEXEC)?);
    #[cfg(not(target_os = "linux"))]
    let file = tempfile::tempfile()?;
    let mut out = BufWriter::new(file);
    fill(&mut out)?;
    out.rewind()?;
    Ok(out.into_inner()?)
}
