//! What is known of one process that sends messages, indexed so that no look-up scans its history.

use std::collections::{BTreeSet, HashMap};

use super::span::{Periods, Span, SpanId};
use super::timeline::{Time, Timeline};
use crate::os::{Moment, Pid};

/// What a thread has said that it works for.
pub enum Binding {
    /// It has said nothing, or has taken back what it said.
    Unbound,
    Nobody,
    Span(SpanId),
    Remote(RemoteSpan),
}

/// A span of another process. It is looked up only when a leak needs it, because the two processes' journals may be
/// read in either order.
pub struct RemoteSpan {
    /// `None` if the message gave no process that is known.
    pub pid: Option<Pid>,
    pub key: Box<[u8]>,
    pub bound_at: Moment,
}

struct BindingChange {
    at: Moment,
    binding: Binding,
}

/// A span is *open* while a message can reach it: it is its thread's innermost, or its key names it.
#[derive(Default)]
pub struct Runner {
    /// The open span of each thread.
    pub by_thread: HashMap<Pid, SpanId>,
    /// The open spans that have keys.
    pub by_key: HashMap<Box<[u8]>, SpanId>,
    /// Every span that has had each key, oldest first.
    pub key_history: HashMap<Box<[u8]>, Vec<SpanId>>,
    /// The open spans that are not paused.
    pub running: BTreeSet<SpanId>,
    /// How many of the open spans are tests.
    pub open_tests: usize,
    timeline: Timeline<Moment, SpanId>,
    thread_timelines: HashMap<Pid, Timeline<Moment, SpanId>>,
    /// Each thread's changes, oldest first.
    bindings: HashMap<Pid, Vec<BindingChange>>,
}

impl Runner {
    /// Returns the open span with this key, or with no key, the thread's.
    pub fn find_open(&self, tid: Pid, key: &[u8]) -> Option<SpanId> {
        if key.is_empty() { self.by_thread.get(&tid).copied() } else { self.by_key.get(key).copied() }
    }

    pub fn bind(&mut self, tid: Pid, at: Moment, binding: Binding) {
        self.bindings.entry(tid).or_default().push(BindingChange { at, binding });
    }

    /// Returns a thread's binding when a child was born, or with `None`, its binding now.
    pub fn binding(&self, tid: Pid, process_birth: Moment, child_birth: Option<Moment>) -> &Binding {
        self.last_change(tid, process_birth, child_birth).map_or(&Binding::Unbound, |change| &change.binding)
    }

    /// Whether the thread made that same binding after the moment `began`.
    pub fn is_bound_since(&self, tid: Pid, process_birth: Moment, child_birth: Option<Moment>, began: Moment) -> bool {
        self.last_change(tid, process_birth, child_birth)
            .is_some_and(|change| !matches!(change.binding, Binding::Unbound) && change.at.is_later_than(began))
    }

    fn last_change(&self, tid: Pid, process_birth: Moment, child_birth: Option<Moment>) -> Option<&BindingChange> {
        let mut changes = &self.bindings.get(&tid)?[..];
        if let Some(birth) = child_birth {
            changes = &changes[..changes.partition_point(|change| birth.is_after(change.at))];
        }
        // A change from before the process's birth came from an earlier process with the same id.
        changes.last().filter(|change| !process_birth.is_after(change.at))
    }

    /// Records that a thread has ended a span. If it was bound to that span, it now works for none.
    pub fn leave(&mut self, tid: Pid, at: Moment, ended: SpanId) {
        let latest = self.bindings.get(&tid).and_then(|changes| changes.last());
        if latest.is_some_and(|change| matches!(change.binding, Binding::Span(id) if id == ended)) {
            self.bind(tid, at, Binding::Nobody);
        }
    }

    /// Enters a new span in the timelines.
    pub fn record_begin(&mut self, id: SpanId, tid: Option<Pid>, at: Moment) -> Periods {
        Periods {
            first: self.timeline.start(at, id),
            first_in_thread: tid.map(|tid| self.thread_timelines.entry(tid).or_default().start(at, id)),
            resumed: None,
        }
    }

    /// Only a span with a key can resume, so no thread's timeline changes.
    pub fn record_resume(&mut self, id: SpanId, span: &mut Span, at: Moment) {
        span.periods.resumed = Some(self.timeline.start(at, id));
    }

    /// Updates the timelines for a span that has just paused or ended.
    pub fn record_stop(&mut self, span: &mut Span, at: Moment) {
        if let Some(resumed) = span.periods.resumed.take() {
            self.timeline.set_end(resumed, at);
        }
        let first_end = span.pause.map_or(at, |pause| pause.from);
        self.timeline.set_end(span.periods.first, first_end);
        if let Some(period) = span.periods.first_in_thread
            && let Some(timeline) = span.tid.and_then(|tid| self.thread_timelines.get_mut(&tid))
        {
            timeline.set_end(period, first_end);
        }
    }

    /// Returns every span that was active at a birth. It may repeat some, and add some that were not.
    pub fn candidates_at(&self, birth: Moment) -> impl Iterator<Item = SpanId> {
        self.timeline.at(birth)
    }

    /// Does the same for one thread's spans, and returns the newest first.
    pub fn thread_candidates_at(&self, tid: Pid, birth: Moment) -> impl Iterator<Item = SpanId> {
        self.thread_timelines.get(&tid).into_iter().flat_map(move |timeline| timeline.at(birth))
    }
}
