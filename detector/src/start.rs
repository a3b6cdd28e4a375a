//! Looks at this process's own command, before the program's code runs.

use core::ffi::{CStr, c_int};

use testfence_policy::runners::recognise;

use crate::handover::Process;
use crate::lists::List;
use crate::{handover, scripts};

/// If this process is a runner, replaces it with testfence. `program` gives the path that the process was started by, and
/// `exec` is the unhooked call, with this process's variables.
pub fn guard_if_runner<'a>(
    words: List,
    variables: List,
    program: &dyn Fn() -> Option<&'a CStr>,
    exec: &dyn Fn(&CStr, List) -> c_int,
) {
    let runner = recognise(words.words()).map(|runner| runner.name).or_else(|| scripts::runner_of(words, variables));
    let Some(runner) = runner.filter(|_| handover::is_watched(variables)) else { return };
    let Some(program) = program() else { return };
    // For a script, the kernel has put the interpreter and perhaps an option in front.
    let added = words.strings().take(3).position(|word| word == program).unwrap_or(0);
    let words = words.strings().skip(added).map(|word| -> &CStr { word });
    if handover::with_command(Process::This, runner, program, words, exec).is_some() {
        handover::warn(runner, "testfence", " could not be started");
    }
}
