//! Shadow mode: a leaking write goes ahead if all that is live in it would stay on the private copy.

use std::io;
use std::path::PathBuf;

use testfence_policy::call::Call;

use super::Guard;
use super::leaks::Fate;
use crate::judge::Verdict;
use crate::model::{Answer, Caller, Finding, Kind, Outcome, Target};
use crate::os::{self, namespaces};
use crate::rules::builtin::BUILT_IN;
use crate::shadow::complete_move;

impl Guard {
    /// The answer to a call that is allowed.
    pub(super) fn go_ahead(&self, caller: &Caller, call: &Call) -> io::Result<Answer> {
        let Some(shadow) = &self.shadow else { return Ok(Answer::Proceed) };
        shadow.release(&self.judge, caller, call)?;
        complete_move(&self.judge, caller, call)
    }

    pub(super) fn divert_or_report(&self, caller: &Caller, call: &Call, finding: Finding) -> io::Result<Answer> {
        let Some(shadow) = self.shadow.as_ref().filter(|_| finding.kind == Kind::Write && !finding.is_vital) else {
            return Ok(self.report_leak(caller, call.name(), &finding));
        };
        shadow.release(&self.judge, caller, call)?;
        shadow.prepare(&self.judge, &self.judge.ends(caller, call)?)?;
        let ends = self.judge.ends(caller, call)?;
        let mut refused = match self.verdict(&caller.writing_to_copy(), call) {
            Verdict::Allowed => {
                let test = self.record_leak(caller, None, call.name(), &finding, Fate::Diverted);
                shadow.note(&*self.judge_with_used()?, &ends, test.as_ref())?;
                return complete_move(&self.judge, caller, call);
            }
            Verdict::Unknown(cause) => return Err(cause),
            // This may be about the call's other end.
            Verdict::Leak(remaining) => *remaining,
            _ => finding,
        };
        let own_end = ends.iter().filter(|end| refused.target == Target::Path(end.path.clone()));
        if let Some(why) = own_end.chain(&ends).find_map(|end| end.why_not).filter(|_| refused.kind == Kind::Write) {
            let is_refused_below =
                |place: &PathBuf| matches!(&refused.target, Target::Path(path) if path.starts_with(place));
            let is_excepted = self.judge.policy.excepted_places().iter().any(is_refused_below);
            let why = if is_excepted { "a [[test]] keeps that place real" } else { why };
            refused.because += &format!("; it can't be diverted, since {why}");
        }
        Ok(self.report_leak(caller, call.name(), &refused))
    }

    /// Keeps what was allowed. From then on, the calling thread sees the real files, so that reports go to real ones too.
    pub fn leave_shadow(&self, outcome: &mut Outcome, leaves_others: bool) -> io::Result<()> {
        let Some(shadow) = &self.shadow else { return Ok(()) };
        if leaves_others {
            self.stop_build_daemons();
        }
        namespaces::leave()?;
        outcome.warnings.extend(shadow.keep_allowed(&*self.judge_with_used()?));
        if let Some(why) = shadow.why_no_overlay.as_ref().filter(|_| outcome.command_status != 0) {
            outcome.warnings.push(format!(
                "the tests saw a throwaway home, which lacks most of your files, as the overlay can't be had: {why}"
            ));
        }
        Ok(())
    }

    /// A shared daemon that the run has started would go on to serve other builds, and would write their output to the copy.
    fn stop_build_daemons(&self) {
        for pid in self.members().all().unwrap_or_default() {
            if os::argv(pid).is_ok_and(|argv| BUILT_IN.daemon(&argv).is_some()) {
                os::signals::send(pid, libc::SIGTERM);
            }
        }
    }

    /// Removes the run's files, once none of its processes is left.
    pub fn remove_files(&self) {
        if let Some(shadow) = &self.shadow {
            shadow.remove();
        }
        self.files.remove();
    }
}
