//! Signals. testfence's processes block them all, and the command gets back what they started with.

use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libc::{c_int, sigset_t};

use super::Pid;

/// What this process was started with.
struct Original {
    mask: sigset_t,
    pipe: libc::sighandler_t,
    child: libc::sighandler_t,
}

static ORIGINAL: OnceLock<Original> = OnceLock::new();

/// Rust's runtime ignores `SIGPIPE` before `main`, so this has to look before it does.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static REMEMBER: extern "C" fn() = {
    extern "C" fn remember() {
        let mut mask = set_of([]);
        // SAFETY: there is room for the mask, and both dispositions are valid ones.
        let (pipe, child) = unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, null(), &raw mut mask);
            (libc::signal(libc::SIGPIPE, libc::SIG_IGN), libc::signal(libc::SIGCHLD, libc::SIG_DFL))
        };
        let _ = ORIGINAL.set(Original { mask, pipe, child });
    }
    remember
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

/// Those that are meant for the command, when they come to us.
fn forwarded() -> sigset_t {
    let own = [libc::SIGCHLD, libc::SIGPIPE, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
    set_of((1..=super::LAST_SIGNAL).filter(|signal| !own.contains(signal)))
}

fn mask(how: c_int, set: &sigset_t) {
    // SAFETY: the set is initialised.
    unsafe { libc::pthread_sigmask(how, set, null_mut()) };
}

/// For this thread, and the threads and processes that it starts from now on.
pub fn block() {
    mask(libc::SIG_BLOCK, &forwarded());
}

/// Lets a `SIGTERM` that comes from now on end this process.
pub fn become_terminable() {
    take(libc::SIGTERM);
    mask(libc::SIG_UNBLOCK, &set_of([libc::SIGTERM]));
}

fn wait_for(set: &sigset_t) -> c_int {
    let mut signal = 0;
    // SAFETY: the set is initialised, and there is room for the answer.
    while unsafe { libc::sigwait(set, &raw mut signal) } != 0 {}
    signal
}

pub fn next() -> c_int {
    wait_for(&forwarded())
}

/// Takes this signal if it is waiting, and says whether it was.
pub fn take(signal: c_int) -> bool {
    let mut waiting = set_of([]);
    // SAFETY: the set is initialised.
    let is_waiting =
        unsafe { libc::sigpending(&raw mut waiting) == 0 && libc::sigismember(&raw const waiting, signal) == 1 };
    is_waiting && wait_for(&set_of([signal])) == signal
}

pub fn send(pid: Pid, signal: c_int) {
    assert!(pid > 0, "testfence signals one process at a time");
    // SAFETY: `kill` takes no pointer.
    unsafe { libc::kill(pid, signal) };
}

/// Stops this process as that signal would, until something continues it.
pub fn stop_by(signal: c_int) {
    mask(libc::SIG_UNBLOCK, &set_of([signal]));
    // SAFETY: `raise` takes no pointer.
    unsafe { libc::raise(signal) };
    mask(libc::SIG_BLOCK, &set_of([signal]));
}

/// Makes a command start with the mask and the dispositions that testfence started with.
pub fn restore_in(command: &mut Command) {
    let Some(original) = ORIGINAL.get() else { return };
    // SAFETY: these three calls are safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGPIPE, original.pipe);
            libc::signal(libc::SIGCHLD, original.child);
            mask(libc::SIG_SETMASK, &original.mask);
            Ok(())
        })
    };
}
