//! Which test a leak belongs to. A wrong name is worse than none.

mod charges;
mod ctest;
mod libtest;
mod spans;
mod unadapted;

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use testfence_policy::message::{Message, Verb};

pub use self::charges::Charges;
use self::spans::{Ancestor, SpanId, Spans, Speaker};
use self::unadapted::{Culprit, Unadapted};
use crate::config::project::Project;
use crate::model::{Caller, Ending, Leak, TestRun};
use crate::os::{self, Journal, Moment, Pid, threads};
use crate::text;

#[derive(Default)]
pub struct Blame {
    /// Use [`Self::spans`].
    spans: Mutex<Spans>,
    /// Each with its process and its thread.
    journals: Mutex<Vec<(Journal, Pid, Pid)>>,
    unadapted: Unadapted,
}

#[derive(Default)]
pub struct Owner {
    pub test: Option<Arc<str>>,
    /// The spans whose runners must hear of it.
    spans: Vec<SpanId>,
    /// The processes that must fail, where the runner has no adapter.
    culprits: Vec<Culprit>,
}

/// What comes of an adapter's message.
pub enum Heard {
    Nothing,
    /// The runner must fail its test with these.
    Leaks(Charges),
    /// The runner keeps its temp directories here.
    Temp(PathBuf),
    TestBegan,
}

impl Blame {
    /// Up to date with every journal.
    fn spans(&self) -> MutexGuard<'_, Spans> {
        let mut spans = self.spans.lock().unwrap();
        for &(ref journal, pid, tid) in self.journals.lock().unwrap().iter() {
            journal.drain(|at, text| {
                Message::parse(text).and_then(|message| spans.hear(Speaker { pid, tid, at }, message));
            });
        }
        spans
    }

    /// The file of a new journal for the caller's thread.
    pub fn open_journal(&self, caller: &Caller) -> Option<File> {
        let (journal, file) = Journal::new(caller.pid())?;
        let writers: Vec<_> = self.journals.lock().unwrap().iter().map(|&(_, pid, _)| pid).collect();
        let gone: Vec<_> = writers.into_iter().filter(|&pid| os::process(pid).is_none()).collect();
        let _drained = self.spans();
        let mut journals = self.journals.lock().unwrap();
        journals.retain(|(_, pid, _)| !gone.contains(pid));
        journals.push((journal, caller.pid(), caller.tid));
        Some(file)
    }

    pub fn hear(&self, caller: &Caller, text: &[u8]) -> Heard {
        let Some(message) = Message::parse(text) else { return Heard::Nothing };
        let (speaker, mut spans) = (Speaker { pid: caller.pid(), tid: caller.tid, at: Moment::now() }, self.spans());
        match (spans.hear(speaker, message), message.verb) {
            (Some(charges), _) => Heard::Leaks(charges),
            (None, Verb::Begin) => Heard::TestBegan,
            (None, Verb::Temp) if !spans.is_in_test(speaker.pid) => Heard::Temp(text::path(message.name).to_owned()),
            (None, _) => Heard::Nothing,
        }
    }

    /// `chain` is the caller's process and then its ancestors.
    pub fn owner(&self, caller: &Caller, chain: &[Pid]) -> Owner {
        let births: Vec<_> = chain.iter().filter_map(|&pid| Some((pid, os::process(pid)?.birth))).collect();
        let thread = os::process(caller.tid).map(|thread| (caller.tid, thread.birth));
        let environment = os::environment(caller.pid());
        let variable = |now: &[u8], name: &str| {
            let at_exec =
                || environment.iter().find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
            Some(now)
                .filter(|value| !value.is_empty())
                .or_else(at_exec)
                .filter(|value| !value.is_empty())
                .map(text::of_bytes)
        };
        let unadapted = thread.map(|thread| self.unadapted.find(thread, &births)).unwrap_or_default();
        let spans = self.spans();
        let ancestors = births.windows(2).filter(|pair| spans.has_spoken(pair[1].0)).map(|pair| Ancestor {
            process: pair[1],
            starter: threads::starter(pair[1].0, pair[0].0),
            child_birth: pair[0].1,
        });
        let mut found = spans.owning(births.first().copied().zip(thread), ancestors);
        // An orphan has lost its parents, and `python -I` its adapter, but pytest still tells them.
        // While a wider fixture is set up or torn down, it names a bystander.
        let by_pytest = variable(caller.context.pytest_test, "PYTEST_CURRENT_TEST");
        let by_pytest = by_pytest.as_deref().and_then(|value| value.strip_suffix(" (call)"));
        let by_pytest = by_pytest.filter(|_| !births.iter().any(|(pid, _)| spans.has_spoken(*pid)));
        found.extend(by_pytest.and_then(|name| spans.open_named(name)));
        let by_span = found.last().map(|&span| spans.name(span)).or(by_pytest.map(Into::into));
        // nextest's variable reaches a test's orphans too.
        let by_runner = || by_span.or(unadapted.test).or_else(|| variable(b"", "NEXTEST_TEST_NAME").map(Into::into));
        let test = variable(caller.context.test, "TESTFENCE_TEST").map(Into::into).or_else(by_runner);
        Owner { test, spans: found, culprits: unadapted.culprits }
    }

    pub fn charge(&self, owner: &Owner, leak: Arc<Leak>) {
        owner.culprits.iter().for_each(|culprit| self.unadapted.charge(culprit, &leak));
        let mut spans = self.spans();
        owner.spans.iter().for_each(|&span| spans.charge(span, &leak));
    }

    /// How a process that is about to exit must end instead. Its leaks go where its runner will show them.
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

fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
