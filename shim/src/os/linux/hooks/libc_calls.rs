//! For functions that only libc can carry out.

use core::ffi::c_void;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use testfence_policy::call::Call;
use testfence_policy::table::feature;

use super::fail;
use crate::os::linux::paths::mode_of;
use crate::os::linux::raw::with_signals_blocked;
use crate::{guard, runs};

/// The function that a hook stands in for.
pub struct NextSymbol {
    name: &'static str,
    address: AtomicPtr<c_void>,
}

/// Programs that probe for `pidfd_spawn` find its hook even where libc has no such function.
extern "C" fn missing() -> core::ffi::c_int {
    libc::ENOSYS
}

impl NextSymbol {
    /// `name` ends with a NUL.
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(core::ptr::null_mut()) }
    }

    /// Looked up on first use: doing so for every hook would slow each exec.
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
    // Opening a FIFO waits for a peer, and must stay open to signals.
    let waits = matches!(call, Call::Open(at, _)
        if mode_of(at.dir, at.path.as_ptr().cast()).is_some_and(|mode| mode & libc::S_IFMT == libc::S_IFIFO));
    if waits { real() } else { without_eintr(real) }
}

/// Runs libc code whose calls the kernel lane will hold up, where a signal would end that wait with
/// an `EINTR` that the call never gives by itself.
pub fn without_eintr<T>(real: impl FnOnce() -> T) -> T {
    if runs::any_has_feature(feature::KERNEL_LANE) { with_signals_blocked(real) } else { real() }
}
