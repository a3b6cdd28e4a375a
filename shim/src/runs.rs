//! The runs that this process belongs to, and their tables.

use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicUsize, fence};

use testfence_policy::patch::{MAX_RUNS, MAX_RUNS_LEN, RUNS_VARIABLE};
use testfence_policy::table::{STATUS_LEN, Table, feature, status};
use testfence_policy::wire::{LEAKED_FILE, Question, TABLE_FILE};

use crate::ask::{self, Answer};
use crate::buffer::Buffer;
use crate::os::{self, Errno};
use crate::variables;

/// A copy of `TESTFENCE_RUNS`. Programs clear their environment, or write their process title over it.
///
/// It is in `.data` to keep `.bss` small. Where that runs past the file's last page, every exec pays for
/// one more mapping.
#[cfg_attr(target_os = "linux", unsafe(link_section = ".data"))]
static DIRECTORIES: [AtomicU8; MAX_RUNS_LEN] = [const { AtomicU8::new(0) }; MAX_RUNS_LEN];
/// This holds the number of runs plus one, or zero before [`start`].
static COUNT: AtomicUsize = AtomicUsize::new(0);
static RUNS: [Run; MAX_RUNS] = [const { Run::unused() }; MAX_RUNS];

pub struct Run {
    start: AtomicUsize,
    end: AtomicUsize,
    mapping: AtomicPtr<AtomicU32>,
    mapping_len: AtomicUsize,
}

/// Takes the place of the table of a run whose directory is gone. Every status word is set, so the run counts
/// as stopped.
static ENDED: [AtomicU32; STATUS_LEN / 4] = [const { AtomicU32::new(1) }; STATUS_LEN / 4];

/// Reads the environment, unless that is done already, and returns the number of runs. Racing callers
/// store the same values, so none has to wait.
#[cold]
pub fn start() -> usize {
    let environment = os::environment();
    // Every hook that changes the environment comes here first. So if nobody has finished this
    // function yet, the list that was just read is still the one that the process started with.
    fence(SeqCst);
    if let Some(count) = COUNT.load(Acquire).checked_sub(1) {
        return count;
    }
    if environment.is_null() {
        return 0;
    }
    // SAFETY: libc never frees the list that the process started with.
    unsafe { variables::start(environment) };
    match variables::initial_value(RUNS_VARIABLE.as_bytes()) {
        Some(list) => record(list),
        None => record_runs_of_parent(),
    }
}

/// A launcher that the shim can't enter, such as turbo, may pass on the variable that loads the shim and drop the rest.
#[inline(never)]
fn record_runs_of_parent() -> usize {
    let mut list = Buffer::new();
    record(if os::runs_of_parent(&mut list).is_some() { list.bytes() } else { b"" })
}

/// Stores the list of runs, and returns their number.
fn record(list: &[u8]) -> usize {
    for (slot, &byte) in DIRECTORIES.iter().zip(list) {
        slot.store(byte, Relaxed);
    }
    let directories = list.split(|&byte| byte == b':').filter(|name| !name.is_empty());
    let mut count = 0;
    for (run, directory) in RUNS.iter().zip(directories) {
        let start = directory.as_ptr() as usize - list.as_ptr() as usize;
        run.start.store(start, Relaxed);
        run.end.store(start + directory.len(), Relaxed);
        count += 1;
    }
    COUNT.store(count + 1, Release);
    count
}

/// Every run that the environment names. Unlike [`active`], this maps no table.
pub fn listed() -> &'static [Run] {
    let count = COUNT.load(Acquire).checked_sub(1).unwrap_or_else(start);
    RUNS.get(..count).unwrap_or_default()
}

/// The runs that still guard this process, innermost first.
pub fn active() -> impl Iterator<Item = &'static Run> + Clone {
    listed().iter().rev().filter(|run| !run.has_status(status::STOPPED))
}

/// The runs that have had a leak. Every process asks this as it exits, so it first looks for a marker file,
/// which is cheaper than mapping the table.
pub fn leaked() -> impl Iterator<Item = &'static Run> {
    let may_have_leaked = |run: &&Run| {
        let mut path = Buffer::new();
        run.file_path(LEAKED_FILE, &mut path).is_none()
            || os::read_link(libc::AT_FDCWD, path.as_c_str().as_ptr(), &mut Buffer::new()) != Err(Errno(libc::ENOENT))
    };
    listed()
        .iter()
        .rev()
        .filter(may_have_leaked)
        .filter(|run| !run.has_status(status::STOPPED) && run.has_status(status::LEAKED))
}

