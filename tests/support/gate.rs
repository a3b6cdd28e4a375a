//! Lets a test hold a guarded script at a known point, with no sleeping.

use std::fs::{self, File};
use std::io::Write;

use rustix::fs::{CWD, Mode, mkfifoat};

use super::{World, wait_until};

/// A script waits at it with `read _ < "$TMPDIR/gate"`.
pub struct Gate(File);

impl Gate {
    pub fn new(world: &World) -> Self {
        let path = world.path("$TMPDIR/gate");
        mkfifoat(CWD, &path, Mode::from_raw_mode(0o644)).unwrap();
        Self(File::options().read(true).write(true).open(path).unwrap())
    }

    /// Lets one waiting script through, now or when it arrives.
    pub fn open(&self) {
        (&self.0).write_all(b"\n").unwrap();
    }
}

/// Waits until a process that is not the test's own child has ended.
#[track_caller]
pub fn wait_for_end_of(pid: &str) {
    wait_until(&format!("process {pid} ends"), || {
        fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
    });
}
