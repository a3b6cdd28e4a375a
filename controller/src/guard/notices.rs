//! What the report says of calls that were allowed: the machines that they reached, and what set 2 would have stopped.

use std::sync::atomic::Ordering::Relaxed;

use testfence_policy::call::Call;

use super::Guard;
use crate::model::{Caller, Leak};

impl Guard {
    /// Nothing here changes what becomes of the call, so a failure to look only leaves a gap in the report.
    pub(super) fn notice(&self, caller: &Caller, call: &Call) {
        if self.is_over.load(Relaxed) {
            return;
        }
        let chain = || self.members().chain(caller.pid()).unwrap_or_default();
        if let Ok(Some((address, host))) = self.judge.machine_reached(caller, call) {
            let owner = self.blame.owner_of_connection(caller, &chain());
            self.ledger().note_reached(address, host, owner.test);
        }
        if let Some(finding) = self.judge.warning(caller, call) {
            let chain = chain();
            let owner = self.blame.owner(caller, &chain);
            if self.is_excepted_from_warning(&owner, caller, call).unwrap_or(false) {
                return;
            }
            let mut leak = Leak::new(&finding, call.name(), owner.test.clone(), false);
            leak.suite = self.ledger().suite_of(owner.origin.as_ref());
            leak.scope = owner.is_scope;
            if owner.test.is_none() && !self.ledger().has_warning(&leak) {
                leak.unnamed = owner.why_unnamed(&self.processes(&chain)).map(Into::into);
            }
            self.ledger().record_warning(leak, &finding);
        }
    }
}
