//! The constructor.

use core::ffi::{CStr, c_char, c_int};

use testfence_policy::darwin::{PATH_KEY, name_original};

use crate::lists::List;
use crate::{handover, preload, start};

type Array = *const *const c_char;

#[used]
#[unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")]
static CONSTRUCTOR: extern "C" fn(c_int, Array, Array, *const *mut c_char) = begin;

/// The first string `from_kernel` has the path that this program was started by. For a script, that is its interpreter's.
extern "C" fn begin(_count: c_int, words: Array, first_variables: Array, from_kernel: *const *mut c_char) {
    let variables = List::of_own_variables();
    let count = variables.strings().count();
    // SAFETY: dyld passes lists of C strings that are on the main thread's stack, libc keeps its own list writable, and the
    // program's own code has yet to run.
    unsafe {
        preload::start(variables);
        handover::note_switch(variables);
        let Some(&entry) = from_kernel.as_ref().filter(|entry| !entry.is_null()) else { return };
        name_original(core::slice::from_raw_parts_mut(entry.cast(), libc::strlen(entry)));
        // Go looks for that string right after the end of the variables, which may have moved.
        let left = variables.strings().count();
        if left < count && variables.as_ptr() == first_variables {
            first_variables.cast_mut().add(left + 1).write(entry);
        }
        let program = CStr::from_ptr(entry).to_bytes_with_nul().strip_prefix(PATH_KEY);
        let program = || CStr::from_bytes_with_nul(program?).ok();
        let exec = |path: &CStr, words: List| libc::execve(path.as_ptr(), words.as_ptr(), variables.as_ptr());
        start::guard_if_runner(List::new(words), variables, &program, &exec);
    }
}
