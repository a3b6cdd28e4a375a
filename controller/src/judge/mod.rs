//! The one judge: is this call a leak? It knows nothing of modes or tests.

mod advice;
#[cfg(all(test, target_os = "linux"))]
mod agreement;
mod caches;
mod checkout;
mod connections;
mod copies;
mod data;
mod databases;
mod desktop;
mod explain;
mod files;
mod finding;
mod git;
mod hosts;
mod housekeeping;
mod made;
pub mod members;
mod programs;
mod refusal;
mod remote;
mod resolve;
mod servers;
mod signals;
mod sockets;

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use rustix::io::Errno;
use testfence_policy::call::{Call, Invocation};

use self::caches::CacheState;
use self::checkout::Checkout;
pub use self::copies::{Copies, End};
use self::data::{ReadLocks, Scope};
pub use self::explain::Explanation;
pub use self::files::Write;
use self::hosts::Lookups;
use self::made::Made;
use self::members::Members;
use self::remote::RemoteState;
use crate::config::SecondSet;
use crate::model::{Caller, Engine, Finding, GatedServer, Unguarded};
use crate::os::{self, IfPresent, MountTable, Pid};
use crate::rules::Policy;
use crate::rules::housekeeping::ToolPlaces;

pub enum Verdict {
    Allowed,
    /// Allowed, but the report must say that the lanes can't see all that the program does.
    Unguarded(Unguarded),
    /// No leak, since the kernel would refuse the call with this error. In a mode that blocks leaks the
    /// call is not tried, in case the prediction is wrong. In other modes it is.
    KernelWouldRefuse(Errno),
    /// No leak, but it fails with this error in every mode, because it would hide later leaks.
    Denied(Errno),
    /// No leak, since the caller is a tool that only tries this and works without it. It is refused in a mode that
    /// blocks leaks.
    DoneWithout,
    /// A connection to a server on which only some databases are live. It must go through a gate.
    Gated(Box<GatedServer>),
    Leak(Box<Finding>),
    /// Something that the verdict depends on could not be looked at.
    Unknown(io::Error),
}

/// What the judge's parts return. An error becomes [`Verdict::Unknown`].
type Judgement = io::Result<Verdict>;

impl Verdict {
    /// For a call with several parts: this verdict, or if it is "allowed", the next one.
    fn and(self, next: impl FnOnce() -> Judgement) -> Judgement {
        match self {
            Self::Allowed => next(),
            other => Ok(other),
        }
    }
}

/// What the lanes of this run can see.
#[derive(Clone, Copy, Default)]
pub struct Coverage {
    pub shim_lane: bool,
    pub kernel_lane: bool,
    pub disables_setuid: bool,
}

/// Finds the process that has a socket open, from outside the controller's user namespace.
pub type FindOutside = Arc<dyn Fn(u64) -> Option<Pid> + Send + Sync>;

/// Clones share all that they learn about the run.
#[derive(Clone)]
pub struct Judge {
    pub policy: Arc<Policy>,
    /// The positions of the `[[test]]` tables that the policy includes.
    exceptions: Vec<usize>,
    pub members: Arc<Members>,
    pub checkout: Arc<Checkout>,
    pub coverage: Coverage,
    pub copies: Arc<Copies>,
    /// A process in a user namespace may not look into those outside it.
    pub find_outside: Option<FindOutside>,
    /// A file that was made at this time or later is newer than the run.
    pub began: SystemTime,
    /// The mounts from before the run's first. It is set once anything in the run mounts or changes its root.
    earlier_mounts: Arc<OnceLock<MountTable>>,
    /// Remembered, because finding a socket's process means searching all processes.
    socket_owners: Arc<Mutex<HashMap<u64, Option<Pid>>>>,
    /// The kind of database server behind each listener that has been looked at.
    engines: Arc<Mutex<HashMap<u64, Option<Engine>>>>,
    caches: Arc<CacheState>,
    made: Arc<Made>,
    lookups: Arc<Lookups>,
    remote: Arc<RemoteState>,
    pub read_locks: Arc<ReadLocks>,
    /// The folders that a file in them has marked as a tool's. `rm -r` may remove that file first.
    marked_folders: Arc<Mutex<HashSet<PathBuf>>>,
    tool_places: Arc<OnceLock<Vec<ToolPlaces>>>,
    sensitive_places: Arc<OnceLock<Vec<PathBuf>>>,
}

impl Judge {
    pub fn new(policy: Policy, members: Members, coverage: Coverage, began: SystemTime) -> Self {
        let policy = Arc::new(policy);
        Self {
            checkout: Checkout::new(policy.clone()).into(),
            policy,
            exceptions: Vec::new(),
            members: members.into(),
            coverage,
            copies: Arc::default(),
            find_outside: None,
            began,
            earlier_mounts: Arc::default(),
            socket_owners: Arc::default(),
            engines: Arc::default(),
            caches: Arc::default(),
            made: Arc::default(),
            lookups: Arc::default(),
            remote: Arc::default(),
            read_locks: Arc::default(),
            marked_folders: Arc::default(),
            tool_places: Arc::default(),
            sensitive_places: Arc::default(),
        }
    }

