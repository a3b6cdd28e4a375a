//! Tells one caller at a time from a crowd.
//!
//! A lone caller is served quickest on its own core, which it has just left idle. Serving a crowd that
//! way drags all of it onto one core.

use crate::os::Pid;
use crate::os::seccomp::Wake;

const WINDOW: u32 = 32;
/// A lone caller gives way now and then, to its child or to another of its threads.
const MOST_TURNS: u32 = WINDOW / 8;

#[derive(Default)]
pub struct Traffic {
    last: Pid,
    calls: u32,
    turns: u32,
    wake: Wake,
}

impl Traffic {
    /// Counts a call, and returns the way to wake from now on if that has changed.
    pub fn count(&mut self, caller: Pid) -> Option<Wake> {
        self.turns += u32::from(std::mem::replace(&mut self.last, caller) != caller);
        self.calls = (self.calls + 1) % WINDOW;
        if self.calls != 0 {
            return None;
        }
        let wake = if std::mem::take(&mut self.turns) > MOST_TURNS { Wake::OnAnyCore } else { Wake::OnSameCore };
        (std::mem::replace(&mut self.wake, wake) != wake).then_some(wake)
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
