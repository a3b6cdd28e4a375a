//! Decides which test a leak belongs to. When in doubt it names no test, because a wrong name is worse than none.

mod charges;
mod crates;
mod ctest;
mod goroutines;
mod harnesses;
mod libtest;
mod origins;
mod owner;
mod spans;
mod starters;
mod unadapted;
mod workers;

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use testfence_policy::message::{Message, Verb};

pub use self::charges::Charges;
use self::goroutines::GoPrograms;
use self::origins::Origins;
pub use self::owner::Owner;
use self::spans::{Born, Spans, Speaker};
use self::starters::Starters;
use self::unadapted::Unadapted;
use crate::config::project::Project;
use crate::model::{Caller, Ending, Leak, TestRun};
use crate::os::{self, Journal, Moment, Pid, threads};
use crate::text;

/// Tracks which tests are running, and which leaks each of them must fail with.
#[derive(Default)]
pub struct Blame {
    /// Lock this through [`Self::spans`], which first applies the messages waiting in the journals.
    spans: Mutex<Spans>,
    journals: Mutex<Vec<ThreadJournal>>,
    origins: Mutex<Origins>,
    starters: Mutex<Starters>,
    unadapted: Unadapted,
    go_programs: GoPrograms,
}

/// A journal, with the thread that writes its adapter's messages to it.
struct ThreadJournal {
    journal: Journal,
    pid: Pid,
    tid: Pid,
}

/// What the controller must do about an adapter's message.
pub enum Received {
    Nothing,
    /// The runner must fail its test with these.
    Leaks(Charges),
    /// The runner keeps its temp directories here.
    Temp(PathBuf),
    TestBegan,
}

impl Blame {
    /// Locks the spans, after applying every message that is waiting in a journal.
    fn spans(&self) -> MutexGuard<'_, Spans> {
        // The report needs the list of tests even after a panic.
        let mut spans = self.spans.lock().unwrap_or_else(PoisonError::into_inner);
        let journals = self.journals.lock().unwrap_or_else(PoisonError::into_inner);
        for &ThreadJournal { ref journal, pid, tid } in journals.iter() {
            journal.drain(|at, text| {
                log::debug!("adapter: process {pid} thread {tid}, by its journal: {}", text::of_bytes(text));
                if let Some(message) = Message::parse(text) {
                    self.apply(&mut spans, Speaker { pid, tid, at }, message);
                }
            });
        }
        spans
    }

    /// Creates a journal for the caller's thread and returns its file. Also drops the journals of exited processes.
    pub fn open_journal(&self, caller: &Caller) -> Option<File> {
        let (journal, file) = Journal::new(caller.pid())?;
        self.origins().meet(caller.pid());
        let writers: Vec<_> = self.journals.lock().unwrap().iter().map(|entry| entry.pid).collect();
        let exited: Vec<_> = writers.into_iter().filter(|&pid| matches!(os::process(pid), Ok(None))).collect();
        // Read the exited processes' last messages before their journals are dropped.
        let _drained = self.spans();
        let mut journals = self.journals.lock().unwrap();
        journals.retain(|entry| !exited.contains(&entry.pid));
        journals.push(ThreadJournal { journal, pid: caller.pid(), tid: caller.tid });
        Some(file)
    }

    pub fn receive(&self, caller: &Caller, text: &[u8]) -> Received {
        if let Some(received) = self.receive_from_go(caller, text) {
            return received;
        }
        let verb = Message::parse(text).map(|message| message.verb);
        if matches!(verb, Some(Verb::Begin | Verb::Setup | Verb::Load | Verb::Suite)) {
            self.meet(caller.pid());
        }
        self.receive_message(caller, text)
    }

    /// Notes a process that runs tests. One that had its id before may have left messages, which are read first.
    fn meet(&self, pid: Pid) {
        let _drained = self.spans();
        self.origins().meet(pid);
    }

    /// Receives a message of the protocol that all adapters share.
    fn receive_message(&self, caller: &Caller, text: &[u8]) -> Received {
        let Some(message) = Message::parse(text) else {
            log::debug!("adapter: process {} sent an unknown message: {}", caller.pid(), text::of_bytes(text));
            return Received::Nothing;
        };
        self.go_programs.follow(caller.pid(), message);
        let has_process = matches!(message.verb, Verb::Bind | Verb::Child);
        let translated = if has_process { our_id_for(caller, message.process()) } else { None };
        let message = Message { name: translated.as_ref().map_or(message.name, String::as_bytes), ..message };
        let speaker = Speaker { pid: caller.pid(), tid: caller.tid, at: Moment::now() };
        let mut spans = self.spans();
        log::debug!("adapter: process {} thread {}: {}", speaker.pid, speaker.tid, text::of_bytes(text));
        match (self.apply(&mut spans, speaker, message), message.verb) {
            (Some(charges), _) => Received::Leaks(charges),
            (None, Verb::Begin) => Received::TestBegan,
            (None, Verb::Temp) if !spans.is_in_test(speaker.pid) => Received::Temp(text::path(message.name).to_owned()),
            (None, _) => Received::Nothing,
        }
    }

    fn origins(&self) -> MutexGuard<'_, Origins> {
        self.origins.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn starters(&self) -> MutexGuard<'_, Starters> {
        self.starters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn apply(&self, spans: &mut Spans, speaker: Speaker, message: Message) -> Option<Charges> {
        let mut origins = self.origins();
        match (message.verb, message.process()) {
            (Verb::Suite, _) => origins.declare(speaker.pid, text::path(message.name)),
            (Verb::Child, Some(child)) => self.starters().claim(speaker, child),
            _ => {}
        }
        spans.receive(speaker, message, origins.of(speaker.pid))
    }

    /// Records a leak against its owner, so that the owner fails when it ends.
    pub fn charge(&self, owner: &Owner, leak: Arc<Leak>) {
        for process in &owner.failing {
            self.unadapted.charge(process, &leak);
        }
        let mut spans = self.spans();
        for &span in &owner.spans {
            spans.charge(span, &leak);
        }
    }

    /// Returns how an exiting process must end instead, if it has leaked under a runner with no adapter. Also writes
    /// its leaks where that runner will show them.
    pub fn at_exit(&self, caller: &Caller, project: &Project) -> Option<Ending> {
        if let Some(message) = self.unadapted.message(caller.pid(), project) {
            threads::add_to_captured(caller.pid(), &message);
        }
        self.unadapted.ending(caller.pid())
    }

    /// Every test and wider scope that an adapter began and did not skip, finished or not.
    pub fn tests(&self) -> Vec<TestRun> {
        self.spans().tests()
    }
}

