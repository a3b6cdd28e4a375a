//! Signals. The front passes them on, the controller blocks them, and the command gets back the mask
//! and the dispositions that testfence started with.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};

use libc::{c_int, sigset_t};
use rustix::process::{Resource, Rlimit};

use super::Pid;

/// The signals that ask a process to end.
pub const INTERRUPTIONS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

/// The signal mask, and the dispositions of `SIGPIPE` and `SIGCHLD`, that this process started with.
struct Original {
    mask: sigset_t,
    pipe: libc::sighandler_t,
    child: libc::sighandler_t,
}

static ORIGINAL: OnceLock<Original> = OnceLock::new();

/// Rust's runtime ignores `SIGPIPE` before `main`, so the original state is saved in a constructor that runs earlier.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static SAVE_ORIGINAL: extern "C" fn() = {
    extern "C" fn save_original() {
        let mut mask = set_of([]);
        // SAFETY: there is room for the mask, and both dispositions are valid ones.
        let (pipe, child) = unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, null(), &raw mut mask);
            (libc::signal(libc::SIGPIPE, libc::SIG_IGN), libc::signal(libc::SIGCHLD, libc::SIG_DFL))
        };
        let _ = ORIGINAL.set(Original { mask, pipe, child });
    }
    save_original
};

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` fills it, and `sigaddset` refuses a number that is no signal.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

fn forwarded_signals() -> impl Iterator<Item = c_int> {
    let own = [libc::SIGCHLD, libc::SIGPIPE, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
    (1..=super::LAST_SIGNAL).filter(move |signal| !own.contains(signal))
}

fn change_mask(how: c_int, set: &sigset_t) {
    // SAFETY: the set is initialised.
    unsafe { libc::pthread_sigmask(how, set, null_mut()) };
}

/// Blocks the command's signals in this thread, and in the threads and processes that it starts from now on.
pub fn block() {
    change_mask(libc::SIG_BLOCK, &set_of(forwarded_signals()));
}

/// Lets a `SIGTERM` that comes from now on end this process.
pub fn become_terminable() {
    take(libc::SIGTERM);
    set_handler(libc::SIGTERM, libc::SIG_DFL);
    change_mask(libc::SIG_UNBLOCK, &set_of([libc::SIGTERM]));
}

fn wait_for(set: &sigset_t) -> c_int {
    let mut signal = 0;
    // SAFETY: the set is initialised, and there is room for the answer.
    while unsafe { libc::sigwait(set, &raw mut signal) } != 0 {}
    signal
}

/// Where [`Forwarding`] sends a signal: to this process if there is one, and otherwise down this socket.
static PROCESS: AtomicI32 = AtomicI32::new(0);
static SOCKET: AtomicI32 = AtomicI32::new(-1);
static INTERRUPTION: AtomicI32 = AtomicI32::new(0);
/// The signals that [`Forwarding`] has caught. Signal 1 is the lowest bit.
static RECEIVED: AtomicU64 = AtomicU64::new(0);

/// While it lives, each signal that is meant for the command goes down a socket as one byte.
pub struct Forwarding<'a>(PhantomData<BorrowedFd<'a>>);

extern "C" fn forward(signal: c_int) {
    RECEIVED.fetch_or(1 << (signal - 1), Relaxed);
    if INTERRUPTIONS.contains(&signal) {
        INTERRUPTION.store(signal, Relaxed);
    }
    // SAFETY: both calls are safe in a handler, and the socket is open for as long as it is set.
    unsafe {
        match PROCESS.load(Relaxed) {
            0 => _ = libc::write(SOCKET.load(Relaxed), [signal as u8].as_ptr().cast(), 1),
            process => _ = libc::kill(process, signal),
        }
    }
}

/// Gives a signal this handler, unless it is ignored, as under `nohup`.
fn set_handler(signal: c_int, handler: libc::sighandler_t) {
    // SAFETY: the handler is the default, or `forward`.
    unsafe {
        if libc::signal(signal, handler) == libc::SIG_IGN {
            libc::signal(signal, libc::SIG_IGN);
        }
    }
}

impl<'a> Forwarding<'a> {
    pub fn to(socket: BorrowedFd<'a>) -> Self {
        SOCKET.store(socket.as_raw_fd(), Relaxed);
        for signal in forwarded_signals() {
            set_handler(signal, forward as *const () as libc::sighandler_t);
        }
        change_mask(libc::SIG_UNBLOCK, &set_of(forwarded_signals()));
        Self(PhantomData)
    }
}

impl Drop for Forwarding<'_> {
    fn drop(&mut self) {
        block();
        SOCKET.store(-1, Relaxed);
        PROCESS.store(0, Relaxed);
    }
}

/// Sends signals directly to the command from now on, because its controller has died.
pub fn forward_straight_to(process: Pid) {
    PROCESS.store(process, Relaxed);
}

/// The last of the [`INTERRUPTIONS`] that was received.
pub fn interruption() -> Option<c_int> {
    Some(INTERRUPTION.load(Relaxed)).filter(|&signal| signal != 0)
}

/// Whether this process was sent that signal while it was forwarding.
pub fn was_received(signal: c_int) -> bool {
    RECEIVED.load(Relaxed) & (1 << (signal - 1)) != 0
}

/// Consumes this signal if it is pending, and returns whether it was.
pub fn take(signal: c_int) -> bool {
    let mut pending = set_of([]);
    // SAFETY: the set is initialised.
    let is_pending =
        unsafe { libc::sigpending(&raw mut pending) == 0 && libc::sigismember(&raw const pending, signal) == 1 };
    is_pending && wait_for(&set_of([signal])) == signal
}

/// Whether there is such a process, whoever owns it.
pub fn exists(pid: Pid) -> bool {
    let process = rustix::process::Pid::from_raw(pid.max(0));
    process.is_some_and(|process| rustix::process::test_kill_process(process) != Err(rustix::io::Errno::SRCH))
}

pub fn send(pid: Pid, signal: c_int) {
    assert!(pid > 0, "testfence signals one process at a time");
    // SAFETY: `kill` takes no pointer.
    unsafe { libc::kill(pid, signal) };
}

/// Stops this process as that signal would, until something continues it.
pub fn stop_by(signal: c_int) {
    set_handler(signal, libc::SIG_DFL);
    // SAFETY: `raise` takes no pointer.
    unsafe { libc::raise(signal) };
    set_handler(signal, forward as *const () as libc::sighandler_t);
}

/// Ends this process by a signal. It returns only in process 1, which the kernel shields from its own signals.
///
/// No core is dumped, because it would be of no use and could overwrite the command's.
pub fn die_by(signal: c_int) {
    let _ = rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    // Linux ignores that limit where cores are piped to a program, such as systemd-coredump.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    // SAFETY: the default is a valid disposition.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    change_mask(libc::SIG_UNBLOCK, &set_of([signal]));
    // SAFETY: `raise` takes no pointer.
    unsafe { libc::raise(signal) };
}

/// Makes a command start with the mask and the dispositions that testfence started with.
pub fn restore_in(command: &mut Command) {
    let Some(original) = ORIGINAL.get() else { return };
    // SAFETY: these three calls are safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGPIPE, original.pipe);
            libc::signal(libc::SIGCHLD, original.child);
            change_mask(libc::SIG_SETMASK, &original.mask);
            Ok(())
        })
    };
}
