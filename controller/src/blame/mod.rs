//! Which test a leak belongs to. A wrong name is worse than none.

mod charges;
mod spans;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use testfence_policy::call::TAKE;

pub use self::charges::Charges;
use self::spans::{Kind, SpanId, Spans};
use crate::guard::Answer;
use crate::judge::Caller;
use crate::os::{self, Pid};
use crate::report::{Leak, TestRun};
use crate::text;

#[derive(Default)]
pub struct Blame {
    spans: Mutex<Spans>,
}

#[derive(Default)]
pub struct Owner {
    pub test: Option<Arc<str>>,
    /// The spans whose runners must hear of it.
    spans: Vec<SpanId>,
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
        let (verb, rest) = message
            .iter()
            .position(|&byte| byte == b'/')
            .map_or((message, &b""[..]), |at| (&message[..at], &message[at + 1..]));
        let pid = caller.pid();
        let mut spans = self.spans.lock().unwrap();
        let mut begin = |kind| {
            spans.begin(pid, caller.tid, kind, text::of_bytes(rest).into());
            None
        };
        let charges = match verb {
            b"begin" => begin(Kind::Test),
            b"setup" => begin(Kind::Setup),
            b"load" => begin(Kind::Load),
            b"end" => spans.end(pid, caller.tid),
            TAKE => spans.take(pid, caller.tid),
            b"temp" if !spans.is_in_test(pid) => return Heard::Temp(text::path(rest).to_owned()),
            _ => None,
        };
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
        let spans = self.spans.lock().unwrap();
        let mut found = spans.owning(thread, &births);
        // An orphan has lost its parents, and `python -I` its adapter, but pytest still tells them.
        // While a wider fixture is set up or torn down, it names a bystander.
        let by_pytest = variable(caller.context.pytest_test, "PYTEST_CURRENT_TEST");
        let by_pytest = by_pytest.as_deref().and_then(|value| value.strip_suffix(" (call)"));
        let by_pytest = by_pytest.filter(|_| !births.iter().any(|(pid, _)| spans.has_spoken(*pid)));
        found.extend(by_pytest.and_then(|name| spans.open_named(name)));
        let by_span = found.last().map(|&span| spans.name(span)).or(by_pytest.map(Into::into));
        Owner { test: variable(caller.context.test, "TESTFENCE_TEST").map(Into::into).or(by_span), spans: found }
    }

    pub fn charge(&self, owner: &Owner, leak: Arc<Leak>) {
        let mut spans = self.spans.lock().unwrap();
        owner.spans.iter().for_each(|&span| spans.charge(span, &leak));
    }

    /// Whether a process that is about to exit must fail instead.
    pub fn at_exit(&self, _caller: &Caller) -> Answer {
        Answer::Go
    }

    /// Puts the leaks of a process that is about to exit where its runner will show them.
    pub fn tell_at_exit(&self, _caller: &Caller, _project: &crate::config::project::Project) {}

    /// Every test and wider scope that began, finished or not.
    pub fn tests(&self) -> Vec<TestRun> {
        self.spans.lock().unwrap().tests()
    }
}
