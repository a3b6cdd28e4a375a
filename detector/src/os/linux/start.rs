//! The constructor.

use core::ffi::{CStr, c_char, c_int};

use super::hooks::{EXECVE, EXECVPE, exec_unchanged};
use super::musl;
use crate::lists::List;
use crate::{handover, preload, start};

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn(c_int, *const *const c_char, *const *const c_char) = begin;

extern "C" fn begin(count: c_int, words: *const *const c_char, first_variables: *const *const c_char) {
    let variables = List::of_own_variables();
    // SAFETY: libc keeps its list writable, and the program's own code has yet to run.
    unsafe { preload::start(variables) };
    handover::note_switch(variables);
    // Looking a function up takes a lock, which is not safe between a fork and an exec.
    EXECVE.address();
    EXECVPE.address();
    // glibc passes a constructor these arguments, and musl passes none.
    let has_arguments = count > 0 && words.wrapping_add(count as usize + 1) == first_variables;
    let Some(words) = (if has_arguments { Some(words) } else { musl::words_before(variables) }) else { return };
    // SAFETY: these are the process's own words.
    let words = unsafe { List::new(words) };
    // SAFETY: the kernel gives every process the path that it was started by, as a C string.
    let program =
        || unsafe { (libc::getauxval(libc::AT_EXECFN) as *const c_char).as_ref().map(|path| CStr::from_ptr(path)) };
    // SAFETY: the path and both lists are valid for an exec.
    let exec = |path: &CStr, words| unsafe { exec_unchanged(&EXECVE, path.as_ptr(), words, variables) };
    start::guard_if_runner(words, variables, &program, &exec);
}