    /// The judge for a test that has the `[[test]]` tables at these positions.
    pub fn with_exceptions(&self, positions: &[usize]) -> io::Result<Self> {
        let policy = self.policy.with_exceptions(positions).map_err(io::Error::other)?;
        Ok(Self { policy: policy.into(), exceptions: positions.to_vec(), ..self.clone() })
    }

    pub fn judge(&self, caller: &Caller, call: &Call) -> Verdict {
        let judgement = match self.try_to_judge(caller, call) {
            Ok(Verdict::Leak(finding)) => self.unless_done_without(caller, finding),
            other => other,
        };
        judgement.unwrap_or_else(Verdict::Unknown)
    }

    /// For an allowed call, where the second set of defaults only warns: the leak that it would be under that set.
    pub fn warning(&self, caller: &Caller, call: &Call) -> Option<Box<Finding>> {
        if self.policy.settings().second_set != SecondSet::Warns {
            return None;
        }
        // A failure to look must not stop a call that the set would not have stopped.
        match self.by_second_set(caller, call) {
            Ok(Verdict::Leak(finding)) => Some(finding),
            _ => None,
        }
    }

    fn try_to_judge(&self, caller: &Caller, call: &Call) -> Judgement {
        // The kernel refuses these before it looks at anything.
        if call.paths().iter().flatten().any(|at| at.path.len() >= libc::PATH_MAX as usize) {
            return Ok(Verdict::Allowed);
        }
        let verdict = self.by_first_set(caller, call)?;
        if !matches!(verdict, Verdict::Allowed | Verdict::Unguarded(_)) {
            return Ok(verdict);
        }
        self.by_stricter_rules(caller, call)?.and(|| Ok(verdict))
    }

    /// The rules that can only forbid more, so that they need to see only the calls that the others allow.
    fn by_stricter_rules(&self, caller: &Caller, call: &Call) -> Judgement {
        let settings = self.policy.settings();
        let is_enforced = settings.second_set == SecondSet::Enforced;
        let verdict = if is_enforced { self.by_second_set(caller, call)? } else { Verdict::Allowed };
        verdict.and(|| match settings.protect_data {
            true => self.data(Scope::AllThatGitCannotRestore, caller, call),
            false => Ok(Verdict::Allowed),
        })
    }

    fn by_second_set(&self, caller: &Caller, call: &Call) -> Judgement {
        match *call {
            // A lane adds the invocation wherever a rule names the program.
            Call::Exec(_) => Ok(Verdict::Allowed),
            Call::ExecWith(at, invocation) => self.exec_by_second_set(caller, at, invocation),
            Call::Socket(using, socket, address) => self.other_machine(caller, using, socket, address),
            _ => self.data(Scope::SecondSet, caller, call),
        }
    }

    /// The user's rules, and the first set of defaults.
    fn by_first_set(&self, caller: &Caller, call: &Call) -> Judgement {
        match *call {
            Call::Open(at, flags) => self.open(caller, at, flags),
            Call::Change(change, at) => self.change(caller, change, at),
            Call::Rename(from, to, _) => self.rename(caller, from, to),
            Call::Exchange(one, other) => self.exchange(caller, one, other),
            Call::Link(from, to) => self.link(caller, from, to),
            Call::Exec(at) => self.exec(caller, at, Invocation::default()),
            Call::ExecWith(at, invocation) => self.exec(caller, at, invocation),
            Call::Socket(using, socket, address) => self.socket(caller, using, socket, address),
            Call::Lookup(name) => self.lookup(name),
            Call::LookupBegins(name) => {
                self.lookups.begin(caller, name);
                Ok(Verdict::Allowed)
            }
            Call::LookupAnswered(name, addresses) => {
                self.lookups.answer(caller, name, addresses);
                Ok(Verdict::Allowed)
            }
            Call::Signal(recipient, signal) => self.signal(caller, recipient, signal),
            Call::SetVariable(_) | Call::PassVariable(_) | Call::Remount => Ok(Verdict::Allowed),
            Call::IoUring if self.policy.settings().allow_io_uring => {
                Ok(Verdict::Unguarded(caller.unguarded("it may use io_uring, which no lane can see")))
            }
            Call::IoUring => Ok(Verdict::Denied(Errno::NOSYS)),
            Call::Foreign => {
                Ok(Verdict::Unguarded(caller.unguarded("it is a 32-bit program, whose calls no lane can see")))
            }
        }
    }

    /// Whether a file is there, and was there before the run.
    pub fn is_older_than_run(&self, path: &Path) -> io::Result<bool> {
        Ok(path.symlink_metadata().if_present()?.is_some_and(|entry| self.is_from_before(path, &entry)))
    }

    fn is_from_before(&self, path: &Path, entry: &Metadata) -> bool {
        os::creation_time(entry) < self.began || self.copies.stands_for_older_file(path)
    }
}

/// Works something out on first use. A failure is not remembered.
fn get_or_find<T>(cell: &OnceLock<T>, find: impl FnOnce() -> io::Result<T>) -> io::Result<&T> {
    match cell.get() {
        Some(found) => Ok(found),
        None => find().map(|found| cell.get_or_init(|| found)),
    }
}
