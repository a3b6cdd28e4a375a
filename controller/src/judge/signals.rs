//! Verdicts on signals.

use testfence_policy::call::Recipient;

use super::members::Members;
use super::{Judge, Verdict};
use crate::model::{Caller, Finding, Kind, Target};
use crate::os::{self, Credentials, Pid};
use crate::rules::{Effect, Role, Rule};

fn may_signal(sender: &Credentials, recipient: Pid) -> bool {
    sender.is_privileged
        || os::credentials(recipient).is_some_and(|other| {
            [sender.real_user, sender.user].iter().any(|user| [other.real_user, other.saved_user].contains(user))
        })
}

impl Judge {
    pub(super) fn signal(&self, caller: &Caller, recipient: Recipient, signal: i32) -> Verdict {
        if !(1..=os::LAST_SIGNAL).contains(&signal) {
            return Verdict::Allowed;
        }
        let Some(sender) = os::credentials(caller.tid) else { return Verdict::Unguarded(caller.unreadable()) };
        let mut reached = self.recipients(caller, recipient, signal).into_iter();
        let Some(outsider) =
            reached.find(|&pid| !self.members.has(pid) && os::process(pid).is_some() && may_signal(&sender, pid))
        else {
            return Verdict::Allowed;
        };
        let rule =
            Rule::built_in(Effect::Live, "a process outside the run", Role::Plain, "is not the tests' to signal");
        let fix = "signal only processes that the test started; for a group, start them in one of their own".to_owned();
        let name = os::argv(outsider).into_iter().next().unwrap_or_default();
        // A process may have made its whole command line its title, secrets and all.
        let name = name.split_whitespace().next().unwrap_or_default();
        let because = format!("process {outsider} ({name}) is outside the run");
        Finding { because, ..rule.finding(Kind::Signal, Target::Process(outsider), fix) }.into()
    }

    fn recipients(&self, caller: &Caller, recipient: Recipient, signal: i32) -> Vec<Pid> {
        let group_of = |pid| os::process(pid).map(|process| process.group);
        let group = match recipient {
            Recipient::Pid(0) => group_of(caller.tid),
            // Only the run can have made a PID namespace below ours, so all in it is the run's.
            Recipient::Pid(_) if !os::shares_pids(caller.tid) => None,
            Recipient::Pid(-1) => {
                return self.but_for_testfence(os::all_processes().into_iter().filter(|&pid| pid > 1), signal);
            }
            Recipient::Pid(pid @ 1..) => return vec![pid],
            Recipient::Pid(group) => group.checked_neg(),
            Recipient::Descriptor(pidfd, false) => return Vec::from_iter(os::process_behind(caller.tid, pidfd)),
            Recipient::Descriptor(pidfd, true) => os::process_behind(caller.tid, pidfd),
        };
        let everyone = group.map(|_| os::all_processes()).unwrap_or_default();
        self.but_for_testfence(everyone.into_iter().filter(|&pid| group_of(pid) == group), signal)
    }

    /// testfence shares its command's group, where an unguarded command would be alone. It survives
    /// what it can block, and is named last where it can't.
    fn but_for_testfence(&self, pids: impl Iterator<Item = Pid>, signal: i32) -> Vec<Pid> {
        let front =
            os::process(os::own_pid()).map(|own| own.parent).filter(|_| matches!(self.members, Members::Descendants));
        let (own, mut others): (Vec<_>, Vec<_>) = pids.partition(|&pid| pid == os::own_pid() || Some(pid) == front);
        if matches!(signal, libc::SIGKILL | libc::SIGSTOP) || front.is_none() {
            others.extend(own);
        }
        others
    }
}
