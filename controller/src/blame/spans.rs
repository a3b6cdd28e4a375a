//! What each runner's threads were doing, and when.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use testfence_policy::message::{Message, Verb};

use super::{Charges, only};
use crate::model::{Leak, TestRun};
use crate::os::{Moment, Pid};
use crate::text;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Test,
    /// Set-up or teardown that many tests share. It answers for what it starts, also after its end.
    Setup,
    /// Loading test files. A thread that starts there goes on to work for whichever test is running.
    Load,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SpanId(usize);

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
    /// Its thread that started the child, if that can be told.
    pub starter: Option<Pid>,
    pub child_birth: Moment,
}

struct Span {
    scope: Scope,
    name: Arc<str>,
    /// `None` for a span with a key, which any thread of the process may work for.
    tid: Option<Pid>,
    outer: Option<SpanId>,
    began: Moment,
    /// From when, and until when.
    paused: Option<(Moment, Option<Moment>)>,
    ended: Option<Moment>,
    is_skipped: bool,
    charges: Charges,
}

impl Span {
    /// Whether it was going on in this process at some birth, or with `None`, is now.
    fn is_active(&self, (_, process_birth): Born, at: Option<Moment>) -> bool {
        let has_come = |moment| at.is_none_or(|at| at.is_after(moment));
        // An earlier process may have had this id.
        !process_birth.is_after(self.began)
            && has_come(self.began)
            && !self.ended.is_some_and(has_come)
            && !self.paused.is_some_and(|(from, until)| has_come(from) && !until.is_some_and(has_come))
    }
}

/// What a thread has said that it works for.
#[derive(Clone, Copy)]
enum Binding {
    Unsaid,
    Nobody,
    Span(SpanId),
}

#[derive(Default)]
struct Runner {
    spans: Vec<SpanId>,
    /// The innermost open span of each thread.
    current: HashMap<Pid, SpanId>,
    /// The open spans that have keys.
    keyed: HashMap<Box<[u8]>, SpanId>,
    /// Each thread's, oldest first.
    bindings: HashMap<Pid, Vec<(Moment, Binding)>>,
}

impl Runner {
    /// The span with this key, or else the thread's innermost.
    fn meant_by(&self, tid: Pid, key: &[u8]) -> Option<SpanId> {
        if key.is_empty() { self.current.get(&tid) } else { self.keyed.get(key) }.copied()
    }

    fn binding(&self, tid: Pid, (_, process_birth): Born, at: Option<Moment>) -> Binding {
        let mut said = self.bindings.get(&tid).into_iter().flatten().rev();
        let last = said.find(|(moment, _)| at.is_none_or(|at| at.is_after(*moment)));
        last.filter(|(moment, _)| !process_birth.is_after(*moment)).map_or(Binding::Unsaid, |&(_, binding)| binding)
    }
}

#[derive(Default)]
pub struct Spans {
    all: Vec<Span>,
    runners: HashMap<Pid, Runner>,
}

impl Spans {
    /// Returns the leaks that the message asks for, if there are any.
    pub fn hear(&mut self, speaker: Speaker, message: Message) -> Option<Charges> {
        match message.verb {
            Verb::Begin => self.begin(speaker, message, Scope::Test),
            Verb::Setup => self.begin(speaker, message, Scope::Setup),
            Verb::Load => self.begin(speaker, message, Scope::Load),
            Verb::Take => return self.take(speaker, message.key),
            Verb::End | Verb::Skip => return self.end(speaker, message),
            Verb::Bind => self.bind(speaker, message.key),
            Verb::Pause => self.meant_by(speaker, message.key)?.paused = Some((speaker.at, None)),
            Verb::Temp => {}
        }
        None
    }

    fn begin(&mut self, speaker: Speaker, Message { key, outer, name, .. }: Message, scope: Scope) {
        let (id, runner) = (SpanId(self.all.len()), self.runners.entry(speaker.pid).or_default());
        runner.spans.push(id);
        let (tid, outer) = if key.is_empty() {
            (Some(speaker.tid), runner.current.insert(speaker.tid, id))
        } else {
            let outer = runner.keyed.get(outer).copied();
            runner.keyed.insert(key.into(), id);
            (None, outer)
        };
        let (name, began, charges) = (text::of_bytes(name).into(), speaker.at, Charges::default());
        self.all.push(Span { scope, name, tid, outer, began, paused: None, ended: None, is_skipped: false, charges });
    }

    fn end(&mut self, speaker: Speaker, Message { verb, key, .. }: Message) -> Option<Charges> {
        let charges = self.take(speaker, key);
        let runner = self.runners.get_mut(&speaker.pid)?;
        let span = &mut self.all[runner.meant_by(speaker.tid, key)?.0];
        (span.ended, span.is_skipped) = (Some(speaker.at), verb == Verb::Skip);
        match (span.tid, span.outer) {
            (None, _) => runner.keyed.remove(key),
            (Some(tid), None) => runner.current.remove(&tid),
            (Some(tid), Some(outer)) => runner.current.insert(tid, outer),
        };
        charges
    }

    fn meant_by(&mut self, speaker: Speaker, key: &[u8]) -> Option<&mut Span> {
        Some(&mut self.all[self.runners.get(&speaker.pid)?.meant_by(speaker.tid, key)?.0])
    }

    fn take(&mut self, speaker: Speaker, key: &[u8]) -> Option<Charges> {
        Some(std::mem::take(&mut self.meant_by(speaker, key)?.charges)).filter(|charges| !charges.is_empty())
    }

