//! The controller's own descriptors: how many it may have, and those that it inherited.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{OFlags, Stat};
use rustix::io::{Errno, FdFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::absence::numbers_in;

static ORIGINAL_LIMIT: OnceLock<Rlimit> = OnceLock::new();

/// Lets the controller have as many descriptors as the hard limit allows. It needs some for each waiting caller.
pub fn raise_limit() {
    /// macOS refuses more than its `OPEN_MAX`, even where the hard limit is infinite.
    const MOST_ON_MACOS: u64 = 10_240;
    let original = *ORIGINAL_LIMIT.get_or_init(|| getrlimit(Resource::Nofile));
    let most = if cfg!(target_os = "macos") { original.maximum.or(Some(MOST_ON_MACOS)) } else { original.maximum };
    if original.current.is_some() && original.current < most {
        // If this is refused, the old limit still serves, and a shortage refuses calls.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, ..original });
    }
}

pub fn limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}

/// Makes a command start with the limit that testfence started with.
pub fn restore_limit_in(command: &mut Command) {
    if let Some(&original) = ORIGINAL_LIMIT.get() {
        // SAFETY: the closure makes one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, original)?)) };
    }
}

/// A descriptor that this process was started with, and that its command will inherit.
pub struct Inherited {
    number: RawFd,
    /// The file, if the descriptor is open for writing.
    pub written: Option<Stat>,
}

/// They are listed on first use, which most runs never reach. They stay as they are until [`detach`].
pub fn inherited() -> io::Result<&'static [Inherited]> {
    static LISTED: OnceLock<Vec<Inherited>> = OnceLock::new();
    if let Some(listed) = LISTED.get() {
        return Ok(listed);
    }
    let mut listed = Vec::new();
    for number in numbers_in(super::OWN_DESCRIPTORS)? {
        // SAFETY: it is only asked about, and one that has been closed since the listing just answers `EBADF`.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        let flags = rustix::io::fcntl_getfd(descriptor);
        // All that the controller opens for itself is closed on exec.
        if flags == Err(Errno::BADF) || flags?.contains(FdFlags::CLOEXEC) {
            continue;
        }
        let is_written = rustix::fs::fcntl_getfl(descriptor)?.intersects(OFlags::WRONLY | OFlags::RDWR);
        listed
            .push(Inherited { number, written: if is_written { Some(rustix::fs::fstat(descriptor)?) } else { None } });
    }
    Ok(LISTED.get_or_init(|| listed))
}

/// Leaves the terminal and the process group.
pub fn start_session() {
    // SAFETY: it takes nothing. rustix can't be used: it relies on a positive result, and gVisor's is 0.
    unsafe { libc::setsid() };
}

/// Lets go of the terminal, the working directory and every pipe, so that nobody waits for us.
pub fn detach() {
    start_session();
    let _ = std::env::set_current_dir("/");
    let numbers = inherited().map_or(vec![0, 1, 2], |listed| listed.iter().map(|inherited| inherited.number).collect());
    let null = File::options().read(true).write(true).open("/dev/null");
    for number in numbers {
        // SAFETY: no value owns an inherited descriptor. Its number stays taken, if there is a file to put there.
        unsafe { null.as_ref().map_or_else(|_| libc::close(number), |null| libc::dup2(null.as_raw_fd(), number)) };
    }
}

/// Closes a listener that other threads still refer to, so that its waiting callers get an error.
pub fn close_in_place(listener: BorrowedFd) {
    // SAFETY: the number stays open, on a copy of standard input, where every use as a listener just fails.
    unsafe { libc::dup2(libc::STDIN_FILENO, listener.as_raw_fd()) };
}

/// Writes all of `bytes` to standard output or error. A test can leave those in non-blocking mode, so
/// a full pipe is waited for.
pub fn write_all(stream: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(&stream, bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(len) => bytes = &bytes[len..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => {
                rustix::io::retry_on_intr(|| rustix::event::poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None))?;
            }
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}

/// Writes to standard error. If that fails, there is nowhere to say so.
pub fn print_error(text: impl AsRef<[u8]>) {
    let _ = write_all(io::stderr(), text.as_ref());
}
