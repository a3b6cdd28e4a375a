//! Follows the adapters' messages, to know what each runner's threads were doing, and when.
//!
//! The fuzz crate includes this folder, with stand-ins for the little that it uses of the controller.

mod owners;
mod runner;
mod span;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::HashMap;
use std::sync::Arc;

use testfence_policy::message::{Message, Verb};

pub use self::owners::Owners;
use self::runner::{Binding, RemoteSpan, Runner};
pub use self::span::SpanId;
use self::span::{Pause, Scope, Span};
use super::{Charges, exactly_one};
use crate::model::{Leak, Origin, TestRun};
use crate::os::{Moment, Pid};
use crate::text;

/// Who sent a message, and when.
#[derive(Clone, Copy)]
pub struct Speaker {
    pub pid: Pid,
    pub tid: Pid,
    pub at: Moment,
}

/// A process or a thread, with its birth, since ids are used again.
pub type Born = (Pid, Moment);

/// One step up from a leaking process.
pub struct Ancestor {
    pub process: Born,
    /// Its thread that started the child, if that is known.
    pub starter: Option<Born>,
    pub child_birth: Moment,
}

#[derive(Default)]
pub struct Spans {
    all: Vec<Span>,
    runners: HashMap<Pid, Runner>,
}

impl Spans {
    /// Applies a message, and returns the leaks that it asks for, if there are any. `origin` is for a span that it begins.
    pub fn receive(&mut self, speaker: Speaker, message: Message, origin: Option<Origin>) -> Option<Charges> {
        match message.verb {
            Verb::Begin => self.begin(speaker, message, Scope::Test, origin),
            Verb::Setup => self.begin(speaker, message, Scope::Setup, origin),
            Verb::Load => self.begin(speaker, message, Scope::Load, origin),
            Verb::Take => return self.take(speaker, message.key),
            Verb::End | Verb::Skip => {
                let charges = self.take(speaker, message.key);
                self.end(speaker, message);
                return charges;
            }
            Verb::Bind => self.bind(speaker, message),
            Verb::Pause => self.pause(speaker, message.key),
            Verb::Key => self.add_key(speaker, message.key),
            Verb::Child | Verb::Suite | Verb::Temp => {}
        }
        None
    }

    fn begin(&mut self, speaker: Speaker, message: Message, scope: Scope, origin: Option<Origin>) {
        let id = SpanId(self.all.len());
        let runner = self.runners.entry(speaker.pid).or_default();
        let (tid, outer, displaced);
        if message.key.is_empty() {
            tid = Some(speaker.tid);
            displaced = runner.by_thread.insert(speaker.tid, id);
            outer = displaced;
        } else {
            tid = None;
            outer = runner.by_key.get(message.outer).copied();
            displaced = runner.by_key.insert(message.key.into(), id);
            runner.key_history.entry(message.key.into()).or_default().push(id);
        }
        self.all.push(Span {
            scope,
            name: text::of_bytes(message.name).into(),
            origin,
            tid,
            outer,
            began: speaker.at,
            pause: None,
            ended: None,
            periods: runner.record_begin(id, tid, speaker.at),
            is_skipped: false,
            charges: Charges::default(),
        });
        if let Some(displaced) = displaced {
            self.index_as_closed(speaker.pid, displaced);
        }
        self.index_as_open(speaker.pid, id);
    }

    fn end(&mut self, speaker: Speaker, message: Message) {
        let Some(runner) = self.runners.get_mut(&speaker.pid) else { return };
        let Some(id) = runner.find_open(speaker.tid, message.key) else { return };
        let span = &mut self.all[id.0];
        span.ended = Some(speaker.at);
        span.is_skipped = message.verb == Verb::Skip;
        runner.record_stop(span, speaker.at);
        runner.leave(speaker.tid, speaker.at, id);
        match (span.tid, span.outer) {
            (None, _) => {
                runner.by_key.remove(message.key);
            }
            (Some(tid), None) => {
                runner.by_thread.remove(&tid);
            }
            (Some(tid), Some(outer)) => {
                runner.by_thread.insert(tid, outer);
                self.index_as_open(speaker.pid, outer);
            }
        }
        self.index_as_closed(speaker.pid, id);
    }

