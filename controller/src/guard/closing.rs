//! The end of a run: checking that the guard stayed in place, and making the report.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use testfence_policy::table::status;

use super::Guard;
use crate::config::CommandEnvironment;
use crate::model::{Outcome, Report, TestRun, Unguarded};
use crate::os::{self, Endpoint, Listener};
use crate::rules::builtin::BUILT_IN;
use crate::rules::mistaken_entries;
use crate::shadow::Shadow;
use crate::text;

impl Guard {
    pub fn tests(&self) -> Vec<TestRun> {
        self.blame.tests()
    }

    pub fn env_warnings(&self, variables: &CommandEnvironment) -> Vec<String> {
        self.watch.warnings(&self.settings().env, |name| variables.get(name).map(text::of))
    }

    /// Releases every process from the run, for `testfence stop` and at the end of an attached run.
    pub fn stop(&self) {
        // If this fails, the processes that are running now stay guarded, with no controller to ask.
        let _ = self.files.set_status(status::STOPPED);
    }

    pub fn has_unjudged(&self) -> bool {
        self.ledger().has_unjudged()
    }

    /// Records that the run can't vouch for some of what happened in it.
    pub fn note_unchecked(&self, cause: String) {
        log::debug!("run: {cause}");
        self.ledger().note_unchecked(cause);
    }

    /// From now on leaks are still refused, but there is no report to put them in.
    pub fn close(&self, mut outcome: Outcome) -> Report {
        let loss = self.lost_shim().unwrap_or_else(|cause| Some(format!("its files could not be checked: {cause}")));
        match loss {
            Some(why) if self.has_kernel_lane() => self.note_unguarded(Unguarded::new("the run", why)),
            Some(why) => self.note_unchecked(format!("the run lost its only lane: {why}")),
            None => {}
        }
        outcome.warnings.extend(self.judge.checkout.warning());
        outcome.warnings.extend(mistaken_entries(self.settings()));
        outcome.warnings.extend(self.judge.policy.endpoints().warnings());
        outcome.warnings.extend(self.judge.remote_warnings());
        outcome.warnings.extend(self.unused_exceptions(&outcome.tests));
        self.is_over.store(true, Relaxed);
        self.judge.read_locks.release();
        let ledger = std::mem::take(&mut *self.ledger());
        let changes = self.shadow.as_ref().map(|shadow| ledger.changes(shadow.comparisons(), &self.judge.policy));
        let mut report = ledger.into_report(self.settings().mode, outcome);
        (report.shadow, report.changes) = (self.shadow.as_ref().map(Shadow::method), changes.unwrap_or_default());
        report.warnings.extend(self.wildcard_warning(&report));
        report.warnings.extend(self.runners.error_warning());
        // A runner that fails before its first test, as on a compile error, has no test to tell of.
        if report.command_status == 0 || report.leaks.iter().any(|leak| leak.test.is_none()) {
            report.warnings.extend(self.runners.warnings());
        }
        log::debug!(
            "run: the command ended with status {}, after {} and {} of unjudged calls",
            report.command_status,
            text::counted(report.leaks.len(), "leak"),
            text::counted(report.unjudged.len(), "cause")
        );
        report
    }

    /// A live wildcard can't hold for a program whose look-ups no lane sees.
    fn wildcard_warning(&self, report: &Report) -> Option<String> {
        let mut rules = self.judge.policy.endpoints().by_name();
        let (_, rule) = rules.find(|(address, rule)| address.is_wildcard() && rule.is_live())?;
        let nameless = report.reached.iter().find(|reached| reached.host.is_none())?;
        Some(format!(
            "{} was reached with no look-up that testfence could see, as from a Go program, so the rule {} was not applied",
            nameless.target, rule.text
        ))
    }

    /// A sentence for each port on which the run has left a server, since the next run will find that port live.
    pub fn servers_left(&self) -> Vec<String> {
        let describe = |listener: Listener| {
            let Endpoint::Tcp(address) = listener.endpoint else { return None };
            let owner = os::owner_of_socket(listener.id).ok()??;
            let argv = os::argv(owner).ok()?;
            let program = argv.first()?.split(' ').next()?.rsplit('/').next()?;
            let port = address.port();
            (self.members().has(owner).ok()? && BUILT_IN.daemon(&argv).is_none()).then(|| {
                format!("the run left {program} (process {owner}) listening on port {port}, which the next run will find live")
            })
        };
        let listeners = os::listeners().unwrap_or_default().into_iter();
        let new = listeners.filter(|listener| !self.judge.policy.listeners().contains(listener));
        BTreeSet::from_iter(new.filter_map(describe)).into_iter().collect()
    }

    /// Why some of the run's processes may have had no shim lane, if that is so.
    fn lost_shim(&self) -> io::Result<Option<String>> {
        let Some(shim) = &self.shim else { return Ok(None) };
        let what = if !self.files.are_intact()? {
            "its files were removed".to_owned()
        } else if !shim.has_stayed_whole()? {
            format!("{} was removed or changed", text::of(shim.path()))
        } else {
            return Ok(None);
        };
        Ok(Some(format!("{what} while it ran, so later processes had no shim lane")))
    }
}
