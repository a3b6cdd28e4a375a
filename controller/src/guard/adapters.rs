//! The guard's dealings with adapters: getting one into a runner, and answering its messages.

use std::fs::File;
use std::io;
use std::process::Command;

use testfence_policy::patch::EXEC_MESSAGE;

use super::Guard;
use crate::blame::Received;
use crate::model::{Answer, Caller};
use crate::os::{self, Pid};
use crate::report::debug_log;
use crate::runners::{self, Changes, Launch, Starter};
use crate::state::ShimFile;
use crate::text;

/// How the open of a reserved path fails when there is nothing to tell, as it would with no guard.
const NO_REPLY: Answer = Answer::Fail(libc::ENOTDIR);
/// With this and its runner's name, an adapter says that it is in place, before any test has begun.
const READY_MESSAGE: &[u8] = b"ready/";
/// With this and the error's text, an adapter says that it has failed, and now leaves its runner alone.
const ERROR_MESSAGE: &[u8] = b"error/";
/// With this, Go's adapter asks for the table's file, so that it can give its plain calls a pass.
const TABLE_MESSAGE: &[u8] = b"table/";

impl Guard {
    /// What must change in the run's first command. The shim asks about each later one.
    pub fn changes_for_first(&self, command: &Command) -> Changes {
        let environment = &self.settings().project.environment;
        self.changes_for(&Launch::of_command(command, environment, self.files.directory(), &self.installed), None)
    }

    fn changes_for(&self, launch: &Launch, caller: Option<&Caller>) -> Changes {
        let chain = || caller.and_then(|caller| self.members().chain(caller.pid()).ok()).unwrap_or_default();
        let may_be_a_test = |chain: &[Pid]| caller.is_some_and(|caller| self.blame.owner(caller, chain).may_be_a_test);
        let starter = Starter::new(self.shim.as_ref().map(ShimFile::path), &chain, &may_be_a_test);
        let runner = runners::recognise(launch);
        let changes = runners::changes_for(launch, runner, &starter);
        match runner {
            Some(runner) if changes.compiles_adapter_in => self.runners.note_ready(runner.name.as_bytes()),
            Some(runner) => self.runners.note_start(runner, launch, || starter.chain().to_vec()),
            None => {}
        }
        changes
    }

    /// Answers the open of a reserved path.
    pub(super) fn receive(&self, caller: &Caller, message: &[u8]) -> io::Result<Answer> {
        // The shim sends this to find out whether the kernel lane can read its process. It is no adapter's.
        if message.is_empty() {
            return Ok(NO_REPLY);
        }
        if message == TABLE_MESSAGE {
            // That adapter knows nothing of rules about reads. And under `--lanes kernel`, no process checks itself.
            let may_check_itself = self.shim.is_some() && !self.judge.policy.read().has_live();
            let table = if may_check_itself { self.files.open_table() } else { None };
            return Ok(table.map_or(NO_REPLY, Answer::File));
        }
        debug_log::learn_secrets_of(caller.pid());
        if let Some(command) = message.strip_prefix(EXEC_MESSAGE) {
            let launch = Launch::of_message(command, caller.pid(), self.files.directory(), &self.installed);
            if launch.words.is_empty() {
                return Ok(NO_REPLY);
            }
            let changes = self.changes_for(&launch, Some(caller));
            return if changes.is_empty() { Ok(NO_REPLY) } else { reply_with(&changes.encode()) };
        }
        if let Some(runner) = message.strip_prefix(READY_MESSAGE) {
            log::debug!("adapter: process {} has loaded the adapter for {}", caller.pid(), text::of_bytes(runner));
            self.runners.note_ready(runner);
            return Ok(NO_REPLY);
        }
        if let Some(error) = message.strip_prefix(ERROR_MESSAGE) {
            log::debug!("adapter: process {} stepped aside after an error: {}", caller.pid(), text::of_bytes(error));
            self.runners.note_error();
            return Ok(NO_REPLY);
        }
        self.runners.note_message(caller.pid(), || self.members().chain(caller.pid()).unwrap_or_default());
        match self.blame.receive(caller, message) {
            Received::TestBegan if !self.settings().env.is_empty() => self.watch.begin_test(caller.pid()),
            Received::TestBegan | Received::Nothing => {}
            Received::Temp(directory) => self.judge.checkout.add_temp(&directory)?,
            Received::Leaks(charges) => return reply_with(charges.describe(&self.settings().project).as_bytes()),
        }
        Ok(NO_REPLY)
    }

    /// The kernel lane calls this for each exec that it traps, which includes every one by a Go program's child.
    #[cfg(target_os = "linux")]
    pub fn note_exec(&self, caller: &Caller) {
        self.blame.note_exec(caller);
    }

    /// The file of a new journal for the caller's thread. Without one, its messages are sent as usual.
    pub fn open_journal(&self, caller: &Caller) -> Option<File> {
        self.blame.open_journal(caller)
    }
}

fn reply_with(content: &[u8]) -> io::Result<Answer> {
    os::unnamed_file(|out| out.write_all(content)).map(Answer::File)
}
