//! The one judge: is this call a leak? It knows nothing of modes or tests.

mod checkout;
mod connections;
mod explain;
mod files;
mod finding;
pub mod members;
mod programs;
mod refusal;
mod resolve;
mod signals;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use rustix::io::Errno;
use testfence_policy::call::Call;

use self::checkout::Checkout;
use self::members::Members;
use crate::model::{Caller, Finding, Unguarded};
use crate::os::Pid;
use crate::rules::Policy;

pub enum Verdict {
    Allowed,
    /// Allowed, but the report must say that the lanes can't see all of it.
    Unguarded(Unguarded),
    /// No leak, since the kernel would refuse it with this error. Where leaks are blocked it is not
    /// tried, in case the prediction is wrong.
    KernelWouldRefuse(Errno),
    /// No leak, but it fails in every mode.
    Denied(Errno),
    Leak(Box<Finding>),
}

impl Verdict {
    /// For a call with several parts: the first verdict that is not "allowed".
    fn and(self, next: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Allowed => next(),
            other => other,
        }
    }
}

/// What the lanes of this run can see.
#[derive(Clone, Copy, Default)]
pub struct Coverage {
    pub kernel_lane: bool,
    pub disables_setuid: bool,
}

pub struct Judge {
    pub policy: Policy,
    pub members: Members,
    pub checkout: Checkout,
    pub coverage: Coverage,
    /// By the file system's own clock, which runs a little behind.
    began: SystemTime,
    /// Whether anything in the run has mounted or changed its root.
    pub remounted: AtomicBool,
    /// Finding a socket's process means searching them all.
    socket_owners: Mutex<HashMap<u64, Option<Pid>>>,
}

impl Judge {
    pub fn new(policy: Policy, members: Members, coverage: Coverage, began: SystemTime) -> Self {
        Self {
            checkout: Checkout::new(&policy.settings().project),
            policy,
            members,
            coverage,
            began,
            remounted: AtomicBool::new(false),
            socket_owners: Mutex::default(),
        }
    }

    pub fn judge(&self, caller: &Caller, call: &Call) -> Verdict {
        // The kernel refuses these before it looks at anything.
        if call.paths().iter().flatten().any(|at| at.path.len() >= libc::PATH_MAX as usize) {
            return Verdict::Allowed;
        }
        match *call {
            Call::Open(at, flags) => self.open(caller, at, flags),
            Call::Change(change, at) => self.change(caller, change, at),
            Call::Rename(from, to) => self.rename(caller, from, to),
            Call::Exchange(one, other) => self.exchange(caller, one, other),
            Call::Link(from, to) => self.link(caller, from, to),
            Call::Exec(at) => self.exec(caller, at),
            Call::Socket(using, socket, address) => self.socket(caller, using, socket, address),
            Call::Lookup(name) => self.lookup(name),
            Call::Signal(recipient, signal) => self.signal(caller, recipient, signal),
            Call::SetVariable(_) | Call::PassVariable(_) | Call::Remount => Verdict::Allowed,
            Call::IoUring if self.policy.settings().allow_io_uring => {
                Verdict::Unguarded(caller.unguarded("it may use io_uring, which no lane can see"))
            }
            Call::IoUring => Verdict::Denied(Errno::NOSYS),
            Call::Foreign => {
                Verdict::Unguarded(caller.unguarded("it is a 32-bit program, whose calls no lane can see"))
            }
        }
    }
}

/// When a file was made, or failing that, last changed.
fn made(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.created().or(file.modified())).ok()
}
