//! `execve` and `posix_spawn`, through which libSystem starts every program. dyld leaves the detector's own calls alone.

use core::ffi::{c_char, c_int};

use libc::{pid_t, posix_spawn_file_actions_t, posix_spawnattr_t};

use crate::call::Call;
use crate::handover::Process;
use crate::lists::List;

type Array = *const *const c_char;

/// An entry of the interpose table: the hook, then the function that it replaces.
#[repr(C)]
struct Interposition(*const (), *const ());

// SAFETY: only dyld reads it.
unsafe impl Sync for Interposition {}

#[used]
#[unsafe(link_section = "__DATA,__interpose")]
static HOOKS: [Interposition; 2] =
    [Interposition(execve as _, libc::execve as _), Interposition(posix_spawn as _, libc::posix_spawn as _)];

unsafe extern "C" fn execve(name: *const c_char, words: Array, variables: Array) -> c_int {
    // SAFETY: the caller gave libc these for an exec.
    unsafe {
        let real = &|name, words: List, variables: List| libc::execve(name, words.as_ptr(), variables.as_ptr());
        let (words, variables) = (List::new(words), List::new(variables));
        Call { process: Process::This, name, searches_path: false, words, variables, real }.make()
    }
}

unsafe extern "C" fn posix_spawn(
    pid: *mut pid_t,
    name: *const c_char,
    actions: *const posix_spawn_file_actions_t,
    attributes: *const posix_spawnattr_t,
    words: Array,
    variables: Array,
) -> c_int {
    // SAFETY: the caller gave libc these for a spawn.
    unsafe {
        let real = &|name, words: List, variables: List| {
            libc::posix_spawn(pid, name, actions, attributes, words.as_ptr().cast(), variables.as_ptr().cast())
        };
        let (words, variables) = (List::new(words), List::new(variables));
        Call { process: Process::Child, name, searches_path: false, words, variables, real }.make()
    }
}
