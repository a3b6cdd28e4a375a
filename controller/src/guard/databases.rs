//! What a database gate asks of the guard: who is connecting, and whether a client's command may pass.

use std::io;

use super::Guard;
use crate::blame::Owner;
use crate::model::{Answer, Caller, DatabaseUse, Finding, GatedServer};
use crate::os::Pid;

/// The test that was behind a connect. It has to be found while the caller still waits in that call, because a
/// goroutine or an event loop has moved on by the time that the client names its database.
pub struct ConnectionOwner {
    pub(super) chain: Vec<Pid>,
    pub(super) owner: Owner,
}

impl Guard {
    pub fn owner_of_connection(&self, caller: &Caller) -> ConnectionOwner {
        let chain = self.members().chain(caller.pid()).unwrap_or_default();
        ConnectionOwner { owner: self.blame.owner_of_connection(caller, &chain), chain }
    }

    /// What a client's command would leak, if anything.
    pub fn database_leak(&self, server: &GatedServer, using: &DatabaseUse) -> Option<Finding> {
        let own_judge = Some(&server.exceptions).filter(|positions| !positions.is_empty());
        // That judge was made when the client connected. The usual one knows none of its rules, so it can't stand in.
        let own_judge = own_judge.map(|positions| self.judge_with(positions).expect("the connect was judged by it"));
        own_judge.as_deref().unwrap_or(&self.judge).database_leak(server, using)
    }

    /// Enters in the report that the run has used an allowed database.
    pub fn note_database(&self, server: &GatedServer, name: &str) {
        self.ledger().note_database(&server.endpoint, name);
    }

    /// As [`Self::report_leak`], for a command that `sender` has sent to a gate. If the command is the connection's
    /// first, `owner` is the test that connected.
    pub fn report_command(
        &self,
        sender: &Caller,
        owner: Option<&ConnectionOwner>,
        command: &str,
        finding: &Finding,
    ) -> io::Result<Answer> {
        // A process outside the run has no business at a gate, and its commands are no test's leaks.
        if sender.pid() > 0 && !sender.has_died() && !self.members().has(sender.pid())? {
            return Ok(Answer::Fail(libc::EACCES));
        }
        Ok(self.report_leak_of(sender, owner, command, finding))
    }
}
