//! Finds out whether the kernel lane can judge this process's calls.
//!
//! To do that, the controller has to read the process's memory and its entries in `/proc`. Whether it
//! may depends on both sides' users and capabilities, and on security modules, so the shim tries it.

use core::ffi::CStr;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::raw::{self, args, retry_on_eintr};
use crate::os::Errno;

/// An adapter's message with no verb, which has no effect.
const PROBE_PATH: &CStr = c"/dev/null/testfence/";
/// The kernel refuses these flags with `EINVAL` before it looks at the path.
const PROBE_FLAGS: i32 = libc::O_WRONLY | libc::O_TMPFILE & !libc::O_DIRECTORY;

const NO_USER: u64 = u64::MAX;
/// The effective user with which this process, while it was dumpable, last proved to be readable.
static READABLE_AS: AtomicU64 = AtomicU64::new(NO_USER);

/// Call this only if a run has the kernel lane.
pub fn controller_can_read_this_process() -> bool {
    // SAFETY: neither call takes a pointer.
    let (dumpable, user) =
        unsafe { (raw::call(libc::SYS_prctl, args![libc::PR_GET_DUMPABLE]), raw::call(libc::SYS_geteuid, args![])) };
    let (Ok(1), Ok(user)) = (dumpable, user) else { return probe() };
    if READABLE_AS.load(Relaxed) == user as u64 {
        return true;
    }
    let is_readable = probe();
    READABLE_AS.store(if is_readable { user as u64 } else { NO_USER }, Relaxed);
    is_readable
}

/// The controller answers a message with `ENOTDIR`, but only if it could read the path.
#[cold]
fn probe() -> bool {
    let args = args![libc::AT_FDCWD, PROBE_PATH.as_ptr(), PROBE_FLAGS];
    // SAFETY: the path is a C string.
    retry_on_eintr(|| unsafe { raw::call(libc::SYS_openat, args) }) == Err(Errno(libc::ENOTDIR))
}
