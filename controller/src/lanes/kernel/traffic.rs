//! Detects whether calls come from one thread at a time or from many at once.
//!
//! A single caller is served fastest on its own core, which it has just left idle. Serving many callers that way would
//! pull them all onto one core.

use crate::os::Pid;
use crate::os::seccomp::Wake;

/// The number of calls between decisions.
const WINDOW: u32 = 32;
/// Even a single caller is sometimes interrupted by its child or by another of its threads.
const MAX_SWITCHES: u32 = WINDOW / 8;

#[derive(Default)]
pub struct Traffic {
    last_caller: Pid,
    calls: u32,
    switches: u32,
    wake: Wake,
}

impl Traffic {
    /// Counts a call, and returns the way to wake from now on if that has changed.
    pub fn count(&mut self, caller: Pid) -> Option<Wake> {
        if caller != self.last_caller {
            self.last_caller = caller;
            self.switches += 1;
        }
        self.calls = (self.calls + 1) % WINDOW;
        if self.calls != 0 {
            return None;
        }
        let wake = if self.switches > MAX_SWITCHES { Wake::OnAnyCore } else { Wake::OnSameCore };
        self.switches = 0;
        if wake == self.wake {
            return None;
        }
        self.wake = wake;
        Some(wake)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_way_to_wake_changes_when_a_crowd_comes_and_when_it_goes() {
        let mut traffic = Traffic::default();
        let mut changes = |callers: Pid| Vec::from_iter((0..320).filter_map(|call| traffic.count(call % callers)));
        assert_eq!([1, 8, 2, 1].map(&mut changes), [vec![], vec![Wake::OnAnyCore], vec![], vec![Wake::OnSameCore]]);
    }
}
