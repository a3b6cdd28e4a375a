//! macOS, where dyld redirects calls to the detector, but keeps it out of many programs. `docs/macos.md` lists what this
//! assumes.

mod hooks;
mod programs;
mod start;

use core::ffi::{CStr, c_char};
use core::ptr::null;

pub use programs::start_other;

pub fn environment() -> *const *const c_char {
    // SAFETY: this reads it as libc's own functions do.
    unsafe { libc::_NSGetEnviron().as_ref().map_or(null(), |list| list.cast_const().cast()) }
}

/// A debugger starts its program through Apple's `debugserver`, which the detector never gets past.
pub fn attached_debugger() -> Option<&'static str> {
    None
}

/// No program is static, and [`start_other`] has dealt with those that keep a library out.
pub fn loads_libraries(_program: &CStr) -> bool {
    true
}
