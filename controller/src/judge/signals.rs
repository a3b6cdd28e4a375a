//! Verdicts on signals.

use std::io;

use testfence_policy::call::Recipient;

use super::members::Members;
use super::{Judge, Judgement, Verdict};
use crate::model::{Caller, Finding, Fix, Kind, Target};
use crate::os::{self, Credentials, Pid};
use crate::rules::{Effect, Role, Rule};

/// Whether the recipient exists, and the kernel would let the sender signal it.
fn may_signal(sender: &Credentials, recipient: Pid) -> io::Result<bool> {
    Ok(os::credentials(recipient)?.is_some_and(|other| {
        let is_same_user = |user| [other.real_user, other.saved_user].contains(&user);
        sender.is_privileged || is_same_user(sender.real_user) || is_same_user(sender.user)
    }))
}

fn group_of(pid: Pid) -> io::Result<Option<Pid>> {
    Ok(os::process(pid)?.map(|process| process.group))
}

fn signalled(outsider: Pid) -> Verdict {
    let rule = Rule::built_in(Effect::Live, "a process outside the run", Role::Plain, "is not the tests' to signal");
    let fix = Fix::advice("signal only processes that the test started; for a group, start them in one of their own");
    let title = os::argv(outsider).unwrap_or_default().into_iter().next().unwrap_or_default();
    // A process may have made its whole command line its title, secrets and all.
    let name = title.split_whitespace().next().unwrap_or_default();
    let because = format!("process {outsider} ({name}) is outside the run");
    Finding { because, ..rule.finding(Kind::Signal, Target::Process(outsider), fix) }.into()
}

impl Judge {
    pub(super) fn signal(&self, caller: &Caller, recipient: Recipient, signal: i32) -> Judgement {
        if !(1..=os::LAST_SIGNAL).contains(&signal) {
            return Ok(Verdict::Allowed);
        }
        let sender = os::credentials(caller.tid)?.ok_or_else(|| io::Error::other("the calling process is hidden"))?;
        for pid in self.recipients(caller, recipient, signal)? {
            if !self.members.has(pid)? && may_signal(&sender, pid)? {
                return Ok(signalled(pid));
            }
        }
        Ok(Verdict::Allowed)
    }

    fn recipients(&self, caller: &Caller, recipient: Recipient, signal: i32) -> io::Result<Vec<Pid>> {
        let group = match recipient {
            Recipient::Pid(0) => group_of(caller.tid)?,
            // Only the run can have made a PID namespace below ours, so every process in it is the run's.
            Recipient::Pid(_) if !os::shares_pids(caller.tid)? => None,
            Recipient::Pid(-1) => {
                let all_but_init = os::all_processes()?.into_iter().filter(|&pid| pid > 1).collect();
                return self.without_testfence(all_but_init, signal);
            }
            Recipient::Pid(pid @ 1..) => return Ok(vec![pid]),
            Recipient::Pid(group) => group.checked_neg(),
            Recipient::Descriptor(pidfd, false) => return Ok(Vec::from_iter(os::process_behind(caller.tid, pidfd)?)),
            Recipient::Descriptor(pidfd, true) => os::process_behind(caller.tid, pidfd)?,
        };
        let mut in_group = Vec::new();
        if group.is_some() {
            for pid in os::all_processes()? {
                if group_of(pid)? == group {
                    in_group.push(pid);
                }
            }
        }
        self.without_testfence(in_group, signal)
    }

    /// testfence shares its command's group, where an unguarded command would be alone. Its own two
    /// processes are left out if they can block the signal. Otherwise they come last, so that a real
    /// outsider is named first.
    fn without_testfence(&self, pids: Vec<Pid>, signal: i32) -> io::Result<Vec<Pid>> {
        let front = match *self.members {
            Members::Descendants => os::process(os::own_pid())?.map(|own| own.parent),
            Members::Carriers { .. } => None,
        };
        let is_own = |&pid: &Pid| pid == os::own_pid() || Some(pid) == front;
        let (own, mut others): (Vec<_>, Vec<_>) = pids.into_iter().partition(is_own);
        if matches!(signal, libc::SIGKILL | libc::SIGSTOP) || front.is_none() {
            others.extend(own);
        }
        Ok(others)
    }
}
