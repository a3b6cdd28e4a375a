//! A run's own directory: its table and its socket.

use std::fs::{self, File, Permissions};
use std::io::{self};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use rustix::fs::FlockOperation;
use rustix::io::FdFlags;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};
use testfence_policy::table::status;
use testfence_policy::wire::{LEAKED_FILE, SOCKET_FILE, TABLE_FILE};

use super::install::make_directory;
use crate::os;

pub const PREFIX: &str = "run-";

pub struct RunFiles {
    directory: PathBuf,
    /// Locked for as long as the controller lives, which is how `prune` tells.
    table: File,
    leaked: Once,
}

/// The run's socket, before it listens. Until then, the policy can't take it for somebody's server.
pub struct Socket(OwnedFd);

impl Socket {
    pub fn listen(self) -> io::Result<UnixListener> {
        // As long a queue as the system allows.
        rustix::net::listen(&self.0, -1)?;
        Ok(self.0.into())
    }
}

pub fn new_run_id() -> String {
    random_name(16)
}

fn random_name(len: usize) -> String {
    format!("{:.len$}", format!("{:016x}", os::random()))
}

/// A controller holds this lock on what it owns, and loses it however it ends.
pub fn lock(file: &File) -> io::Result<()> {
    Ok(rustix::fs::flock(file, FlockOperation::NonBlockingLockExclusive)?)
}

impl RunFiles {
    /// Processes that change their user must still reach the socket, so the lane checks who calls.
    pub fn create(base: &Path) -> io::Result<(Self, Socket)> {
        let directory = base.join(format!("{PREFIX}{}", random_name(12)));
        make_directory(&directory, 0o711)?;
        let table = File::options().write(true).create_new(true).mode(0o600).open(directory.join(TABLE_FILE))?;
        lock(&table)?;
        let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
        rustix::io::fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
        rustix::net::bind(&socket, &SocketAddrUnix::new(directory.join(SOCKET_FILE))?)?;
        fs::set_permissions(directory.join(SOCKET_FILE), Permissions::from_mode(0o666))?;
        Ok((Self { directory, table, leaked: Once::new() }, Socket(socket)))
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn table_path(&self) -> PathBuf {
        self.directory.join(TABLE_FILE)
    }

    /// The table's file, to hand to a process. It is no failure if there is none, since the process can do without.
    pub fn open_table(&self) -> Option<File> {
        File::open(self.table_path()).ok()
    }

    /// A time that divides the files from before the run from its own, which are made at that time or later.
    ///
    /// Before Linux 6.13, the clock that stamps files ticks only every few milliseconds. A file from the last moment
    /// before the run then counts as the run's own, unless `is_exact` has this wait for the next tick.
    pub fn beginning(&self, is_exact: bool) -> io::Result<SystemTime> {
        // A file system may keep only whole seconds, and that is too long to wait.
        const MOST_WAITS: usize = 12;
        let stamp = || self.table.metadata()?.modified();
        let before = stamp()?;
        let mut waits = 0;
        loop {
            // Newer kernels give a precise time to a file whose last one has been looked at.
            self.table.write_all_at(&[0], 0)?;
            let now = stamp()?;
            if now > before || !is_exact || waits == MOST_WAITS {
                return Ok(now);
            }
            std::thread::sleep(Duration::from_millis(1));
            waits += 1;
        }
    }

    pub fn publish(&self, table: &[u8]) -> io::Result<()> {
        self.table.write_all_at(table, 0)
    }

    /// Sets one of the table's status words, in every process at once.
    pub fn set_status(&self, word: usize) -> io::Result<()> {
        // It overwrites what is there, so it needs no space.
        self.table.write_all_at(&1_u32.to_ne_bytes(), 4 * word as u64)
    }

    pub fn mark_leaked(&self) {
        self.leaked.call_once(|| {
            // If either fails, a test may pass that should not, but the run still fails.
            let _ = self.set_status(status::LEAKED);
            // A link takes no space on a full disk, where a new file would.
            let _ = fs::hard_link(self.table_path(), self.directory.join(LEAKED_FILE));
        });
    }

    pub fn are_intact(&self) -> io::Result<bool> {
        Ok(os::exists(self.table_path())? && os::exists(self.directory.join(SOCKET_FILE))?)
    }

    /// To the shim, a run with no directory is one that has ended.
    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.directory);
    }
}

impl Drop for RunFiles {
    fn drop(&mut self) {
        self.remove();
    }
}