/// Translates a process id that a caller in another PID namespace has given. `None` if there is nothing to translate.
fn our_id_for(caller: &Caller, inner: Option<Pid>) -> Option<String> {
    let inner = inner?;
    if os::shares_pids(caller.pid()).unwrap_or(true) {
        return None;
    }
    // Only the caller's children, itself and its ancestors are searched. No process has the id 0.
    let is_child = |&pid: &Pid| matches!(os::process(pid), Ok(Some(process)) if process.parent == caller.pid());
    let children = std::iter::once_with(|| os::all_processes().unwrap_or_default()).flatten().filter(is_child);
    let lineage = std::iter::successors(Some(caller.pid()), |&pid| Some(os::process(pid).ok()??.parent));
    let mut inside = lineage.take_while(|&pid| !os::shares_pids(pid).unwrap_or(true)).chain(children);
    Some(inside.find(|&pid| os::thread_called(pid, inner).ok() == Some(Some(pid))).unwrap_or(0).to_string())
}

/// A variable's value as the shim has just reported it, or else as it was at the process's exec.
fn variable(reported: &[u8], at_exec: &[Vec<u8>], name: &str) -> Option<String> {
    let inherited = at_exec.iter().find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    [Some(reported), inherited].into_iter().flatten().find(|value| !value.is_empty()).map(text::of_bytes)
}

/// Compares births as well as ids, because the kernel reuses ids.
fn is_same((id, birth): Born, (other_id, other_birth): Born) -> bool {
    id == other_id && !birth.is_after(other_birth) && !other_birth.is_after(birth)
}

/// Returns the item if there is exactly one.
fn exactly_one<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    match (items.next(), items.next()) {
        (Some(item), None) => Some(item),
        _ => None,
    }
}
