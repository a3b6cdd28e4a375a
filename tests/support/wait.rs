//! Waiting for something to happen, without ever waiting for good.

use std::time::{Duration, Instant};
use std::{fs, thread};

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

/// Whether a process is gone, or only waits to be reaped.
pub fn has_ended(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

/// Waits until a process that is not the test's own child has ended.
#[track_caller]
pub fn wait_for_end_of(pid: &str) {
    wait_until(&format!("process {pid} ends"), || has_ended(pid));
}
