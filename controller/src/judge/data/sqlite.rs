//! Tells reading a SQLite database from changing it.
//!
//! SQLite opens a database for writing even if it will only read, and no lane sees what is written to an open file.
//! But it makes a journal before the first change, and that is the call that is refused. A database in WAL mode
//! gives no such sign, so there the open itself is the leak.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use testfence_policy::call::OpenFlags;
use testfence_policy::data::{JOURNAL, WRITE_AHEAD_LOG, is_database_name};

use super::Scope;
use crate::config::SecondSet;
use crate::judge::Judge;
use crate::judge::files::Write;
use crate::judge::resolve::Reached;
use crate::{os, text};

const MAGIC: &[u8] = b"SQLite format 3\0";
/// The header's byte that is 1 for a rollback journal, and 2 in WAL mode.
const WRITE_VERSION: usize = 18;
/// The bytes on which each reader holds a lock, and which a writer must have for itself.
const SHARED_RANGE: (i64, i64) = (0x4000_0002, 510);

/// A reader's lock on each live database that the run has opened for writing. A program can turn SQLite's journal off,
/// and then this lock is what stops its change.
#[derive(Default)]
pub struct ReadLocks(Mutex<HashMap<PathBuf, File>>);

impl ReadLocks {
    fn take(&self, database: &Path) -> io::Result<()> {
        let mut locks = self.0.lock().unwrap();
        if !locks.contains_key(database) {
            let file = File::open(database)?;
            // Another program may be writing just now, or the file system may have no locks.
            if os::lock_for_reading(&file, SHARED_RANGE.0, SHARED_RANGE.1).is_ok() {
                locks.insert(database.to_owned(), file);
            }
        }
        Ok(())
    }

    pub fn release(&self) {
        self.0.lock().unwrap().clear();
    }
}

fn header(path: &Path) -> io::Result<Vec<u8>> {
    let is_candidate = is_database_name(text::bytes(path)) && os::metadata(path)?.is_some_and(|file| file.is_file());
    if is_candidate { os::first_bytes(path, WRITE_VERSION as u64 + 1) } else { Ok(Vec::new()) }
}

/// An encrypted database has no header, so a name that says `sqlite` is enough for a file that is not empty.
pub fn is_database(path: &Path) -> io::Result<bool> {
    let header = header(path)?;
    let says_sqlite = path.extension().is_some_and(|end| text::bytes(end).starts_with(b"sqlite"));
    Ok(header.starts_with(MAGIC) || says_sqlite && !header.is_empty())
}

/// SQLite is known by `O_NOFOLLOW`, which it has passed since 3.31.
fn is_sqlites_open(OpenFlags(flags): OpenFlags) -> bool {
    let telling = libc::O_ACCMODE | libc::O_NOFOLLOW | libc::O_TRUNC | libc::O_APPEND;
    flags & telling == libc::O_RDWR | libc::O_NOFOLLOW
}

impl Judge {
    /// Whether this is SQLite's own open of a live database, or of a file that its readers need, and may go ahead.
    pub(super) fn is_sqlite_reader(&self, scope: Scope, write: Write, reached: &Reached) -> io::Result<bool> {
        if !matches!(write, Write::Open(flags) if is_sqlites_open(flags)) {
            return Ok(false);
        }
        let path = text::bytes(&reached.path);
        if let Some(database) = path.strip_suffix(WRITE_AHEAD_LOG).or(path.strip_suffix(b"-shm")) {
            return is_database(text::path(database));
        }
        let header = header(&reached.path)?;
        if !header.starts_with(MAGIC) || header.get(WRITE_VERSION) != Some(&1) {
            return Ok(false);
        }
        let settings = self.policy.settings();
        let is_enforced = scope != Scope::SecondSet || settings.second_set == SecondSet::Enforced;
        if settings.mode.blocks() && is_enforced && self.copies.why_not(write, reached)?.is_some() {
            self.read_locks.take(&reached.path)?;
        }
        Ok(true)
    }

    /// The database that a write to its journal or its log would change.
    pub(super) fn database_changed_through(&self, write: Write, reached: &Reached) -> io::Result<Option<PathBuf>> {
        let path = text::bytes(&reached.path);
        let has_content = reached.file.is_some_and(|file| file.st_size > 0);
        let database = match (path.strip_suffix(JOURNAL), write) {
            (Some(database), Write::Open(_)) => Some(database),
            _ if !has_content || !write.can_lose_content() => None,
            (database, _) => database.or(path.strip_suffix(WRITE_AHEAD_LOG)),
        };
        match database.map(text::path) {
            Some(database) if is_database(database)? => Ok(Some(database.to_owned())),
            _ => Ok(None),
        }
    }
}
