//! Waiting for something to happen, without ever waiting for good.

use std::thread;
use std::time::{Duration, Instant};

/// Only a hang takes this long, even on a loaded machine.
pub(super) const DEADLINE: Duration = Duration::from_secs(120);

/// Polls until `happened` is true, and says whether that was within `limit`.
pub(super) fn poll(limit: Duration, mut happened: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !happened() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep((start.elapsed() / 20).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
    true
}

/// Waits until `happened` is true, and fails the test if it never is.
#[track_caller]
pub fn wait_until(what: &str, happened: impl FnMut() -> bool) {
    assert!(poll(DEADLINE / 2, happened), "gave up waiting until {what}");
}
