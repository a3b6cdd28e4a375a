//! `mkstemp` and related functions. The shim implements them itself, so that each attempt carries a pass.

use core::ffi::{c_char, c_int};
use core::ptr::null_mut;

use libc::AT_FDCWD;

use super::{checked, fail, to_libc};
use crate::buffer::c_string;
use crate::os::Errno;
use crate::os::linux::raw::{self, SyscallResult, args};

const LETTERS: &[u8; 62] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const PLACEHOLDER: &[u8] = b"XXXXXX";
const ATTEMPTS: u64 = 100_000;

/// Tries random names in `template` until `create` finds one free.
unsafe fn create_unique(template: *mut c_char, suffix_len: c_int, create: &dyn Fn() -> SyscallResult) -> SyscallResult {
    // SAFETY: the caller gave libc this as a C string.
    let text = unsafe { c_string(template) }.unwrap_or_default();
    let start = usize::try_from(suffix_len)
        .ok()
        .and_then(|suffix_len| text.len().checked_sub(suffix_len + PLACEHOLDER.len()))
        .filter(|&start| text[start..].starts_with(PLACEHOLDER))
        .ok_or(Errno(libc::EINVAL))?;
    for attempt in 0..ATTEMPTS {
        // Without randomness, counting still finds a free name.
        let mut random = attempt;
        // SAFETY: there is room for eight bytes, and the placeholder is within the caller's buffer.
        unsafe {
            let _ = raw::call(libc::SYS_getrandom, args![&raw mut random, 8, libc::GRND_NONBLOCK]);
            for index in start..start + PLACEHOLDER.len() {
                template.add(index).write(LETTERS[(random % 62) as usize] as c_char);
                random /= 62;
            }
        }
        match create() {
            Err(Errno(libc::EEXIST)) => {}
            result => return result,
        }
    }
    Err(Errno(libc::EEXIST))
}

unsafe fn create_file(template: *mut c_char, suffix_len: c_int, flags: c_int) -> c_int {
    let flags = flags & !libc::O_ACCMODE | libc::O_RDWR | libc::O_CREAT | libc::O_EXCL;
    // SAFETY: the caller gave libc this as a template.
    to_libc(unsafe { create_unique(template, suffix_len, &|| checked::open(AT_FDCWD, template, flags, 0o600)) })
        as c_int
}

hooks! {
    fn mkstemp | mkstemp64 (template: *mut c_char) -> c_int { create_file(template, 0, 0) }
    fn mkostemp | mkostemp64 (template: *mut c_char, flags: c_int) -> c_int { create_file(template, 0, flags) }
    fn mkstemps | mkstemps64 (template: *mut c_char, suffix_len: c_int) -> c_int {
        create_file(template, suffix_len, 0)
    }
    fn mkostemps | mkostemps64 (template: *mut c_char, suffix_len: c_int, flags: c_int) -> c_int {
        create_file(template, suffix_len, flags)
    }
    fn mkdtemp (template: *mut c_char) -> *mut c_char {
        let create = || checked::call(libc::SYS_mkdirat, args![AT_FDCWD, template, 0o700]);
        create_unique(template, 0, &create).map_or_else(|errno| fail(errno, null_mut()), |_| template)
    }
}
