//! This process.

use core::ffi::{c_char, c_int};
use core::mem::MaybeUninit;
use core::ptr::{null, null_mut};

use testfence_policy::darwin::{name_original, thread_id};

use super::system::{self, call};
use crate::environ::CStrList;
use crate::{guard, runs};

#[used]
#[unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")]
static CONSTRUCTOR: extern "C" fn(c_int, CStrList, CStrList, *const *mut c_char) = {
    extern "C" fn start(_count: c_int, _words: CStrList, _variables: CStrList, from_kernel: *const *mut c_char) {
        // SAFETY: dyld passes a list of C strings that are on the main thread's stack, and no other thread runs yet.
        unsafe {
            if let Some(&entry) = from_kernel.as_ref().filter(|entry| !entry.is_null()) {
                name_original(core::slice::from_raw_parts_mut(entry.cast(), libc::strlen(entry)));
            }
        }
        runs::start();
        // SAFETY: the shim is never unloaded. Being the first to ask, it is the last to be called.
        unsafe { libc::atexit(at_exit) };
    }
    start
};

/// Handles a return from `main`, which passes through no hook.
extern "C" fn at_exit() {
    if let Some(status) = guard::exit_status_override() {
        // SAFETY: a null stream flushes them all, and `_exit` has no preconditions.
        unsafe {
            libc::fflush(null_mut());
            libc::_exit(status);
        }
    }
}

/// Null while libSystem is still starting.
pub fn environment() -> CStrList {
    // SAFETY: this reads it as libc's own functions do.
    unsafe { libc::_NSGetEnviron().as_ref().map_or(null(), |list| list.cast_const().cast()) }
}

/// The process's id and the thread's.
pub fn ids() -> (i32, i32) {
    let mut thread = 0;
    // SAFETY: thread 0 is this one, and there is room for its number.
    let (pid, is_main) = unsafe {
        libc::pthread_threadid_np(0, &raw mut thread);
        (libc::getpid(), libc::pthread_main_np() == 1)
    };
    (pid, if is_main { pid } else { thread_id(pid, thread) })
}

pub fn is_self_or_child(pid: i32) -> bool {
    let mut info = MaybeUninit::uninit();
    let peek = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: there is room for the answer, and `WNOWAIT` leaves the child as it is.
    unsafe { pid == libc::getpid() || call(|| system::waitid(libc::P_PID, pid as _, info.as_mut_ptr(), peek)).is_ok() }
}

pub fn die() -> ! {
    // SAFETY: neither takes a pointer. The signal may arrive only after `kill` has returned.
    unsafe {
        libc::kill(libc::getpid(), libc::SIGKILL);
        libc::_exit(128 + libc::SIGKILL)
    }
}

/// Passes `len` bytes of newly mapped memory to the closure. It is not called if there is no memory.
pub fn with_mapped(len: usize, with: &mut dyn FnMut(*mut u8)) {
    if let Some(memory) = map_zeroed(len) {
        with(memory);
        // SAFETY: the closure is done with the memory, and nothing else knows of it.
        let _ = call(|| unsafe { libc::munmap(memory.cast(), len) });
    }
}

pub fn map_zeroed(len: usize) -> Option<*mut u8> {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: a new mapping disturbs no memory that is in use.
    Some(call(|| unsafe { libc::mmap(null_mut(), len, access, kind, -1, 0) } as isize).ok()? as *mut u8)
}

/// Always false, because libSystem has no public way to tell.
pub fn is_single_threaded() -> bool {
    false
}
