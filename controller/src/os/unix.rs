//! What Linux and macOS do alike.

use std::ffi::{CStr, OsStr};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::IpAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::fs::{OFlags, Stat};
use rustix::io::FdFlags;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

use super::Pid;

/// The home by the password database.
pub fn home_of_user() -> Option<PathBuf> {
    let (mut entry, mut room, mut found) = (MaybeUninit::uninit(), vec![0; 16 * 1024], std::ptr::null_mut());
    // SAFETY: the buffers have the sizes given, and an entry that was found points into them.
    let home = unsafe {
        libc::getpwuid_r(libc::getuid(), entry.as_mut_ptr(), room.as_mut_ptr(), room.len(), &raw mut found);
        CStr::from_ptr(found.as_ref().filter(|entry| !entry.pw_dir.is_null())?.pw_dir)
    };
    Some(crate::text::path(home.to_bytes()).to_owned())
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

/// A descriptor that this process was started with, and that its command will inherit.
pub struct Inherited {
    number: RawFd,
    /// The file, if the descriptor is open for writing.
    pub written: Option<Stat>,
}

/// Listed on first need, which most runs never come to. They stay as they are until [`detach`].
pub static INHERITED: LazyLock<Vec<Inherited>> = LazyLock::new(list_inherited);

fn list_inherited() -> Vec<Inherited> {
    let entries = std::fs::read_dir(super::OWN_DESCRIPTORS).into_iter().flatten().flatten();
    let numbers: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    let inspect = |number| {
        // SAFETY: it is only asked about, and the listing's own descriptor just answers `EBADF`.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        rustix::io::fcntl_getfd(descriptor).ok().filter(|flags| !flags.contains(FdFlags::CLOEXEC))?;
        let writes = rustix::fs::fcntl_getfl(descriptor).ok()?.intersects(OFlags::WRONLY | OFlags::RDWR);
        Some(Inherited { number, written: rustix::fs::fstat(descriptor).ok().filter(|_| writes) })
    };
    numbers.into_iter().filter_map(inspect).collect()
}

/// Lets go of the terminal, the working directory and every pipe, so that nobody waits for us.
pub fn detach() {
    let _ = rustix::process::setsid();
    let _ = std::env::set_current_dir("/");
    let Ok(null) = std::fs::File::options().read(true).write(true).open("/dev/null") else { return };
    for inherited in INHERITED.iter() {
        // SAFETY: no value owns an inherited descriptor, and its number stays taken.
        unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&null), inherited.number) };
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

/// Those of this machine's interfaces.
pub fn own_addresses() -> Vec<IpAddr> {
    let mut first = std::ptr::null_mut();
    // SAFETY: the list is read only until it is freed, and each address is of the family that it gives.
    unsafe {
        if libc::getifaddrs(&raw mut first) != 0 {
            return Vec::new();
        }
        let interfaces = std::iter::successors(first.as_ref(), |interface| interface.ifa_next.as_ref());
        let ip = |address: *mut libc::sockaddr| match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => {
                Some(address.cast::<libc::sockaddr_in>().read_unaligned().sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => Some(address.cast::<libc::sockaddr_in6>().read_unaligned().sin6_addr.s6_addr.into()),
            _ => None,
        };
        let addresses = interfaces.filter_map(|interface| ip(interface.ifa_addr)).collect();
        libc::freeifaddrs(first);
        addresses
    }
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