    fn take(&mut self, speaker: Speaker, key: &[u8]) -> Option<Charges> {
        let id = self.runners.get(&speaker.pid)?.find_open(speaker.tid, key)?;
        let charges = std::mem::take(&mut self.all[id.0].charges);
        if charges.is_empty() { None } else { Some(charges) }
    }

    /// Lets threads bind to the speaker's innermost span, which otherwise stays a span without a key.
    fn add_key(&mut self, speaker: Speaker, key: &[u8]) {
        let Some(runner) = self.runners.get_mut(&speaker.pid) else { return };
        let Some(&id) = runner.by_thread.get(&speaker.tid) else { return };
        runner.key_history.entry(key.into()).or_default().push(id);
    }

    fn pause(&mut self, speaker: Speaker, key: &[u8]) {
        let Some(runner) = self.runners.get_mut(&speaker.pid) else { return };
        let Some(id) = runner.find_open(speaker.tid, key) else { return };
        let span = &mut self.all[id.0];
        span.pause = Some(Pause { from: speaker.at, until: None });
        runner.record_stop(span, speaker.at);
        runner.running.remove(&id);
    }

    fn bind(&mut self, speaker: Speaker, message: Message) {
        let runner = self.runners.entry(speaker.pid).or_default();
        let key = message.key;
        let binding = if key.is_empty() {
            Binding::Unbound
        } else if !message.name.is_empty() && message.process() != Some(speaker.pid) {
            Binding::Remote(RemoteSpan { pid: message.process(), key: key.into(), bound_at: speaker.at })
        } else {
            runner.key_history.get(key).and_then(|ids| ids.last()).map_or(Binding::Nobody, |&id| Binding::Span(id))
        };
        let open = if matches!(binding, Binding::Span(_)) { runner.by_key.get(key).copied() } else { None };
        runner.bind(speaker.tid, speaker.at, binding);

        // Binding to a paused span of one's own process resumes it.
        let Some(id) = open else { return };
        let span = &mut self.all[id.0];
        if let Some(pause) = &mut span.pause
            && pause.until.is_none()
        {
            pause.until = Some(speaker.at);
            runner.record_resume(id, span, speaker.at);
            runner.running.insert(id);
        }
    }

    fn index_as_open(&mut self, pid: Pid, id: SpanId) {
        let span = &self.all[id.0];
        let runner = self.runners.entry(pid).or_default();
        if !span.is_paused() {
            runner.running.insert(id);
        }
        if span.scope == Scope::Test {
            runner.open_tests += 1;
        }
    }

    fn index_as_closed(&mut self, pid: Pid, id: SpanId) {
        let span = &self.all[id.0];
        let runner = self.runners.entry(pid).or_default();
        runner.running.remove(&id);
        if span.scope == Scope::Test {
            runner.open_tests -= 1;
        }
    }

    /// Keeps a leak for the span's runner to take, unless the span has ended.
    pub fn charge(&mut self, id: SpanId, leak: &Arc<Leak>) {
        let span = &mut self.all[id.0];
        if span.ended.is_none() {
            span.charges.add(leak);
        }
    }

    fn span(&self, id: SpanId) -> &Span {
        &self.all[id.0]
    }

    pub fn is_test(&self, id: SpanId) -> bool {
        self.span(id).scope == Scope::Test
    }

    pub fn name(&self, id: SpanId) -> Arc<str> {
        self.span(id).name.clone()
    }

    pub fn origin(&self, id: SpanId) -> Option<Origin> {
        self.span(id).origin.clone()
    }

    pub fn has_spoken(&self, pid: Pid) -> bool {
        self.runners.contains_key(&pid)
    }

    pub fn is_in_test(&self, pid: Pid) -> bool {
        self.runners.get(&pid).is_some_and(|runner| runner.open_tests > 0)
    }

    pub fn tests(&self) -> Vec<TestRun> {
        let now = Moment::now();
        let describe = |span: &Span| {
            // Waiting for its turn is no part of a test's time.
            let start = span.pause.and_then(|pause| pause.until).unwrap_or(span.began);
            TestRun {
                name: span.name.clone(),
                origin: span.origin.clone(),
                duration: span.ended.unwrap_or(now).since(start),
                is_finished: span.ended.is_some(),
                is_scope: span.scope != Scope::Test,
            }
        };
        self.all.iter().filter(|span| !span.is_skipped).map(describe).collect()
    }
}
