//! What happens to a leak: it is blamed on a test, recorded, and refused or let through by the mode.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{ConnectionOwner, Guard};
use crate::blame::Owner;
use crate::model::{Answer, Caller, Finding, Kind, Leak, Mode, Process, Stack};
use crate::os::{self, Pid};
use crate::report::LeakStatus;
use crate::{text, trace};

/// What becomes of a leaking call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Blocked,
    Diverted,
    WentThrough,
}

impl Guard {
    /// Records a leak, and says what the mode makes of its call. `call` is the call's name in the report.
    pub fn report_leak(&self, caller: &Caller, call: &str, finding: &Finding) -> Answer {
        self.report_leak_of(caller, None, call, finding)
    }

    /// The same, where the leak's owner may be known already.
    pub(super) fn report_leak_of(
        &self,
        caller: &Caller,
        known: Option<&ConnectionOwner>,
        call: &str,
        finding: &Finding,
    ) -> Answer {
        let mode = self.settings().mode;
        let blocked = finding.kind.can_be_refused() && (mode.blocks() || finding.is_vital);
        self.record_leak(caller, known, call, finding, if blocked { Fate::Blocked } else { Fate::WentThrough });
        match (blocked, mode, finding.kind) {
            (false, ..) => Answer::Proceed,
            (_, Mode::Kill, _) => {
                // The command itself is judged before its process exists, and a gate's client may be gone.
                if caller.pid() != os::own_pid() && caller.pid() > 0 {
                    os::signals::send(caller.pid(), libc::SIGKILL);
                }
                Answer::Kill
            }
            (_, _, Kind::Signal) => Answer::Fail(libc::EPERM),
            _ => Answer::Fail(libc::EACCES),
        }
    }

    /// Finds a leak's test, and records the leak. Returns the test's name as the report has it.
    pub(super) fn record_leak(
        &self,
        caller: &Caller,
        known: Option<&ConnectionOwner>,
        call: &str,
        finding: &Finding,
        fate: Fate,
    ) -> Option<Arc<str>> {
        if self.is_over.load(Relaxed) {
            return None;
        }
        if let Some(ConnectionOwner { chain, owner }) = known {
            return self.record(caller, chain, owner, call, finding, fate);
        }
        // The verdict stands even if the processes can't be looked at. The leak then has no test's name.
        let chain = self.members().chain(caller.pid()).unwrap_or_default();
        let owner = self.blame.owner_of_leak(caller, &chain, finding, &self.settings().project);
        self.record(caller, &chain, &owner, call, finding, fate)
    }

    /// A process's command line, less the options that load an adapter.
    fn users_words(&self, pid: Pid) -> Vec<String> {
        let own = text::of(&self.installed.directory);
        let mut words = os::argv(pid).unwrap_or_default();
        words.retain(|word| !(word.starts_with('-') && word.contains(&own)));
        words
    }

    /// A chain of processes as a report has it, outermost first.
    pub(super) fn processes(&self, chain: &[Pid]) -> Arc<[Process]> {
        chain.iter().rev().map(|&pid| Process::new(pid, self.users_words(pid))).collect()
    }

    /// Enters a leak in the ledger, and charges it to its test.
    fn record(
        &self,
        caller: &Caller,
        chain: &[Pid],
        owner: &Owner,
        call: &str,
        finding: &Finding,
        fate: Fate,
    ) -> Option<Arc<str>> {
        let mut leak = Leak::new(finding, call, owner.test.clone(), fate == Fate::Blocked);
        leak.diverted = fate == Fate::Diverted;
        leak.suite = self.ledger().suite_of(owner.origin.as_ref());
        leak.scope = owner.is_scope;
        let is_first = !self.ledger().has(&leak);
        if is_first {
            leak.processes = self.processes(chain);
            leak.unnamed = owner.why_unnamed(&leak.processes).map(Into::into);
            let lines = trace::stack(caller, owner.up_to_runner(chain, &leak.processes), &self.settings().project);
            let stack = Stack::from_iter(lines.into_iter().map(Arc::new));
            leak.at = stack.first().cloned();
            leak.stack = if stack.is_empty() { None } else { Some(stack.into()) };
        }
        let (leak, leak_status) = self.ledger().record(leak, finding);
        if leak_status == LeakStatus::New && self.settings().mode != Mode::Audit {
            // This comes first, so that the test's "end" can no longer go into a journal, where it would get no answer.
            self.files.mark_leaked();
            self.blame.charge(owner, leak.clone());
        }
        leak.test.clone()
    }
}
