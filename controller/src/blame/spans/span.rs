//! One test, or one wider scope, from its begin to its end.

use std::sync::Arc;

use super::Charges;
use super::timeline::{PeriodId, Time};
use crate::model::Origin;
use crate::os::{Moment, Pid};

/// Spans are numbered in the order in which they began, so an outer span has the lower id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpanId(pub(super) usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Test,
    /// Set-up or teardown that many tests share. It answers for what it starts, also after its end.
    Setup,
    /// Loading test files. A thread that starts there goes on to work for whichever test is running.
    Load,
}

#[derive(Clone, Copy)]
pub struct Pause {
    pub from: Moment,
    pub until: Option<Moment>,
}

/// A span's entries in its runner's timelines.
#[derive(Clone, Copy)]
pub struct Periods {
    /// From its begin to its pause, or else to its end.
    pub first: PeriodId,
    /// The same period in its thread's timeline, if it belongs to a thread.
    pub first_in_thread: Option<PeriodId>,
    /// From the end of its pause to its own end.
    pub resumed: Option<PeriodId>,
}

pub struct Span {
    pub scope: Scope,
    pub name: Arc<str>,
    pub origin: Option<Origin>,
    /// `None` for a span with a key, which any thread of the process may work for.
    pub tid: Option<Pid>,
    pub outer: Option<SpanId>,
    pub began: Moment,
    /// Only the latest pause is remembered.
    pub pause: Option<Pause>,
    pub ended: Option<Moment>,
    pub periods: Periods,
    pub is_skipped: bool,
    pub charges: Charges,
}

impl Span {
    /// Whether an earlier process, which had the same id as the one born at `process_birth`, began this span.
    pub fn predates(&self, process_birth: Moment) -> bool {
        process_birth.is_after(self.began)
    }

    pub fn is_paused(&self) -> bool {
        self.pause.is_some_and(|pause| pause.until.is_none())
    }

    pub fn is_active(&self) -> bool {
        self.ended.is_none() && !self.is_paused()
    }

    /// Whether the span was active when a process or thread was born.
    pub fn was_active_at(&self, birth: Moment) -> bool {
        let had_passed = |moment: Moment| birth.is_after(moment);
        had_passed(self.began) && !self.ended.is_some_and(had_passed) && !self.was_paused_at(birth)
    }

    pub fn was_paused_at(&self, birth: Moment) -> bool {
        let had_passed = |moment: Moment| birth.is_after(moment);
        self.pause.is_some_and(|pause| had_passed(pause.from) && !pause.until.is_some_and(had_passed))
    }
}

impl Time for Moment {
    fn is_after(self, other: Self) -> bool {
        Moment::is_after(self, other)
    }

    fn is_later_than(self, other: Self) -> bool {
        // Births are ordered by process id where the clock is too coarse, so that order comes first.
        self.is_after(other) || !other.is_after(self) && !self.since(other).is_zero()
    }
}