/// Whether any run has this feature. A run whose table is unavailable is assumed to have every feature but the
/// kernel lane.
pub fn any_has_feature(feature: u32) -> bool {
    active().any(|run| run.has_feature(feature))
}

/// Whether the kernel lane will judge whatever this process does, for every run.
pub fn kernel_lane_suffices() -> bool {
    active().all(|run| run.has_feature(feature::KERNEL_LANE) && os::controller_can_read_this_process())
}

/// Whether any run restricts reads. Every open asks this, so a "no", which can never change, is cached.
#[cfg(target_os = "linux")]
#[inline]
pub fn have_read_roots() -> bool {
    static NONE: AtomicU8 = AtomicU8::new(0);
    NONE.load(Relaxed) == 0 && {
        let found = any_has_feature(feature::READ_ROOTS);
        NONE.store((!found && COUNT.load(Acquire) > 0).into(), Relaxed);
        found
    }
}

/// The pass key of the run that has the kernel lane, of which there is at most one. This never maps a table,
/// because mapping one needs a pass itself.
#[cfg(target_os = "linux")]
pub fn pass_key() -> u32 {
    let tables = listed().iter().filter_map(|run| run.table_at(run.mapping.load(Acquire)));
    tables.map(Table::pass_key).fold(0, |keys, key| keys | key)
}

impl Run {
    const fn unused() -> Self {
        Self {
            start: AtomicUsize::new(0),
            end: AtomicUsize::new(0),
            mapping: AtomicPtr::new(null_mut()),
            mapping_len: AtomicUsize::new(0),
        }
    }

    /// The path of one of the run's files. It has to fit a socket address.
    pub fn file_path(&self, name: &str, path: &mut Buffer<104>) -> Option<()> {
        let bytes = DIRECTORIES.get(self.start.load(Relaxed)..self.end.load(Relaxed))?;
        // SAFETY: `AtomicU8` has the layout of `u8`, and these bytes keep their values from now on.
        let directory = unsafe { core::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) };
        path.set(&[directory, b"/", name.as_bytes()]).map(drop)
    }

    pub fn table(&self) -> Option<Table<'static>> {
        self.table_at(self.mapping())
    }

    pub fn has_feature(&self, feature: u32) -> bool {
        self.table().map_or(!feature::KERNEL_LANE, Table::features) & feature != 0
    }

    /// Whether one of the table's [`status`] words is set.
    pub fn has_status(&self, word: usize) -> bool {
        let mapping = self.mapping();
        // SAFETY: a mapping starts with the status words, and is never unmapped.
        !mapping.is_null() && unsafe { (*mapping.add(word)).load(Relaxed) } != 0
    }

    fn table_at(&self, mapping: *mut AtomicU32) -> Option<Table<'static>> {
        if mapping.is_null() || core::ptr::eq(mapping, ENDED.as_ptr()) {
            return None;
        }
        let len = self.mapping_len.load(Relaxed) - STATUS_LEN;
        // SAFETY: the mapping has this length, and nothing past its status words ever changes.
        Table::new(unsafe { core::slice::from_raw_parts(mapping.cast::<u8>().add(STATUS_LEN), len) })
    }

    #[inline]
    fn mapping(&self) -> *mut AtomicU32 {
        if self.mapping.load(Acquire).is_null() {
            os::with_spare_descriptors(&mut || self.map());
        }
        self.mapping.load(Acquire)
    }

    /// Threads that race here each keep a mapping of the same file, which costs only address space.
    #[cold]
    fn map(&self) -> Result<(), Errno> {
        let mut path = Buffer::new();
        self.file_path(TABLE_FILE, &mut path).ok_or(Errno(libc::ENAMETOOLONG))?;
        let file = match os::open_to_read(libc::AT_FDCWD, path.as_c_str().as_ptr()) {
            Err(Errno(libc::ENOENT)) => {
                self.mapping.store(ENDED.as_ptr().cast_mut(), Release);
                return Ok(());
            }
            Err(Errno(libc::EACCES)) => match ask::round_trip(self, os::ids(), &Question::Table)? {
                Answer::File(file) => file,
                Answer::Reply(_) => return Err(Errno(libc::EACCES)),
            },
            opened => opened?,
        };
        let (mapping, len) = file.map_shared(STATUS_LEN)?;
        self.mapping_len.store(len, Relaxed);
        self.mapping.store(mapping.cast(), Release);
        Ok(())
    }
}
