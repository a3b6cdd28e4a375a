//! Checks a system call and makes it.

use core::ffi::{c_int, c_long};

use testfence_policy::call::{At, OpenFlags};
use testfence_policy::message::RESERVED;
use testfence_policy::plain::Spelling;
use testfence_policy::syscall::{self, Memory, SYS_SETXATTRAT};
use testfence_policy::table::Use;

use super::Text;
use crate::buffer::{PathBuffer, c_text, is_readable};
use crate::environ::{self, List};
use crate::guard::{self, Outcome};
use crate::os::Errno;
use crate::os::linux::paths::open_without_symlinks;
use crate::os::linux::raw::{self, Args, Returned, args, uninterrupted};
use crate::{plain, runs};

/// This process's memory, at the addresses that a hook's caller vouched for.
struct Own;

impl Memory<'static> for Own {
    fn string(&self, address: usize) -> Option<&'static [u8]> {
        // SAFETY: the caller gave libc this as a C string.
        unsafe { c_text(address as Text) }
    }

    fn bytes(&self, address: usize, len: usize) -> Option<&'static [u8]> {
        // SAFETY: the caller gave libc this as a buffer of that length.
        is_readable(address).then(|| unsafe { core::slice::from_raw_parts(address as *const u8, len) })
    }
}

/// # Safety
/// The arguments must be valid for this system call, which [`syscall::CALLS`] must list.
pub unsafe fn call(number: c_long, args: Args) -> Returned {
    // SAFETY: as the caller promises.
    unsafe { checked(number, args, Wait::Brief) }
}

/// For a call that may block, and that `pthread_cancel` must be able to end.
///
/// # Safety
/// As for [`call`].
pub unsafe fn cancellable(number: c_long, args: Args) -> Returned {
    // SAFETY: as the caller promises.
    unsafe { checked(number, args, Wait::Cancellable) }
}

#[derive(Clone, Copy)]
enum Wait {
    Brief,
    Cancellable,
}

impl Wait {
    fn during<T>(self, call: impl FnOnce() -> T) -> T {
        const ASYNCHRONOUS: c_int = 1;
        unsafe extern "C" {
            fn pthread_setcanceltype(kind: c_int, before: *mut c_int) -> c_int;
        }
        if matches!(self, Self::Brief) || crate::os::linux::process::is_single_threaded() {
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
unsafe fn checked(number: c_long, mut args: Args, wait: Wait) -> Returned {
    let mut deferred = None;
    for call in syscall::decode(number, &args, &Own) {
        // It uses all of its sixth argument, so it can't carry a pass.
        if number == SYS_SETXATTRAT {
            guard::check_for_libc(&call)?;
            deferred = Some(call);
            continue;
        }
        match guard::check(&call) {
            Outcome::Cleared => {}
            Outcome::Deferred => deferred = Some(call),
            Outcome::Refused(errno) => return Err(errno),
            Outcome::Answered(file) => return Ok(file.release() as usize),
        }
    }
    // SAFETY: as the caller promises.
    let make = |args| unsafe {
        match deferred {
            None => wait.during(|| raw::cleared(number, args)),
            Some(call) if call.message().is_some() => uninterrupted(|| raw::call(number, args)),
            Some(call) => wait.during(|| raw::call(number, args)).map_err(|errno| match errno {
                // So says a filter whose controller is gone.
                Errno(libc::ENOSYS) if number != SYS_SETXATTRAT => guard::refusal(&call),
                errno => errno,
            }),
        }
    };
    let Some(argv) = syscall::argv_position(number) else { return make(args) };
    // SAFETY: these are an exec's lists.
    let made = unsafe {
        environ::with_mended(args[argv] as List, args[argv + 1] as List, |envp| {
            args[argv + 1] = envp as usize;
            make(args)
        })
    };
    made.unwrap_or(Err(Errno(libc::ENOMEM)))
}

/// The hottest call, where checking for symlinks and opening are one step.
///
/// # Safety
/// `path` must be null or a C string.
pub unsafe fn open(dir: c_int, path: Text, flags: c_int, mode: libc::mode_t) -> Returned {
    let how = OpenFlags(flags);
    let mode = if how.creates() || how.unnamed() { mode & 0o7777 } else { 0 };
    let args = args![dir, path, flags, mode];
    // SAFETY: as the caller promises.
    unsafe {
        let using = match (how.writes(), runs::have_read_roots()) {
            (false, false) => return Wait::Cancellable.during(|| raw::call(libc::SYS_openat, args)),
            (false, true) => &[Use::READ][..],
            (true, false) => &[Use::OPEN],
            (true, true) => &[Use::READ, Use::OPEN],
        };
        open_plain(dir, path, how, mode, using).unwrap_or_else(|| cancellable(libc::SYS_openat, args))
    }
}

#[inline(never)]
unsafe fn open_plain(dir: c_int, path: Text, how: OpenFlags, mode: u32, using: &[Use]) -> Option<Returned> {
    // SAFETY: as the caller promises.
    let text = unsafe { c_text(path) }.filter(|text| !text.starts_with(RESERVED))?;
    let (mut resolved, mut spelling) = (PathBuffer::new(), path);
    for &using in using {
        spelling =
            match plain::quick_test().allowed_spelling(At::new(dir, text, how.follows()), using, &mut resolved)? {
                Spelling::Original if spelling == path => path,
                Spelling::Resolved => resolved.as_c_str().as_ptr(),
                Spelling::Original => return None,
            };
    }
    Wait::Cancellable.during(|| open_without_symlinks(dir, spelling, how.0, mode))
}
