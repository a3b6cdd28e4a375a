//! Hands a runner's command to testfence.

use core::ffi::CStr;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use testfence_policy::auto::{DETECTOR_FILE, PROGRAM_FILE, RUN_COMMAND, SWITCH_VARIABLE, means_off};
use testfence_policy::buffer::Buffer;
use testfence_policy::patch::{RUN_ID_VARIABLE, RUNS_VARIABLE};

use crate::files::{self, Path};
use crate::lists::{List, with_list};
use crate::os;
use crate::preload::own_path;

/// Whether a command with these variables is any of the detector's business.
pub fn is_watched(variables: List) -> bool {
    !own_path().is_empty() && !is_switched_off(variables) && !is_guarded(variables)
}

/// Whether this process started with the detector switched off. A launcher that filters its child's environment drops
/// the switch too.
static STARTED_OFF: AtomicBool = AtomicBool::new(false);

pub fn note_switch(variables: List) {
    STARTED_OFF.store(is_switched_off(variables), Relaxed);
}

fn is_switched_off(variables: List) -> bool {
    let switch = variables.value(SWITCH_VARIABLE);
    switch.map_or(STARTED_OFF.load(Relaxed), means_off)
}

fn is_guarded(variables: List) -> bool {
    // A shell keeps the variables after `testfence stop`, but the run's directory is gone.
    variables.value(RUN_ID_VARIABLE).is_some() && variables.value(RUNS_VARIABLE).is_none_or(has_live_run)
}

#[cold]
#[inline(never)]
fn has_live_run(runs: &[u8]) -> bool {
    runs.split(|&byte| byte == b':').any(|run| Path::new().set(&[run]).is_some_and(|run| files::exists(run.as_c_str())))
}

/// Which process is to become testfence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Process {
    This,
    Child,
}

/// Passes the closure the path and the words that run this command under testfence. If that can't be done, it warns and
/// returns `None`.
#[cold]
#[inline(never)]
pub fn with_command<'a, T>(
    process: Process,
    runner: &str,
    program: &'a CStr,
    words: impl Iterator<Item = &'a CStr> + Clone,
    with: &dyn Fn(&CStr, List) -> T,
) -> Option<T> {
    if let Some(debugger) = (process == Process::This).then(os::attached_debugger).flatten() {
        warn(runner, debugger, " would lose sight of it; to have both, put `testfence --` before the debugger");
        return None;
    }
    let result = with_testfence(RUN_COMMAND, program, words, with);
    if result.is_none() {
        warn(runner, "testfence or its files", " have gone since `auto` began, or are closed to this user");
    }
    result
}

/// Passes the closure the path and the words that give this command to one of testfence's hidden commands. Returns `None`
/// if testfence can't be run.
#[cold]
#[inline(never)]
pub fn with_testfence<'a, T>(
    hidden_command: &str,
    program: &'a CStr,
    words: impl Iterator<Item = &'a CStr> + Clone,
    with: &dyn Fn(&CStr, List) -> T,
) -> Option<T> {
    let (mut testfence, mut directory, mut command) = (Path::new(), Buffer::<192>::new(), Buffer::<16>::new());
    directory.push(own_path().to_bytes().strip_suffix(DETECTOR_FILE.as_bytes())?)?;
    command.push(hidden_command.as_bytes())?;
    if !files::is_program(testfence.set(&[directory.bytes(), PROGRAM_FILE.as_bytes()])?) {
        return None;
    }
    let start = [c"testfence", command.as_c_str(), directory.as_c_str(), program];
    with_list(start.into_iter().chain(words.map(|word| -> &CStr { word })), |words| with(testfence.as_c_str(), words))
}

/// Says that a runner is not guarded. The cause is the two texts together.
#[cold]
#[inline(never)]
pub fn warn(runner: &str, subject: &str, rest: &str) {
    let pieces = ["testfence: warning: ", runner, " is not guarded, because ", subject, rest, "\n"];
    if let Some(line) = Buffer::<256>::new().set(&pieces.map(str::as_bytes)) {
        // SAFETY: the line has this length.
        unsafe { libc::write(libc::STDERR_FILENO, line.bytes().as_ptr().cast(), line.len()) };
    }
}
