//! Support for hooks that check a call and then let libc make it.

use core::ffi::c_void;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use testfence_policy::call::Call;
use testfence_policy::table::feature;

use super::fail;
use crate::os::linux::paths::mode_of;
use crate::os::linux::raw::with_signals_blocked;
use crate::{guard, runs};

/// The next definition of a hooked symbol, which is normally libc's.
pub struct NextSymbol {
    name: &'static str,
    address: AtomicPtr<c_void>,
}

/// Stands in for a function that libc lacks. A program that probes for `pidfd_spawn` finds its hook even then.
extern "C" fn missing() -> core::ffi::c_int {
    libc::ENOSYS
}

impl NextSymbol {
    /// `name` ends with a NUL.
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(core::ptr::null_mut()) }
    }

    /// Looks the symbol up on first use, because doing so for every hook at start-up would slow each exec.
    pub fn address(&self) -> *mut c_void {
        if self.address.load(Relaxed).is_null() {
            // SAFETY: the name is a C string, and the location is this thread's own.
            unsafe {
                let errno = *libc::__errno_location();
                let address = libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr().cast());
                self.address.store(if address.is_null() { missing as *mut c_void } else { address }, Relaxed);
                *libc::__errno_location() = errno;
            }
        }
        self.address.load(Relaxed)
    }
}

/// Checks the call that `real` will make inside libc, then runs it or returns `failure`.
///
/// Any path in `call` must be a whole C string.
pub fn check_then_call<T>(call: Option<Call>, failure: T, real: impl FnOnce() -> T) -> T {
    let Some(call) = call else { return real() };
    if let Err(errno) = guard::check_for_libc(&call) {
        return fail(errno, failure);
    }
    // Opening a FIFO waits for a peer, and a signal must be able to interrupt that.
    let waits = matches!(call, Call::Open(at, _)
        if mode_of(at.dir, at.path.as_ptr().cast()).is_some_and(|mode| mode & libc::S_IFMT == libc::S_IFIFO));
    if waits { real() } else { without_eintr(real) }
}

/// Runs libc code with signals blocked if the kernel lane is on. A signal that came while the lane held one of
/// its calls would fail that call with an `EINTR` that it never gives unguarded.
pub fn without_eintr<T>(real: impl FnOnce() -> T) -> T {
    if runs::any_has_feature(feature::KERNEL_LANE) { with_signals_blocked(real) } else { real() }
}