    fn bind(&mut self, speaker: Speaker, key: &[u8]) {
        let runner = self.runners.entry(speaker.pid).or_default();
        let binding = match runner.keyed.get(key) {
            Some(&id) => Binding::Span(id),
            None if key.is_empty() => Binding::Unsaid,
            None => Binding::Nobody,
        };
        runner.bindings.entry(speaker.tid).or_default().push((speaker.at, binding));
        if let Binding::Span(id) = binding
            && let Some((_, until @ None)) = &mut self.all[id.0].paused
        {
            *until = Some(speaker.at);
        }
    }

    pub fn charge(&mut self, id: SpanId, leak: &Arc<Leak>) {
        if self.all[id.0].ended.is_none() {
            self.all[id.0].charges.add(leak);
        }
    }

    pub fn name(&self, id: SpanId) -> Arc<str> {
        self.all[id.0].name.clone()
    }

    pub fn has_spoken(&self, pid: Pid) -> bool {
        self.runners.contains_key(&pid)
    }

    fn open(&self, pid: Pid) -> impl Iterator<Item = SpanId> {
        self.runners
            .get(&pid)
            .into_iter()
            .flat_map(|runner| runner.current.values().chain(runner.keyed.values()).copied())
    }

    pub fn is_in_test(&self, pid: Pid) -> bool {
        self.open(pid).any(|id| self.all[id.0].scope == Scope::Test)
    }

    pub fn open_named(&self, name: &str) -> Option<SpanId> {
        only(self.runners.keys().flat_map(|&pid| self.open(pid)).filter(|id| *self.all[id.0].name == *name))
    }

    /// The spans that answer for a call, innermost first. `caller` is its process and its thread.
    pub fn owning(&self, caller: Option<(Born, Born)>, ancestors: impl Iterator<Item = Ancestor>) -> Vec<SpanId> {
        let own = caller.and_then(|(process, thread)| self.of_thread(process, thread));
        let inherited = ancestors.filter_map(|ancestor| self.of_child(&ancestor));
        // A test that runs a suite of its own answers for that suite too.
        let is_test = |id: &SpanId| self.all[id.0].scope == Scope::Test;
        let outward = |id: &SpanId| self.all[id.0].outer.filter(|_| is_test(id) && self.all[id.0].tid.is_some());
        let around = |id| [id].into_iter().chain(std::iter::successors(outward(&id), outward).take_while(is_test));
        own.into_iter().chain(inherited).flat_map(around).collect()
    }

    fn of_thread(&self, process: Born, (tid, birth): Born) -> Option<SpanId> {
        let runner = self.runners.get(&process.0)?;
        let is_active = |id: &SpanId| self.all[id.0].is_active(process, None);
        match (runner.current.get(&tid).copied().filter(is_active), runner.binding(tid, process, None)) {
            (Some(own), _) => return Some(own),
            (_, Binding::Span(id)) => return Some(id).filter(is_active),
            (_, Binding::Nobody) => return None,
            (_, Binding::Unsaid) => {}
        }
        // Where spans have keys, threads are a pool, and it means nothing which span made one.
        let creator = self.innermost(&self.active_at(process, birth)).map(|id| (id, &self.all[id.0]));
        match creator.filter(|(_, span)| span.tid.is_some()) {
            // It may be that test's stray, or a pool's worker that now serves another.
            Some((_, span)) if span.scope == Scope::Test && span.ended.is_some() => None,
            Some((id, span)) if span.scope != Scope::Load || span.ended.is_none() => Some(id),
            _ => self.innermost(&self.open(process.0).filter(is_active).collect::<Vec<_>>()),
        }
    }

    fn of_child(&self, &Ancestor { process, starter, child_birth }: &Ancestor) -> Option<SpanId> {
        let (runner, active) = (self.runners.get(&process.0)?, self.active_at(process, child_birth));
        match starter.map_or(Binding::Unsaid, |tid| runner.binding(tid, process, Some(child_birth))) {
            Binding::Span(id) => Some(id).filter(|id| active.contains(id)),
            Binding::Nobody => None,
            Binding::Unsaid => {
                let own = active.iter().rfind(|id| starter.is_some() && self.all[id.0].tid == starter);
                own.copied().or_else(|| self.innermost(&active))
            }
        }
    }

    /// Oldest first.
    fn active_at(&self, process: Born, birth: Moment) -> Vec<SpanId> {
        let spans = self.runners.get(&process.0).into_iter().flat_map(|runner| &runner.spans);
        spans.copied().filter(|id| self.all[id.0].is_active(process, Some(birth))).collect()
    }

    /// The one span that all the others are around, if there is one.
    fn innermost(&self, spans: &[SpanId]) -> Option<SpanId> {
        let outward = |id: &SpanId| self.all[id.0].outer;
        let around: HashSet<_> = spans.iter().flat_map(|id| std::iter::successors(outward(id), outward)).collect();
        only(spans.iter().copied().filter(|id| !around.contains(id)))
    }

    pub fn tests(&self) -> Vec<TestRun> {
        let now = Moment::now();
        let describe = |span: &Span| TestRun {
            name: span.name.clone(),
            // Waiting for its turn is no part of a test's time.
            duration: span.ended.unwrap_or(now).since(span.paused.and_then(|(_, until)| until).unwrap_or(span.began)),
            is_finished: span.ended.is_some(),
            is_scope: span.scope != Scope::Test,
        };
        self.all.iter().filter(|span| !span.is_skipped).map(describe).collect()
    }
}
