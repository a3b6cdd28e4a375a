//! Timestamps that can be compared with the start times (births) of processes and threads.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::time::ClockId;
use testfence_policy::journal::{self, NEWEST_ID_FILE, Stamp};

use crate::os::Pid;
use crate::text;

/// A point in time. The kernel records a start time only to a tick of 10 ms, so a moment also holds the newest process
/// id, which orders moments that are close together.
#[derive(Clone, Copy, Debug)]
pub struct Moment(Stamp);

/// The tick is the same on both architectures. It is a constant because asking for it can give zero under an emulator.
const NANOSECONDS_PER_TICK: u64 = 10_000_000;

impl Moment {
    pub fn now() -> Self {
        static NEWEST: LazyLock<Option<File>> = LazyLock::new(|| {
            File::open(text::path(NEWEST_ID_FILE.to_bytes())).or_else(|_| File::open("/proc/loadavg")).ok()
        });
        let mut line = [0; 96];
        let len = NEWEST.as_ref().and_then(|file| file.read_at(&mut line, 0).ok()).unwrap_or(0);
        let time = rustix::time::clock_gettime(ClockId::Boottime);
        Self(Stamp {
            nanoseconds_since_boot: time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64,
            newest_id: journal::newest_id(&line[..len]).unwrap_or(0),
        })
    }

    pub(super) fn of_stamp(stamp: Stamp) -> Self {
        Self(stamp)
    }

    pub(super) fn of_birth(tick: u64, id: Pid) -> Self {
        Self(Stamp { nanoseconds_since_boot: tick * NANOSECONDS_PER_TICK, newest_id: id })
    }

    /// Whether this birth came after that moment.
    pub fn is_after(self, other: Self) -> bool {
        // Ids wrap around, but few are used within a tick or two. So a large difference means that they have wrapped,
        // and that the smaller id is the newer. This is half of the kernel's default `pid_max`.
        const WRAP_DISTANCE: u32 = 16_384;
        let [own_tick, other_tick] = [self, other].map(|moment| moment.0.nanoseconds_since_boot / NANOSECONDS_PER_TICK);
        if own_tick.abs_diff(other_tick) > 1 {
            return own_tick > other_tick;
        }
        let (own_id, other_id) = (self.0.newest_id, other.0.newest_id);
        let has_wrapped = own_id.abs_diff(other_id) >= WRAP_DISTANCE;
        if has_wrapped { own_id < other_id } else { own_id > other_id }
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.nanoseconds_since_boot.saturating_sub(earlier.0.nanoseconds_since_boot))
    }
}
