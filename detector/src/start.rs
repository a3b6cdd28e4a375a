//! Looks at this process's own command, before the program's code runs.

use core::ffi::{CStr, c_char, c_int};

use testfence_policy::runners::recognise;

use crate::handover::Process;
use crate::hooks::{EXECVE, EXECVPE, exec_unchanged};
use crate::lists::List;
use crate::{handover, musl, preload, scripts};

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn(c_int, *const *const c_char, *const *const c_char) = start;

extern "C" fn start(count: c_int, words: *const *const c_char, first_variables: *const *const c_char) {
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
    let runner = recognise(words.words()).map(|runner| runner.name).or_else(|| scripts::runner_of(words, variables));
    if let Some(runner) = runner.filter(|_| handover::is_watched(variables)) {
        start_again_guarded(runner, words, variables);
    }
}

#[cold]
fn start_again_guarded(runner: &str, words: List, variables: List) {
    // SAFETY: the kernel gives every process the path that it was started by, as a C string.
    let Some(program) =
        (unsafe { (libc::getauxval(libc::AT_EXECFN) as *const c_char).as_ref().map(|path| CStr::from_ptr(path)) })
    else {
        return;
    };
    // For a script, the kernel has put the interpreter and perhaps an option in front.
    let added = words.strings().take(3).position(|word| word == program).unwrap_or(0);
    // SAFETY: the path and both lists are valid for an exec.
    let exec = |testfence: &CStr, words| unsafe { exec_unchanged(&EXECVE, testfence.as_ptr(), words, variables) };
    if handover::with_command(Process::This, runner, program, words.strings().skip(added), &exec).is_some() {
        handover::warn(runner, "testfence", " could not be started");
    }
}
