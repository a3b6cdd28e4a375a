//! Which test a leak belongs to. A wrong name is worse than none.

mod charges;
mod ctest;
mod libtest;
mod probe;
mod spans;
mod unadapted;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use testfence_policy::call::TAKE;

pub use self::charges::Charges;
use self::spans::{Ancestor, Kind, SpanId, Spans, Speaker};
use self::unadapted::{Culprit, Unadapted};
use crate::config::project::Project;
use crate::guard::Answer;
use crate::judge::Caller;
use crate::os::{self, Pid};
use crate::report::{Leak, TestRun};
use crate::text;

#[derive(Default)]
pub struct Blame {
    spans: Mutex<Spans>,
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
}

impl Blame {
    /// `docs/runners.md` has the protocol.
    pub fn hear(&self, caller: &Caller, message: &[u8]) -> Heard {
        let (head, rest) = split(message, b'/');
        let (verb, keys) = split(head, b':');
        let (key, outer) = split(keys, b':');
        let speaker = Speaker { pid: caller.pid(), tid: caller.tid, key };
        let mut spans = self.spans.lock().unwrap();
        let mut charges = None;
        let name = || text::of_bytes(rest).into();
        match verb {
            b"begin" => spans.begin(speaker, outer, Kind::Test, name()),
            b"setup" => spans.begin(speaker, outer, Kind::Setup, name()),
            b"load" => spans.begin(speaker, outer, Kind::Load, name()),
            b"end" | b"skip" => charges = spans.end(speaker, verb == b"skip"),
            TAKE => charges = spans.take(speaker),
            b"bind" => spans.bind(speaker),
            b"pause" => spans.pause(speaker),
            b"temp" if !spans.is_in_test(speaker.pid) => return Heard::Temp(text::path(rest).to_owned()),
            _ => {}
        }
        charges.map_or(Heard::Nothing, Heard::Leaks)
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
        let spans = self.spans.lock().unwrap();
        let ancestors = births.windows(2).filter(|pair| spans.has_spoken(pair[1].0)).map(|pair| Ancestor {
            process: pair[1],
            starter: probe::starter(pair[1].0, pair[0].0),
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
        let mut spans = self.spans.lock().unwrap();
        owner.spans.iter().for_each(|&span| spans.charge(span, &leak));
    }

    /// Puts the leaks of a process that is about to exit where its runner will show them.
    pub fn tell_at_exit(&self, caller: &Caller, project: &Project) {
        if let Some(message) = self.unadapted.message(caller.pid(), project) {
            probe::add_to_captured(caller.pid(), &message);
        }
    }

    /// Whether a process that is about to exit must fail instead.
    pub fn at_exit(&self, caller: &Caller) -> Answer {
        self.unadapted.at_exit(caller.pid())
    }

    /// Every test and wider scope that an adapter began and did not skip, finished or not.
    pub fn tests(&self) -> Vec<TestRun> {
        self.spans.lock().unwrap().tests()
    }
}

/// What comes before and after the first separator.
fn split(bytes: &[u8], separator: u8) -> (&[u8], &[u8]) {
    bytes.iter().position(|&byte| byte == separator).map_or((bytes, b""), |at| (&bytes[..at], &bytes[at + 1..]))
}

fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
