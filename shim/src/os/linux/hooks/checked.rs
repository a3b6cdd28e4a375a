//! Checks a system call and makes it.

use core::ffi::{c_int, c_long};

use testfence_policy::call::{At, Call, OpenFlags, message_in};
use testfence_policy::plain::Spelling;
use testfence_policy::syscall::{self, Memory, SYS_SETXATTRAT};
use testfence_policy::table::Use;

use super::CStrPtr;
use crate::buffer::{PathBuffer, c_string, is_readable};
use crate::environ::{self, CStrList};
use crate::guard::{self, Outcome, Route};
use crate::os::Errno;
use crate::os::linux::paths::open_without_symlinks;
use crate::os::linux::raw::{self, Args, SyscallResult, args, retry_on_eintr};
use crate::{plain, runs};

/// This process's memory, at the addresses that a hook's caller vouched for.
struct OwnMemory;

impl Memory<'static> for OwnMemory {
    fn string(&self, address: usize) -> Option<&'static [u8]> {
        // SAFETY: the caller gave libc this as a C string.
        unsafe { c_string(address as CStrPtr) }
    }

    fn bytes(&self, address: usize, len: usize) -> Option<&'static [u8]> {
        // SAFETY: the caller gave libc this as a buffer of that length.
        is_readable(address).then(|| unsafe { core::slice::from_raw_parts(address as *const u8, len) })
    }
}

/// # Safety
/// The arguments must be valid for this system call, which [`syscall::CALLS`] must list.
pub unsafe fn call(number: c_long, args: Args) -> SyscallResult {
    // SAFETY: as the caller promises.
    unsafe { checked(number, args, Cancellation::Deferred) }
}

/// Like [`call`], for a call that may block and that `pthread_cancel` must be able to interrupt.
///
/// # Safety
/// As for [`call`].
pub unsafe fn cancellable(number: c_long, args: Args) -> SyscallResult {
    // SAFETY: as the caller promises.
    unsafe { checked(number, args, Cancellation::Immediate) }
}

#[derive(Clone, Copy)]
enum Cancellation {
    /// The call is not a point of cancellation.
    Deferred,
    /// `pthread_cancel` ends the thread even while the call blocks.
    Immediate,
}

impl Cancellation {
    fn during<T>(self, call: impl FnOnce() -> T) -> T {
        const ASYNCHRONOUS: c_int = 1;
        unsafe extern "C" {
            fn pthread_setcanceltype(kind: c_int, before: *mut c_int) -> c_int;
        }
        if matches!(self, Self::Deferred) || crate::os::linux::process::is_single_threaded() {
            return call();
        }
        let mut before = 0;
        // SAFETY: only a system call runs in between, and no frame of the shim has anything to drop.
        unsafe {
            pthread_setcanceltype(ASYNCHRONOUS, &raw mut before);
            let result = call();
            pthread_setcanceltype(before, &raw mut before);
            result
        }
    }
}

#[inline(never)]
unsafe fn checked(number: c_long, mut args: Args, cancellation: Cancellation) -> SyscallResult {
    let mut deferred = None;
    for call in syscall::decode(number, &args, &OwnMemory) {
        // `setxattrat` uses all of its sixth argument, so it can't carry a pass.
        if number == SYS_SETXATTRAT {
            guard::check_for_libc(&call)?;
            deferred = Some(call);
            continue;
        }
        let outcome = match (call, syscall::argv_position(number)) {
            // SAFETY: these are an exec's lists.
            (Call::Exec(program), Some(argv)) => unsafe {
                guard::check_exec(program, args[argv] as CStrList, args[argv + 1] as CStrList, Route::Socket)
            },
            _ => guard::check(&call),
        };
        match outcome {
            Outcome::Cleared => {}
            Outcome::Deferred => deferred = Some(call),
            Outcome::Refused(errno) => return Err(errno),
            Outcome::Answered(file) => return Ok(file.release() as usize),
            Outcome::Done => return Ok(0),
        }
    }
    // SAFETY: as the caller promises.
    let make = |args| unsafe {
        match deferred {
            None => cancellation.during(|| raw::call_with_pass(number, args)),
            Some(call) if call.message().is_some() => retry_on_eintr(|| raw::call(number, args)),
            Some(call) => cancellation.during(|| raw::call(number, args)).map_err(|errno| match errno {
                // A seccomp filter gives this error once its controller is gone.
                Errno(libc::ENOSYS) if number != SYS_SETXATTRAT => guard::refusal_errno(&call),
                errno => errno,
            }),
        }
    };
    let Some(argv) = syscall::argv_position(number) else {
        let result = make(args);
        return if matches!(result, Err(Errno(libc::EXDEV))) { across_mounts(number, &args) } else { result };
    };
    // SAFETY: these are an exec's lists.
    let made = unsafe {
        environ::with_patched(args[argv] as CStrList, args[argv + 1] as CStrList, |words, envp| {
            (args[argv], args[argv + 1]) = (words as usize, envp as usize);
            make(args)
        })
    };
    made.unwrap_or(Err(Errno(libc::ENOMEM)))
}

#[cold]
#[inline(never)]
fn across_mounts(number: c_long, args: &Args) -> SyscallResult {
    match syscall::decode(number, args, &OwnMemory).next().map(|call| guard::retry_across_mounts(&call)) {
        Some(Outcome::Done) => Ok(0),
        Some(Outcome::Refused(errno)) => Err(errno),
        _ => Err(Errno(libc::EXDEV)),
    }
}

/// Checks and makes an `openat`. This is the most frequent call, so one `openat2` both rules out symlinks and
/// opens the file.
///
/// # Safety
/// `path` must be null or a C string.
pub unsafe fn open(dir: c_int, path: CStrPtr, flags: c_int, mode: libc::mode_t) -> SyscallResult {
    let open_flags = OpenFlags(flags);
    let mode = if open_flags.creates() || open_flags.unnamed() { mode & 0o7777 } else { 0 };
    let args = args![dir, path, flags, mode];
    // SAFETY: as the caller promises.
    unsafe {
        let using = match (open_flags.writes(), runs::have_read_roots()) {
            (false, false) => return Cancellation::Immediate.during(|| raw::call(libc::SYS_openat, args)),
            (false, true) => &[Use::READ][..],
            (true, false) => &[Use::OPEN],
            (true, true) => &[Use::READ, Use::OPEN],
        };
        open_plain(dir, path, open_flags, mode, using).unwrap_or_else(|| cancellable(libc::SYS_openat, args))
    }
}

/// Opens a path that the table allows. Returns `None` if the open has to be checked in full.
#[inline(never)]
unsafe fn open_plain(
    dir: c_int,
    path: CStrPtr,
    open_flags: OpenFlags,
    mode: u32,
    using: &[Use],
) -> Option<SyscallResult> {
    // SAFETY: as the caller promises.
    let text = unsafe { c_string(path) }.filter(|text| message_in(text).is_none())?;
    let at = At::new(dir, text, open_flags.follows());
    let (mut resolved, mut spelling) = (PathBuffer::new(), path);
    for &using in using {
        spelling = match plain::quick_test().allowed_spelling(at, using, &mut resolved)? {
            Spelling::Original if spelling == path => path,
            Spelling::Resolved => resolved.as_c_str().as_ptr(),
            Spelling::Original => return None,
        };
    }
    Cancellation::Immediate.during(|| open_without_symlinks(dir, spelling, open_flags.0, mode))
}
