//! The thread that made a call.

use std::cell::OnceCell;

use testfence_policy::wire::Context;

use super::Unguarded;
use crate::os::{self, Pid};
use crate::text;

pub struct Caller<'a> {
    pub tid: Pid,
    /// Looked up on first use, because the kernel names only the thread and most calls need no more.
    pid: OnceCell<Pid>,
    pub context: Context<'a>,
    /// Whether it is known that no test is behind the call. Finding that out is slow, so it is left until it matters.
    pub is_outside_tests: bool,
    /// Whether a write that stays on shadow mode's private copy counts as allowed. What is then still a leak can't be diverted.
    pub may_write_to_copy: bool,
    pub presence: Presence,
    /// Gets the process to let the controller read its memory, where that takes its consent.
    pub get_consent: &'a (dyn Fn() + Sync),
}

/// What the thread has to do with the call. A command that reaches a gate was sent a moment before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// It is making the call, or is waiting for the reply to it.
    InCall,
    /// It runs the event loop that waits for the reply, and may have done other work since.
    InEventLoop,
    /// Only the process is known, and this is its main thread.
    Unknown,
}

impl<'a> Caller<'a> {
    pub fn by_shim(pid: Pid, tid: Pid, context: Context<'a>) -> Self {
        Self { pid: pid.into(), context, ..Self::by_kernel(tid) }
    }

    pub fn by_kernel(tid: Pid) -> Self {
        Self {
            tid,
            pid: OnceCell::new(),
            context: Context::default(),
            is_outside_tests: false,
            may_write_to_copy: false,
            presence: Presence::InCall,
            get_consent: &|| (),
        }
    }

    pub fn with_presence(tid: Pid, presence: Presence) -> Self {
        Self { presence, ..Self::by_kernel(tid) }
    }

    pub fn with_consent_by(self, get_consent: &'a (dyn Fn() + Sync)) -> Self {
        Self { get_consent, ..self }
    }

    pub fn outside_tests(&self) -> Self {
        Self { pid: self.pid.clone(), is_outside_tests: true, ..*self }
    }

    pub fn writing_to_copy(&self) -> Self {
        Self { pid: self.pid.clone(), may_write_to_copy: true, ..*self }
    }

    /// This process.
    pub fn own() -> Self {
        Self::by_kernel(os::own_pid())
    }

    /// A caller that can no longer be found. No process has this id.
    pub fn gone() -> Self {
        Self::by_kernel(0)
    }

    /// If the process can't be found, this is the thread's id, by which `/proc` and `kill` reach the same process.
    pub fn pid(&self) -> Pid {
        *self.pid.get_or_init(|| os::process_of_thread(self.tid).ok().flatten().unwrap_or(self.tid))
    }

    /// Whether the thread is known to have died or to be exiting, so that its call will never be made.
    pub fn has_died(&self) -> bool {
        match os::process(self.tid) {
            Ok(Some(thread)) => thread.is_ending,
            // /proc may only be hiding it, so the kernel is asked as well.
            _ => self.tid > 0 && !os::signals::exists(self.pid()),
        }
    }

    /// A note for the report, which says why the caller's program is not fully guarded.
    pub fn unguarded(&self, why: &str) -> Unguarded {
        let by_file = os::executable(self.pid()).ok().flatten().map(text::of);
        let program = by_file.or_else(|| os::argv(self.pid()).ok()?.into_iter().next());
        Unguarded::new(program.unwrap_or_else(|| "a process".into()), why)
    }
}
