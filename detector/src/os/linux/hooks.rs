//! The libc functions that start a program. Those that are left out, such as `execl` and `system`, pass the environment
//! on as it is, so the constructor sees what they start.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use libc::{pid_t, posix_spawn_file_actions_t, posix_spawnattr_t};

use crate::call::Call;
use crate::handover::Process;
use crate::lists::List;

type Array = *const *const c_char;
type Exec = unsafe extern "C" fn(*const c_char, Array, Array) -> c_int;
type Spawn = unsafe extern "C" fn(
    *mut pid_t,
    *const c_char,
    *const posix_spawn_file_actions_t,
    *const posix_spawnattr_t,
    Array,
    Array,
) -> c_int;

/// The next definition of a hooked function: libc's, or another preloaded library's.
pub struct Next(&'static CStr, AtomicPtr<c_void>);

pub static EXECVE: Next = Next::new(c"execve");
pub static EXECVPE: Next = Next::new(c"execvpe");
static POSIX_SPAWN: Next = Next::new(c"posix_spawn");
static POSIX_SPAWNP: Next = Next::new(c"posix_spawnp");

impl Next {
    const fn new(name: &'static CStr) -> Self {
        Self(name, AtomicPtr::new(core::ptr::null_mut()))
    }

    pub fn address(&self) -> *mut c_void {
        if self.1.load(Relaxed).is_null() {
            // SAFETY: the name is a C string.
            self.1.store(unsafe { libc::dlsym(libc::RTLD_NEXT, self.0.as_ptr()) }, Relaxed);
        }
        self.1.load(Relaxed)
    }
}

/// # Safety
/// `next` must be `execve` or `execvpe`, and the rest must be valid for it.
pub unsafe fn exec_unchanged(next: &Next, name: *const c_char, words: List, variables: List) -> c_int {
    // SAFETY: as the caller promises.
    unsafe { core::mem::transmute::<*mut c_void, Exec>(next.address())(name, words.as_ptr(), variables.as_ptr()) }
}

/// # Safety
/// The arguments must be valid for `execve`, or with `searches_path` for `execvpe`.
unsafe fn exec(name: *const c_char, searches_path: bool, words: Array, variables: Array) -> c_int {
    let next = if searches_path { &EXECVPE } else { &EXECVE };
    // SAFETY: as the caller promises.
    unsafe {
        let real = &|name, words, variables| exec_unchanged(next, name, words, variables);
        let (words, variables) = (List::new(words), List::new(variables));
        Call { process: Process::This, name, searches_path, words, variables, real }.make()
    }
}

macro_rules! exec_hook {
    ($hook:ident($($given:ident)?), $searches_path:literal, $variables:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $hook(name: *const c_char, words: Array $(, $given: Array)?) -> c_int {
            // SAFETY: the caller gave libc these for an exec.
            unsafe { exec(name, $searches_path, words, $variables) }
        }
    };
}

exec_hook!(execve(variables), false, variables);
exec_hook!(execvpe(variables), true, variables);
exec_hook!(execv(), false, List::of_own_variables().as_ptr());
exec_hook!(execvp(), true, List::of_own_variables().as_ptr());

macro_rules! spawn_hook {
    ($hook:ident, $searches_path:literal, $next:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $hook(
            pid: *mut pid_t,
            name: *const c_char,
            actions: *const posix_spawn_file_actions_t,
            attributes: *const posix_spawnattr_t,
            words: Array,
            variables: Array,
        ) -> c_int {
            // SAFETY: the caller gave libc these for a spawn, and the next definition has the same signature.
            unsafe {
                let next = core::mem::transmute::<*mut c_void, Spawn>($next.address());
                let real = &|name, words: List, variables: List| {
                    next(pid, name, actions, attributes, words.as_ptr(), variables.as_ptr())
                };
                let (words, variables) = (List::new(words), List::new(variables));
                Call { process: Process::Child, name, searches_path: $searches_path, words, variables, real }.make()
            }
        }
    };
}

spawn_hook!(posix_spawn, false, POSIX_SPAWN);
spawn_hook!(posix_spawnp, true, POSIX_SPAWNP);
