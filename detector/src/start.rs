//! Looks at this process's own command, before the program's code runs.

use core::ffi::{CStr, c_char, c_int};

use testfence_policy::buffer::file_name;
use testfence_policy::runners::{Runner, SCRIPT_HEAD_LEN, recognise, script_of};

use crate::files::{File, Path};
use crate::handover::Process;
use crate::hooks::{EXECVE, EXECVPE, exec_unchanged};
use crate::lists::List;
use crate::{handover, preload};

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
    if !has_arguments {
        return;
    }
    // SAFETY: these are the process's own words.
    let words = unsafe { List::new(words) };
    let runner = recognise(words.words()).map(|runner| runner.name).or_else(|| runner_in_script(words, variables));
    if let Some(runner) = runner.filter(|_| handover::is_watched(variables)) {
        start_again_guarded(runner, words, variables);
    }
}

/// Recognises a script that no pattern has: a package's own `test` script, or one that imports a runner.
fn runner_in_script(words: List, variables: List) -> Option<&'static str> {
    let script = script_of(words.words())?;
    let event = variables.value("npm_lifecycle_event").unwrap_or_default();
    // A tool that the script calls, such as eslint or npm itself, is found on `PATH`.
    let is_packages_own =
        !script.starts_with(b"/") && !script.split(|&byte| byte == b'/').any(|name| name == b"node_modules");
    if (event == b"test" || event.starts_with(b"test:")) && is_packages_own && exists(script) {
        return Some("the package's test script");
    }
    if matches!(file_name(words.words().next()?), b"node" | b"nodejs") { imported_runner(script) } else { None }
}

/// A module, as in `python -m build`, is no file.
#[inline(never)]
fn exists(script: &[u8]) -> bool {
    Path::new().set(&[script]).is_some_and(|path| crate::files::exists(path.as_c_str()))
}

#[inline(never)]
fn imported_runner(script: &[u8]) -> Option<&'static str> {
    let mut head = [0; SCRIPT_HEAD_LEN];
    let len = File::open(Path::new().set(&[script])?.as_c_str())?.read_at(0, &mut head);
    let code = head.get(..len)?;
    Runner::all().find(|runner| runner.is_imported_by(code)).map(|runner| runner.name)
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
