//! Byte strings: the shim's own, and those that a hook's caller passes as C strings.

use core::ffi::{CStr, c_char};

pub use testfence_policy::buffer::{Buffer, PathBuffer, file_name};

/// Whether a caller's pointer may be read. One into the first page is passed on unread, so that the kernel
/// fails the call with `EFAULT`.
pub fn is_readable(address: usize) -> bool {
    (4096..isize::MAX as usize).contains(&address)
}

/// # Safety
/// `text` must be null or a C string that outlives the result.
pub unsafe fn c_string<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    is_readable(text as usize).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// The strings of an `argv` or an `envp`.
///
/// # Safety
/// `list` must be null or a null-terminated array of C strings that outlives the result.
pub unsafe fn c_strings<'a>(list: *const *const c_char) -> impl Iterator<Item = &'a [u8]> + Clone {
    let max_count = if is_readable(list as usize) { usize::MAX } else { 0 };
    // SAFETY: as the caller promises; the walk ends at the null entry.
    (0..max_count).map_while(move |index| unsafe { c_string(*list.add(index)) })
}
