//! Linux, where the detector's functions come before libc's.

mod debugger;
mod hooks;
mod musl;
mod start;

use core::ffi::{CStr, c_char, c_int};

pub use debugger::attached as attached_debugger;
use testfence_policy::program::{HEAD_LEN, Program};

use crate::call::Call;
use crate::files::File;

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

pub fn environment() -> *const *const c_char {
    // SAFETY: this reads it as libc's own exec functions do.
    unsafe { environ }
}

/// Makes a call whose command is no runner's, or is none of the detector's business.
pub fn start_other(call: &Call, is_watched: bool) -> c_int {
    if is_watched { call.with_detector(call.name, call.words) } else { call.unchanged() }
}

pub fn loads_libraries(program: &CStr) -> bool {
    File::open(program).is_some_and(|file| {
        let mut head = [0; HEAD_LEN];
        let kind = Program::read(&mut head, |offset, buffer| file.read_at(offset, buffer));
        matches!(kind, Program::Dynamic | Program::Go | Program::Script(_))
    })
}

/// AddressSanitizer aborts if it is not the first library loaded, unless this option turns that check off.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
