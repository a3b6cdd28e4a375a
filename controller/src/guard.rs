//! Where a call's story comes together: the judge's verdict, the test to blame, the ledger and the mode.

use std::fs::File;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use testfence_policy::call::Call;
use testfence_policy::table::status;

use crate::blame::{Blame, Heard};
use crate::config::{CommandEnvironment, Settings};
use crate::env_contract::{Act, Watch};
use crate::judge::members::Members;
use crate::judge::{Judge, Verdict};
use crate::model::{Answer, Caller, Ending, Finding, Kind, Leak, Mode, Outcome, Process, Report, TestRun, Unguarded};
use crate::report::{Ledger, Standing};
use crate::rules::builtin::BUILT_IN;
use crate::runners::Launch;
use crate::state::files::RunFiles;
use crate::state::install::Installed;
use crate::{os, runners, text, trace};
use testfence_policy::patch::EXEC_MESSAGE;

pub struct Guard {
    judge: Judge,
    files: RunFiles,
    installed: Installed,
    blame: Blame,
    watch: Watch,
    ledger: Mutex<Ledger>,
    /// Whether the run has been reported, so that only its daemons are left.
    over: AtomicBool,
}

impl Guard {
    pub fn new(judge: Judge, files: RunFiles, installed: Installed, ledger: Ledger) -> Self {
        Self {
            judge,
            files,
            installed,
            blame: Blame::default(),
            watch: Watch::default(),
            ledger: ledger.into(),
            over: AtomicBool::new(false),
        }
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
        self.judge.remounted.load(Relaxed)
    }

    pub fn inject_adapter(&self, command: &mut Command) {
        let launch =
            Launch::of_command(command, &self.settings().project.environment, self.files.directory(), &self.installed);
        for (name, value) in runners::changes_for(&launch, runners::recognise(&launch)).unwrap_or_default() {
            os::set_variable(command, name, value.as_deref());
        }
    }

    pub fn open_journal(&self, caller: &Caller) -> Option<File> {
        self.blame.open_journal(caller)
    }

    pub fn tests(&self) -> Vec<TestRun> {
        self.blame.tests()
    }

    pub fn env_warnings(&self, variables: &CommandEnvironment) -> Vec<String> {
        self.watch.warnings(&self.settings().env, |name| variables.get(name).map(text::of))
    }

    pub fn stop(&self) {
        self.files.set_status(status::STOPPED);
    }

    pub fn decide(&self, caller: &Caller, call: &Call) -> Answer {
        if let Some(message) = call.message() {
            let Some(command) = message.strip_prefix(EXEC_MESSAGE) else { return self.hear(caller, message) };
            let launch = Launch::of_message(command, caller.pid(), self.files.directory(), &self.installed);
            let changes = runners::changes_for(&launch, runners::recognise(&launch));
            let file =
                changes.and_then(|changes| self.files.unnamed(|out| out.write_all(&runners::encode(&changes))).ok());
            return file.map_or(Answer::Fail(libc::ENOTDIR), Answer::File);
        }
        match *call {
            Call::Remount => {
                self.judge.remounted.store(true, Relaxed);
                self.files.set_status(status::REMOUNTED);
            }
            Call::SetVariable(entry) | Call::PassVariable(entry) => {
                let act = if matches!(call, Call::SetVariable(_)) { Act::Sets } else { Act::Passes };
                let Judge { policy, members, .. } = &self.judge;
                let finding = self.watch.observe(policy.settings(), members, caller.pid(), act, entry);
                return finding.map_or(Answer::Proceed, |finding| self.report_leak(caller, call.name(), finding));
            }
            _ => {}
        }
        match self.judge.judge(caller, call) {
            Verdict::Allowed => Answer::Proceed,
            Verdict::Unguarded(unguarded) => {
                self.note(unguarded);
                Answer::Proceed
            }
            _ if self.is_exempt(caller) => Answer::Proceed,
            Verdict::KernelWouldRefuse(_) if !self.settings().mode.blocks() => Answer::Proceed,
            Verdict::KernelWouldRefuse(errno) | Verdict::Denied(errno) => Answer::Fail(errno.raw_os_error()),
            Verdict::Leak(finding) => self.report_leak(caller, call.name(), *finding),
        }
    }

