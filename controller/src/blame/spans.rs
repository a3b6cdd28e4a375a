//! What each runner's threads were doing, and when.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Charges;
use crate::os::{Moment, Pid};
use crate::report::{Leak, TestRun};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Test,
    /// Set-up or teardown that many tests share. It answers for what it starts, also after its end.
    Setup,
    /// Loading test files. A thread that starts there goes on to work for whichever test is running.
    Load,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SpanId(usize);

struct Span {
    kind: Kind,
    name: Arc<str>,
    tid: Pid,
    outer: Option<SpanId>,
    began: (Moment, Instant),
    ended: Option<(Moment, Duration)>,
    charges: Charges,
}

#[derive(Default)]
struct Runner {
    spans: Vec<SpanId>,
    /// The innermost open span of each thread.
    current: HashMap<Pid, SpanId>,
}

#[derive(Default)]
pub struct Spans {
    all: Vec<Span>,
    runners: HashMap<Pid, Runner>,
}

impl Spans {
    pub fn begin(&mut self, pid: Pid, tid: Pid, kind: Kind, name: Arc<str>) {
        let (id, runner) = (SpanId(self.all.len()), self.runners.entry(pid).or_default());
        runner.spans.push(id);
        let outer = runner.current.insert(tid, id);
        let began = (Moment::now(), Instant::now());
        self.all.push(Span { kind, name, tid, outer, began, ended: None, charges: Charges::default() });
    }

    pub fn end(&mut self, pid: Pid, tid: Pid) -> Option<Charges> {
        let charges = self.take(pid, tid);
        let current = &mut self.runners.get_mut(&pid)?.current;
        let span = &mut self.all[current.remove(&tid)?.0];
        span.ended = Some((Moment::now(), span.began.1.elapsed()));
        current.extend(span.outer.map(|outer| (tid, outer)));
        charges
    }

    pub fn take(&mut self, pid: Pid, tid: Pid) -> Option<Charges> {
        let id = self.runners.get(&pid)?.current.get(&tid)?;
        Some(std::mem::take(&mut self.all[id.0].charges)).filter(|charges| !charges.is_empty())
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
        self.runners.get(&pid).into_iter().flat_map(|runner| runner.current.values().copied())
    }

    pub fn is_in_test(&self, pid: Pid) -> bool {
        self.open(pid).any(|id| self.all[id.0].kind == Kind::Test)
    }

    pub fn open_named(&self, name: &str) -> Option<SpanId> {
        only(self.runners.keys().flat_map(|&pid| self.open(pid)).filter(|id| *self.all[id.0].name == *name))
    }

    /// The spans that answer for a thread's call, innermost first. `processes` is the thread's own
    /// and then its ancestors, each with its birth.
    pub fn owning(&self, thread: Option<(Pid, Moment)>, processes: &[(Pid, Moment)]) -> Vec<SpanId> {
        let own = processes.first().zip(thread).and_then(|(&process, thread)| self.of_thread(process, thread));
        let inherited = processes.windows(2).filter_map(|pair| self.open_at(pair[1], pair[0].1));
        // A test that runs a suite of its own answers for that suite too.
        let outward = |&id: &SpanId| self.all[id.0].outer.filter(|_| self.all[id.0].kind == Kind::Test);
        let is_test = |id: &SpanId| self.all[id.0].kind == Kind::Test;
        let around = |id| [id].into_iter().chain(std::iter::successors(outward(&id), outward).take_while(is_test));
        own.into_iter().chain(inherited).flat_map(around).collect()
    }

    fn of_thread(&self, process: (Pid, Moment), (tid, birth): (Pid, Moment)) -> Option<SpanId> {
        let is_ours = |id: &SpanId| !process.1.is_after(self.all[id.0].began.0);
        if let Some(&own) = self.runners.get(&process.0)?.current.get(&tid).filter(|id| is_ours(id)) {
            return Some(own);
        }
        let creator = self.open_at(process, birth).map(|id| (id, &self.all[id.0]));
        match creator {
            // It may be that test's stray, or a pool's worker that now serves another.
            Some((_, span)) if span.kind == Kind::Test && span.ended.is_some() => None,
            Some((id, span)) if span.kind != Kind::Load || span.ended.is_none() => Some(id),
            _ => only(self.open(process.0).filter(is_ours)),
        }
    }

    /// The innermost span that a process had open at some birth, if only one thread had any.
    fn open_at(&self, (pid, own_birth): (Pid, Moment), birth: Moment) -> Option<SpanId> {
        let spans = self.runners.get(&pid)?.spans.iter().rev().map(|&id| (id, &self.all[id.0]));
        let mut open = spans.filter(|(_, span)| {
            // An earlier process may have had this id.
            birth.is_after(span.began.0)
                && !own_birth.is_after(span.began.0)
                && span.ended.is_none_or(|(end, _)| !birth.is_after(end))
        });
        let (innermost, span) = open.next()?;
        open.all(|(_, other)| other.tid == span.tid).then_some(innermost)
    }

    pub fn tests(&self) -> Vec<TestRun> {
        let describe = |span: &Span| TestRun {
            name: span.name.clone(),
            duration: span.ended.map_or_else(|| span.began.1.elapsed(), |(_, duration)| duration),
            is_finished: span.ended.is_some(),
            is_scope: span.kind != Kind::Test,
        };
        self.all.iter().map(describe).collect()
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
