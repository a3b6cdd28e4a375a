//! Finds the spans that answer for a call.

use std::collections::HashSet;

use super::runner::{Binding, Runner};
use super::span::{Scope, SpanId};
use super::{Ancestor, Born, Spans};
use crate::os::Moment;

impl Spans {
    /// Returns the spans that answer for a call, innermost first. `caller` is its process and its thread.
    pub fn owning(&self, caller: Option<(Born, Born)>, ancestors: impl Iterator<Item = Ancestor>) -> Vec<SpanId> {
        let own = caller.and_then(|(process, thread)| self.of_thread(process, thread));
        let inherited = ancestors.filter_map(|ancestor| self.of_child(&ancestor));
        let mut owners = Vec::new();
        for id in own.into_iter().chain(inherited) {
            owners.push(id);
            // A test that runs a suite of its own answers for that suite too.
            if self.is_test(id) && self.span(id).tid.is_some() {
                owners.extend(self.outer_spans(id).take_while(|&outer| self.is_test(outer)));
            }
        }
        owners
    }

    /// Returns the span that a runner's thread works for now.
    fn of_thread(&self, (pid, process_birth): Born, (tid, thread_birth): Born) -> Option<SpanId> {
        let runner = self.runners.get(&pid)?;
        let is_active = |&id: &SpanId| self.span(id).is_active() && !self.span(id).predates(process_birth);
        if let Some(own) = runner.by_thread.get(&tid).copied().filter(is_active) {
            return Some(own);
        }
        match runner.binding(tid, process_birth, None) {
            Binding::Span(id) => return Some(id).filter(is_active),
            Binding::Nobody => return None,
            Binding::Unbound => {}
        }

        // Where spans have keys, threads are a pool, so it means nothing which span created one.
        if let Some(id) = self.innermost_at(runner, process_birth, thread_birth)
            && self.span(id).tid.is_some()
        {
            let creator = self.span(id);
            match (creator.scope, creator.ended) {
                (Scope::Setup, _) | (_, None) => return Some(id),
                // The thread may be left over from that test, or be a pool's worker that now serves another.
                (Scope::Test, Some(_)) => return None,
                (Scope::Load, Some(_)) => {}
            }
        }
        self.innermost(runner.running.iter().rev().copied().filter(is_active))
    }

    /// Returns the span in which a runner started its child.
    fn of_child(&self, &Ancestor { process: (pid, process_birth), starter, child_birth }: &Ancestor) -> Option<SpanId> {
        let runner = self.runners.get(&pid)?;
        let was_active = |&id: &SpanId| self.was_active(id, process_birth, child_birth);
        if let Some(tid) = starter {
            match runner.binding(tid, process_birth, Some(child_birth)) {
                Binding::Span(id) => return Some(id).filter(was_active),
                Binding::Nobody => return None,
                Binding::Unbound => {}
            }
            if let Some(own) = runner.thread_candidates_at(tid, child_birth).find(was_active) {
                return Some(own);
            }
        }
        self.innermost_at(runner, process_birth, child_birth)
    }

    fn was_active(&self, id: SpanId, process_birth: Moment, birth: Moment) -> bool {
        self.span(id).was_active_at(birth) && !self.span(id).predates(process_birth)
    }

    fn innermost_at(&self, runner: &Runner, process_birth: Moment, birth: Moment) -> Option<SpanId> {
        self.innermost(runner.candidates_at(birth).filter(|&id| self.was_active(id, process_birth, birth)))
    }

    /// Returns the one span that all the others are around, if there is one.
    ///
    /// It gives up at the first two spans that are side by side, so its cost depends on how deep spans
    /// nest, and not on how many run at once.
    fn innermost(&self, mut spans: impl Iterator<Item = SpanId>) -> Option<SpanId> {
        let mut innermost = spans.next()?;
        // This holds `innermost` and every span around it.
        let mut chain: HashSet<_> = self.outer_spans(innermost).chain([innermost]).collect();
        for id in spans {
            if !chain.insert(id) {
                continue;
            }
            // Add the spans around the new one, up to the one where the two chains meet.
            let meeting_point = self.outer_spans(id).find(|&outer| !chain.insert(outer));
            if meeting_point != Some(innermost) {
                return None;
            }
            innermost = id;
        }
        Some(innermost)
    }

    /// Returns the spans around this one, from the inside out.
    fn outer_spans(&self, id: SpanId) -> impl Iterator<Item = SpanId> {
        std::iter::successors(self.span(id).outer, |&outer| self.span(outer).outer)
    }
}
