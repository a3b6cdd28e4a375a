//! What the hooks on exec do, whichever function was called.

use core::ffi::{CStr, c_char, c_int};

use testfence_policy::auto::{OUT_OF_REACH, SWITCH_VARIABLE};
use testfence_policy::runners::{out_of_reach, recognise};

use crate::files::{self, Path};
use crate::handover::Process;
use crate::lists::{List, value_of, with_list};
use crate::{handover, os, preload};

/// One call of a hooked function.
pub struct Call<'a> {
    pub process: Process,
    pub name: *const c_char,
    pub searches_path: bool,
    pub words: List,
    pub variables: List,
    /// Starts a program, with its words and its variables, as the hooked function does.
    pub real: &'a dyn Fn(*const c_char, List, List) -> c_int,
}

impl Call<'_> {
    /// Starts the command: under testfence if it is a runner's, and otherwise as it is.
    pub fn make(&self) -> c_int {
        if self.name.is_null() {
            return self.unchanged();
        }
        if !handover::is_watched(self.variables) {
            return os::start_other(self, false);
        }
        if let Some(runner) = recognise(self.words.words()) {
            if let Some(result) = self.start_runner(runner.name) {
                return result;
            }
        } else if let Some((runner, launcher)) = out_of_reach(self.words.words()) {
            self.warn_if_found(runner.name, launcher);
        }
        os::start_other(self, true)
    }

    pub fn unchanged(&self) -> c_int {
        (self.real)(self.name, self.words, self.variables)
    }

    /// Starts the call's program, or one that stands for it, with the detector in its variables.
    pub fn with_detector(&self, name: *const c_char, words: List) -> c_int {
        let start = |variables| (self.real)(name, words, variables);
        preload::with_variables(self.variables, &|found| self.find_program(found), &start)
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
            with_list(others.chain([c"TESTFENCE_AUTO=off"]), |variables| {
                os::start_other(&Call { variables, ..*self }, false)
            })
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
