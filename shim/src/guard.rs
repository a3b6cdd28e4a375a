//! What becomes of a call.

use testfence_policy::call::Call;
use testfence_policy::table::{feature, status};
use testfence_policy::wire::{Question, Reply};

use crate::ask::{self, Answer};
use crate::os::{self, Descriptor, Errno};
use crate::{environ, plain, runs};

pub enum Outcome {
    /// Every run allows it, so it may carry a pass.
    Cleared,
    /// The kernel lane has the last word: make the call without a pass.
    Deferred,
    Refused(Errno),
    /// The call was an adapter's message, and this file is the answer.
    Answered(Descriptor),
}

/// Checks a call that the shim will make itself.
pub fn check(call: &Call) -> Outcome {
    if plain::is_plain(call) {
        return Outcome::Cleared;
    }
    // The kernel lane is the quicker way to the controller, and adapters speak twice a test.
    consult(call, call.message().is_some())
}

/// Checks a call that libc will make, without a pass, so that the kernel lane sees it anyway.
pub fn check_for_libc(call: &Call) -> Result<(), Errno> {
    if runs::active().all(|run| run.has(feature::KERNEL_LANE)) || plain::is_plain(call) {
        return Ok(());
    }
    match consult(call, true) {
        Outcome::Refused(errno) => Err(errno),
        _ => Ok(()),
    }
}

#[cold]
fn consult(call: &Call, defer: bool) -> Outcome {
    let mut outcome = Outcome::Cleared;
    for run in runs::active() {
        let kernel_lane = run.has(feature::KERNEL_LANE);
        let answer = if defer && kernel_lane { None } else { ask::about(run, call) };
        let next = match answer {
            Some(Answer::Reply(Reply::Fail(errno))) => return Outcome::Refused(Errno(errno)),
            Some(Answer::Reply(Reply::Die)) => os::die(),
            Some(Answer::Reply(_)) => continue,
            Some(Answer::File(file)) => Outcome::Answered(file),
            None if kernel_lane => Outcome::Deferred,
            None if run.says(status::STOPPED) => continue,
            None => return Outcome::Refused(refusal(call)),
        };
        if !matches!(outcome, Outcome::Answered(_)) {
            outcome = next;
        }
    }
    outcome
}

/// How a call fails when there is no controller to judge it.
pub fn refusal(call: &Call) -> Errno {
    Errno(match call {
        Call::Signal(..) => libc::EPERM,
        Call::IoUring => libc::ENOSYS,
        _ => libc::EACCES,
    })
}

/// Tells the runs of something that has no refusal.
pub fn tell(call: &Call) {
    if !plain::is_plain(call) {
        runs::active().for_each(|run| drop(ask::about(run, call)));
    }
}

pub fn tell_of_setenv(name: &[u8], value: &[u8], replaces: bool) {
    if !runs::any_has(feature::WATCHED_VARIABLES) || !replaces && environ::get(name).is_some() {
        return;
    }
    let len = name.len() + 1 + value.len();
    environ::with_scratch(len, |scratch| {
        let bytes = name.iter().chain(b"=").chain(value);
        // SAFETY: the scratch has room for `len` bytes, and all are written before they are read.
        let entry = unsafe {
            bytes.enumerate().for_each(|(index, &byte)| scratch.add(index).write(byte));
            core::slice::from_raw_parts(scratch, len)
        };
        tell(&Call::SetVariable(entry));
    });
}

/// The status that this process must exit with in place of its own, if it is a test that leaked.
pub fn failure_at_exit() -> Option<i32> {
    runs::leaked().find_map(|run| match ask::ask(run, &Question::Exit)? {
        Answer::Reply(Reply::Fail(status)) => Some(status),
        Answer::Reply(Reply::Die) => os::die(),
        _ => None,
    })
}