    /// `testfence stop` is never refused, and a build daemon serves other work once the run is over.
    fn is_exempt(&self, caller: &Caller) -> bool {
        let is_stop = || {
            let argv = os::argv(caller.pid());
            argv.get(1).is_some_and(|word| word == "stop")
                && os::executable(caller.pid()) == os::executable(os::own_pid())
        };
        let is_build_daemon = |&pid: &os::Pid| BUILT_IN.daemon(&os::argv(pid)).is_some();
        match self.judge.members {
            Members::Carriers { .. } => is_stop(),
            _ => self.over.load(Relaxed) && self.judge.members.chain(caller.pid()).iter().any(is_build_daemon),
        }
    }

    /// Records a leak, and says what the mode makes of its call.
    pub fn report_leak(&self, caller: &Caller, call: &str, finding: Finding) -> Answer {
        let (mode, kind) = (self.settings().mode, finding.kind);
        let blocked = finding.kind.can_be_refused() && (mode.blocks() || finding.is_vital);
        if !self.over.load(Relaxed) {
            self.record(caller, call, finding, blocked);
        }
        match (blocked, mode, kind) {
            (false, ..) => Answer::Proceed,
            (_, Mode::Kill, _) => {
                // The command itself is judged before it exists.
                if caller.pid() != os::own_pid() && caller.pid() > 0 {
                    os::signals::send(caller.pid(), libc::SIGKILL);
                }
                Answer::Kill
            }
            (_, _, Kind::Signal) => Answer::Fail(libc::EPERM),
            _ => Answer::Fail(libc::EACCES),
        }
    }

    /// Enters a leak in the ledger, and charges it to its test.
    fn record(&self, caller: &Caller, call: &str, finding: Finding, blocked: bool) {
        let chain = self.judge.members.chain(caller.pid());
        let owner = self.blame.owner(caller, &chain);
        let mut leak = Leak::new(&finding, call, owner.test.clone(), blocked);
        let is_first = !self.ledger.lock().unwrap().has(&leak);
        if is_first {
            leak.processes = chain.iter().rev().map(|&pid| Process::new(pid, os::argv(pid))).collect();
            leak.at = trace::source_line(caller, &self.settings().project).map(Into::into);
        }
        let (leak, standing) = self.ledger.lock().unwrap().record(leak, &finding);
        if standing == Standing::New && self.settings().mode != Mode::Audit {
            // First, so that the end of its test can no longer go into a journal, which gets no answer.
            self.files.mark_leaked();
            self.blame.charge(&owner, leak);
        }
    }

    fn hear(&self, caller: &Caller, message: &[u8]) -> Answer {
        match self.blame.hear(caller, message) {
            Heard::TestBegan if !self.settings().env.is_empty() => self.watch.begin_test(caller.pid()),
            Heard::TestBegan | Heard::Nothing => {}
            Heard::Temp(directory) => self.judge.checkout.add_temp(&directory),
            Heard::Leaks(charges) => {
                let failure = charges.describe(&self.settings().project);
                let written = self.files.unnamed(|out| out.write_all(failure.as_bytes()));
                // The run fails all the same.
                return written.map_or(Answer::Fail(libc::EIO), Answer::File);
            }
        }
        Answer::Fail(libc::ENOTDIR)
    }

    /// How a process is to end, if not as it meant to.
    pub fn at_exit(&self, caller: &Caller) -> Option<Ending> {
        self.blame.at_exit(caller, &self.settings().project)
    }

    fn note(&self, unguarded: Unguarded) {
        self.ledger.lock().unwrap().note(unguarded);
    }

    #[cfg(target_os = "linux")]
    pub fn note_unreadable(&self, caller: &Caller) {
        self.note(caller.unreadable());
    }

    /// From now on leaks are still refused, but there is no report to put them in.
    pub fn close(&self, mut outcome: Outcome) -> Report {
        outcome.warnings.extend(self.judge.checkout.warning());
        if !self.files.are_intact() {
            let why = "its files were removed while it ran, so later processes had no shim lane";
            self.note(Unguarded::new("the run", why));
        }
        self.over.store(true, Relaxed);
        let ledger = std::mem::take(&mut *self.ledger.lock().unwrap());
        ledger.into_report(self.settings().mode, outcome)
    }
}
