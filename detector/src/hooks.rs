//! The libc functions that start a program. Those that are left out, such as `execl` and `system`, pass the environment
//! on as it is, so the constructor sees what they start.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use libc::{pid_t, posix_spawn_file_actions_t, posix_spawnattr_t};
use testfence_policy::auto::{OUT_OF_REACH, SWITCH_VARIABLE};
use testfence_policy::runners::{out_of_reach, recognise};

use crate::files::{self, Path};
use crate::handover::Process;
use crate::lists::{List, value_of, with_list};
use crate::{handover, preload};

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

/// One call of a hooked function.
struct Call<'a> {
    process: Process,
    name: *const c_char,
    searches_path: bool,
    words: List,
    variables: List,
    /// Starts a program, with its words and its variables, as the hooked function does.
    real: &'a dyn Fn(*const c_char, List, List) -> c_int,
}

impl Call<'_> {
    /// Starts the command: under testfence if it is a runner's, and otherwise as it is.
    fn make(&self) -> c_int {
        let unchanged = |variables| (self.real)(self.name, self.words, variables);
        if self.name.is_null() || !handover::is_watched(self.variables) {
            return unchanged(self.variables);
        }
        if let Some(runner) = recognise(self.words.words()) {
            if let Some(result) = self.start_runner(runner.name) {
                return result;
            }
        } else if let Some((runner, launcher)) = out_of_reach(self.words.words()) {
            self.warn_if_found(runner.name, launcher);
        }
        preload::with_variables(self.variables, &|found| self.find_program(found), &unchanged)
    }

    fn find_program(&self, found: &mut Path) -> Option<()> {
        // SAFETY: the caller gave libc this as a C string, and `make` has seen that it is not null.
        files::find_program(unsafe { CStr::from_ptr(self.name) }.to_bytes(), self.searches_path, found)
    }

    /// A program that is missing is left to libc, whose error the caller may be waiting for as it searches `PATH`.
    #[cold]
    #[inline(never)]
    fn start_runner(&self, runner: &str) -> Option<c_int> {
        let mut program = Path::new();
        self.find_program(&mut program)?;
        let words = self.words.strings().map(|word| -> &CStr { word });
        let start = |testfence: &CStr, words| (self.real)(testfence.as_ptr(), words, self.variables);
        handover::with_command(self.process, runner, program.as_c_str(), words, &start).or_else(|| {
            // There has been a warning, which the runner's own start would repeat.
            let others = self.variables.strings().filter(|entry| value_of(entry, SWITCH_VARIABLE).is_none());
            with_list(others.chain([c"TESTFENCE_AUTO=off"]), |variables| (self.real)(self.name, self.words, variables))
        })
    }

    #[cold]
    #[inline(never)]
    fn warn_if_found(&self, runner: &str, launcher: &str) {
        if self.find_program(&mut Path::new()).is_some() {
            handover::warn(runner, launcher, OUT_OF_REACH);
        }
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
