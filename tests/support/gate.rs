//! Lets a test hold a guarded script at a known point, with no sleeping.

use std::fs::File;
use std::io::Write;

use rustix::fs::{CWD, Mode, mkfifoat};

use super::World;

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
