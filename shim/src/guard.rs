//! Decides what happens to a hooked call: it goes ahead, fails, or is left to the kernel lane.

use testfence_policy::call::{At, Call, Invocation, Recipient};
use testfence_policy::message::{Message, Verb};
use testfence_policy::table::{feature, status};
use testfence_policy::wire::{Question, Reply};

use crate::ask::{self, Answer};
use crate::buffer::{c_strings, file_name};
use crate::environ::{self, CStrList};
use crate::os::{self, Descriptor, Errno};
use crate::runs::Run;
use crate::{plain, runs, scratch};

pub enum Outcome {
    /// Every run allows it, so it may carry a pass.
    Cleared,
    /// The kernel lane will judge it, so it must be made without a pass.
    Deferred,
    Refused(Errno),
    /// The call was an adapter's message, and this file is the answer.
    Answered(Descriptor),
    /// A controller has made the call itself: it has connected the socket to a gate, or moved a file across an overlay.
    /// An outer run judges the controller's own calls.
    Done,
}

impl Outcome {
    pub fn unless_refused(self) -> Result<(), Errno> {
        match self {
            Self::Refused(errno) => Err(errno),
            _ => Ok(()),
        }
    }
}

/// Checks a call that the shim will make itself.
pub fn check(call: &Call) -> Outcome {
    match call.message() {
        Some(message) if handle_locally(message) => Outcome::Refused(Errno(libc::ENOTDIR)),
        Some(_) => ask_each_run(call, Route::KernelLaneIfAny),
        None if plain::is_plain(call) => Outcome::Cleared,
        None => ask_each_run(call, Route::Socket),
    }
}

/// For a plain rename or link that the kernel has refused with `EXDEV`. If only an overlay parts its two ends, the
/// controller makes the call.
#[cfg(target_os = "linux")]
#[cold]
pub fn retry_across_mounts(call: &Call) -> Outcome {
    if runs::any_has_feature(feature::OVERLAY) && call.needs_one_mount() && plain::is_plain(call) {
        return ask_each_run(call, Route::Socket);
    }
    Outcome::Cleared
}

/// Checks an exec. Its arguments are copied only if the program is not plain.
///
/// # Safety
/// `argv` and `envp` must be null or lists of C strings.
#[inline(never)]
pub unsafe fn check_exec(program: At, argv: CStrList, envp: CStrList, route: Route) -> Outcome {
    if plain::is_plain(&Call::Exec(program)) {
        return Outcome::Cleared;
    }
    // SAFETY: as the caller promises.
    let (words, displays) = unsafe {
        (c_strings(argv), Invocation::DISPLAY_VARIABLES.map(|name| environ::value_in(envp, name).unwrap_or_default()))
    };
    let arguments = |write: &mut dyn FnMut(&[u8])| {
        for word in words.clone().skip(1) {
            write(word);
            write(b"\0");
        }
    };
    let ask = |arguments: &[u8]| ask_each_run(&Call::ExecWith(program, Invocation::new(arguments, displays)), route);
    scratch::with_joined(&arguments, ask).unwrap_or(Outcome::Refused(Errno(libc::ENOMEM)))
}

/// Handles an adapter's message in this process, if it needs no answer. Returns whether it did.
pub fn handle_locally(message: &[u8]) -> bool {
    let mut runs = runs::active();
    if runs.clone().any(|run| run.has_status(status::LEAKED)) {
        return false;
    }
    let Some(Message { verb, .. }) = Message::parse(message) else { return false };
    match (verb, runs.next(), runs.next()) {
        (Verb::Take, ..) => true,
        // The controller must know of a temp directory before it judges a call there.
        (Verb::Temp, ..) => false,
        (_, Some(run), None) if !run.has_feature(feature::WATCHED_VARIABLES) => {
            os::write_to_journal(run, message).is_some()
        }
        _ => false,
    }
}

/// Checks a call that libc will make. Such a call carries no pass, so the kernel lane sees it in any case.
/// Where that lane can judge it, asking here as well would count it twice.
pub fn check_for_libc(call: &Call) -> Result<(), Errno> {
    if runs::active().all(|run| can_defer(run, call)) || plain::is_plain(call) {
        return Ok(());
    }
    ask_each_run(call, Route::KernelLaneIfAny).unless_refused()
}

/// Whether this run's kernel lane will be able to judge the call.
fn can_defer(run: &Run, call: &Call) -> bool {
    // All the arguments of these calls are in registers, which the kernel hands over for any process.
    let needs_no_memory = matches!(call, Call::Signal(Recipient::Pid(_), _) | Call::Remount | Call::IoUring);
    run.has_feature(feature::KERNEL_LANE) && (needs_no_memory || os::controller_can_read_this_process())
}

/// How a call gets to a controller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Use the socket, which also carries what only this process knows, such as the current test's name.
    Socket,
    /// Leave the call to the kernel lane, which is quicker, if that can judge it. Otherwise use the socket.
    KernelLaneIfAny,
}

/// Asks the controller of each run, innermost first. The first refusal decides.
#[cold]
fn ask_each_run(call: &Call, route: Route) -> Outcome {
    let mut outcome = Outcome::Cleared;
    for run in runs::active() {
        let defers = route == Route::KernelLaneIfAny && can_defer(run, call);
        let answer = if defers { None } else { ask::for_verdict(run, call) };
        let next = match answer {
            Some(Answer::Reply(Reply::Fail(errno))) => return Outcome::Refused(Errno(errno)),
            Some(Answer::Reply(Reply::Die)) => os::die(),
            Some(Answer::Reply(Reply::Done)) => return Outcome::Done,
            Some(Answer::Reply(_)) => continue,
            Some(Answer::File(file)) => Outcome::Answered(file),
            None if defers || can_defer(run, call) => Outcome::Deferred,
            None if run.has_status(status::STOPPED) || starts_stop(call) => continue,
            None => return Outcome::Refused(refusal_errno(call)),
        };
        if !matches!(outcome, Outcome::Answered(_)) {
            outcome = next;
        }
    }
    outcome
}

/// Only `testfence stop` can lift the guard of a dead controller, and the musl build, being static, is never plain.
fn starts_stop(call: &Call) -> bool {
    matches!(call, Call::ExecWith(program, invocation)
        if file_name(program.path) == b"testfence" && invocation.arguments.starts_with(b"stop\0"))
}

/// How a call fails when there is no controller to judge it.
pub fn refusal_errno(call: &Call) -> Errno {
    Errno(match call {
        Call::Signal(..) => libc::EPERM,
        Call::IoUring => libc::ENOSYS,
        _ => libc::EACCES,
    })
}

/// Reports an event that can't be refused, such as a change to a watched variable.
pub fn notify(call: &Call) {
    if !plain::is_plain(call) {
        runs::active().for_each(|run| drop(ask::for_verdict(run, call)));
    }
}

/// The status that this process must exit with in place of its own, if it is a test that leaked.
pub fn exit_status_override() -> Option<i32> {
    runs::leaked().find_map(|run| match ask::send(run, &Question::Exit)? {
        Answer::Reply(Reply::Exit(status)) => Some(status.into()),
        Answer::Reply(Reply::Die) => os::die(),
        _ => None,
    })
}
