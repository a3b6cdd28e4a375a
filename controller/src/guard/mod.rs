//! Decides what becomes of each call. It asks the judge for a verdict, and for a leak it finds the
//! test, applies the mode and writes to the ledger. Start reading here.

mod adapters;
mod closing;
mod databases;
mod diversion;
mod exceptions;
mod leaks;
mod logging;
mod notices;
mod unjudged;

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use testfence_policy::call::Call;
use testfence_policy::table::status;

pub use self::databases::ConnectionOwner;
use self::exceptions::Exceptions;
pub use self::unjudged::catch_panic;
use crate::blame::Blame;
use crate::config::Settings;
use crate::env_contract::{Act, Watch};
use crate::judge::members::Members;
use crate::judge::{Judge, Verdict};
use crate::model::{Answer, Caller, Ending, Unguarded};
use crate::os;
use crate::report::Ledger;
use crate::rules::builtin::BUILT_IN;
use crate::runners::StartedRunners;
use crate::shadow::Shadow;
use crate::state::ShimFile;
use crate::state::files::RunFiles;
use crate::state::install::Installed;

pub struct Guard {
    judge: Judge,
    files: RunFiles,
    installed: Installed,
    /// `None` if the run has no shim lane.
    shim: Option<ShimFile>,
    /// `None` in any other mode than shadow.
    shadow: Option<Shadow>,
    exceptions: Exceptions,
    blame: Blame,
    runners: StartedRunners,
    watch: Watch,
    ledger: Mutex<Ledger>,
    /// Whether the run has been reported, so that only its daemons are left.
    is_over: AtomicBool,
}

impl Guard {
    pub fn new(judge: Judge, files: RunFiles, installed: Installed, shim: Option<ShimFile>, ledger: Ledger) -> Self {
        Self {
            judge,
            files,
            installed,
            shim,
            shadow: None,
            exceptions: Exceptions::default(),
            blame: Blame::default(),
            runners: StartedRunners::default(),
            watch: Watch::default(),
            ledger: ledger.into(),
            is_over: AtomicBool::new(false),
        }
    }

    pub fn with_shadow(mut self, shadow: Option<Shadow>) -> Self {
        self.judge.copies = shadow.as_ref().map(|shadow| shadow.copies.clone()).unwrap_or_default();
        Self { shadow, ..self }
    }

    pub fn settings(&self) -> &Settings {
        self.judge.policy.settings()
    }

    pub fn members(&self) -> &Members {
        &self.judge.members
    }

    pub fn files(&self) -> &RunFiles {
        &self.files
    }

    pub fn has_kernel_lane(&self) -> bool {
        self.judge.coverage.kernel_lane
    }

    #[cfg(target_os = "linux")]
    pub fn is_remounted(&self) -> bool {
        self.judge.is_remounted()
    }

    #[cfg(target_os = "linux")]
    pub fn needs_invocation(&self, caller: &Caller, program: testfence_policy::call::At) -> bool {
        self.judge.needs_invocation(caller, program)
    }

    /// The report is needed most after a panic, so a poisoned lock is used all the same.
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn decide(&self, caller: &Caller, call: &Call) -> Answer {
        self.answer_or_refuse(caller, || self.try_to_decide(caller, call))
    }

    fn try_to_decide(&self, caller: &Caller, call: &Call) -> io::Result<Answer> {
        if let Some(message) = call.message() {
            return self.receive(caller, message);
        }
        match *call {
            Call::SetVariable(entry) => return self.observe_variable(caller, call, Act::Sets, entry),
            Call::PassVariable(entry) => return self.observe_variable(caller, call, Act::Passes, entry),
            Call::Remount => {
                self.judge.prepare_for_remount()?;
                self.files.set_status(status::REMOUNTED)?;
            }
            _ => {}
        }
        let verdict = self.verdict(caller, call);
        logging::verdict(caller, call, &verdict);
        if matches!(verdict, Verdict::Allowed | Verdict::Unguarded(_) | Verdict::Gated(_)) {
            self.notice(caller, call);
        }
        match verdict {
            Verdict::Allowed => self.go_ahead(caller, call),
            Verdict::Unguarded(unguarded) => {
                self.note_unguarded(unguarded);
                Ok(Answer::Proceed)
            }
            // If the exemption can't be checked, the caller does without it.
            _ if self.is_exempt(caller).unwrap_or(false) => Ok(Answer::Proceed),
            Verdict::KernelWouldRefuse(_) | Verdict::DoneWithout if !self.settings().mode.blocks() => {
                Ok(Answer::Proceed)
            }
            Verdict::DoneWithout => Ok(Answer::Fail(libc::EACCES)),
            Verdict::KernelWouldRefuse(errno) | Verdict::Denied(errno) => Ok(Answer::Fail(errno.raw_os_error())),
            Verdict::Gated(server) => Ok(Answer::Gate(server)),
            Verdict::Leak(finding) => self.divert_or_report(caller, call, *finding),
            Verdict::Unknown(cause) => Err(cause),
        }
    }

    fn verdict(&self, caller: &Caller, call: &Call) -> Verdict {
        self.with_exceptions(caller, call, self.verdict_for_any_test(caller, call)).unwrap_or_else(Verdict::Unknown)
    }

    /// A tool's housekeeping is a leak only where a test has started the tool. Otherwise the call is judged again,
    /// since it may have another end that is live.
    fn verdict_for_any_test(&self, caller: &Caller, call: &Call) -> Verdict {
        let verdict = self.judge.judge(caller, call);
        if !matches!(&verdict, Verdict::Leak(finding) if finding.may_be_housekeeping) {
            return verdict;
        }
        match self.members().chain(caller.pid()) {
            Ok(chain) if self.blame.owner(caller, &chain).may_be_a_test => verdict,
            Ok(_) => self.judge.judge(&caller.outside_tests(), call),
            Err(cause) => Verdict::Unknown(cause),
        }
    }

    fn observe_variable(&self, caller: &Caller, call: &Call, act: Act, entry: &[u8]) -> io::Result<Answer> {
        let finding = self.watch.observe(self.settings(), self.members(), caller.pid(), act, entry)?;
        Ok(finding.map_or(Answer::Proceed, |finding| self.report_leak(caller, call.name(), &finding)))
    }

    /// `testfence stop` is never refused, and a build daemon serves other work once the run is over.
    fn is_exempt(&self, caller: &Caller) -> io::Result<bool> {
        if self.members().are_of_start() {
            let is_testfence = |program| Ok(Some(program) == os::executable(os::own_pid())?);
            let says_stop = os::argv(caller.pid())?.get(1).is_some_and(|word| word == "stop");
            return if says_stop { os::executable(caller.pid())?.map_or(Ok(false), is_testfence) } else { Ok(false) };
        }
        if self.is_over.load(Relaxed) {
            for pid in self.members().chain(caller.pid())? {
                if BUILT_IN.daemon(&os::argv(pid)?).is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// How a process is to end, if not as it meant to.
    pub fn at_exit(&self, caller: &Caller) -> Option<Ending> {
        self.blame.at_exit(caller, &self.settings().project)
    }

    pub fn note_unguarded(&self, unguarded: Unguarded) {
        self.ledger().note(unguarded);
    }
}
