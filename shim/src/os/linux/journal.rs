//! Leaves an adapter's messages in the run's journal.

use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI32, AtomicPtr, AtomicUsize};

use testfence_policy::journal::{self, Journal, NEWEST_ID_FILE, Stamp};
use testfence_policy::wire::Question;

use super::descriptor::open_to_read;
use super::process::thread_id;
use super::raw::{self, args};
use crate::ask::{self, Answer};
use crate::runs::Run;

/// Getting a journal costs about as much as this many round trips, and many runners fork for each test.
const MESSAGES_BEFORE_JOURNAL: usize = 8;

static MESSAGES: AtomicUsize = AtomicUsize::new(0);
static JOURNAL: AtomicPtr<Journal> = AtomicPtr::new(null_mut());
/// The id of the one thread that may write. A forked child has another id, and so never writes to its parent's
/// journal.
static WRITER: AtomicI32 = AtomicI32::new(0);

/// Appends a message to the journal. Returns `None` if it has to be sent to the controller instead.
pub fn write_to_journal(run: &Run, message: &[u8]) -> Option<()> {
    if MESSAGES.fetch_add(1, Relaxed) == MESSAGES_BEFORE_JOURNAL {
        open_journal(run);
    }
    if WRITER.load(Relaxed) != thread_id() {
        return None;
    }
    // SAFETY: this thread has mapped it for good, and any bytes are a journal.
    unsafe { JOURNAL.load(Relaxed).as_ref() }?.append(now()?, message)
}

#[cold]
fn open_journal(run: &Run) -> Option<()> {
    let Answer::File(file) = ask::send(run, &Question::Journal)? else { return None };
    let (start, _) = file.map(size_of::<Journal>(), libc::PROT_READ | libc::PROT_WRITE).ok()?;
    JOURNAL.store(start.cast(), Relaxed);
    WRITER.store(thread_id(), Relaxed);
    Some(())
}

fn now() -> Option<Stamp> {
    let mut line = [0; 16];
    let len = open_to_read(libc::AT_FDCWD, NEWEST_ID_FILE.as_ptr()).ok()?.read_at(0, &mut line);
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: there is room for the answer. libc's own function may be libfaketime's.
    unsafe { raw::call(libc::SYS_clock_gettime, args![libc::CLOCK_BOOTTIME, &raw mut time]) }.ok()?;
    Some(Stamp {
        nanoseconds_since_boot: time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64,
        newest_id: journal::newest_id(line.get(..len)?)?,
    })
}
