//! Shared memory in which one thread leaves the messages that need no answer. The controller reads
//! it before it looks at any span, so a clean test costs no round trip.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32};

/// This file holds the newest process id in the reader's PID namespace.
pub const NEWEST_ID_FILE: &core::ffi::CStr = c"/proc/sys/kernel/ns_last_pid";

/// A power of two, so that the counts may wrap round.
const RING_LEN: u32 = 16 * 1024;
/// The message's length, and its [`Stamp`].
const HEAD_LEN: u32 = 16;

/// When a message was left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub nanoseconds_since_boot: u64,
    pub newest_id: i32,
}

/// The id in the text of [`NEWEST_ID_FILE`], or at the end of `/proc/loadavg`.
pub fn newest_id(line: &[u8]) -> Option<i32> {
    let digits = line.strip_suffix(b"\n")?.rsplit(|&byte| byte == b' ').next()?;
    digits.iter().try_fold(0_i32, |id, byte| id.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)? as i32))
}

/// A ring buffer with one writer and one reader. Any bit pattern is valid, and all zeros is an empty journal.
#[repr(C)]
pub struct Journal {
    /// How many bytes the thread has written, and how many of them the controller has read.
    written: AtomicU32,
    read: AtomicU32,
    ring: [AtomicU8; RING_LEN as usize],
}

impl Journal {
    fn slots(&self, start: u32) -> impl Iterator<Item = &AtomicU8> {
        (0..).map(move |offset| &self.ring[(start.wrapping_add(offset) % RING_LEN) as usize])
    }

    /// Returns `None` if there is no room. A writer that is killed halfway leaves no partial message.
    pub fn append(&self, stamp: Stamp, message: &[u8]) -> Option<()> {
        let (start, len) = (self.written.load(Relaxed), u16::try_from(message.len()).ok()?);
        let end = start.wrapping_add(HEAD_LEN + u32::from(len));
        if end.wrapping_sub(self.read.load(Acquire)) > RING_LEN {
            return None;
        }
        let head =
            u128::from(stamp.nanoseconds_since_boot) << 64 | u128::from(stamp.newest_id as u32) << 32 | u128::from(len);
        for (byte, slot) in head.to_ne_bytes().iter().chain(message).zip(self.slots(start)) {
            slot.store(*byte, Relaxed);
        }
        self.written.store(end, Release);
        Some(())
    }

    /// Passes each message that is there by now to `receive`, and frees its room.
    pub fn drain(&self, mut receive: impl FnMut(Stamp, &mut dyn Iterator<Item = u8>)) {
        let (start, end) = (self.read.load(Relaxed), self.written.load(Acquire));
        let len = end.wrapping_sub(start).min(RING_LEN);
        let mut bytes = self.slots(start).take(len as usize).map(|slot| slot.load(Relaxed)).peekable();
        while bytes.peek().is_some() {
            let head = u128::from_ne_bytes(core::array::from_fn(|_| bytes.next().unwrap_or(0)));
            let stamp = Stamp { nanoseconds_since_boot: (head >> 64) as u64, newest_id: (head >> 32) as i32 };
            receive(stamp, &mut bytes.by_ref().take(usize::from(head as u16)));
        }
        self.read.store(end, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_message_comes_back_once_and_whole_however_the_ring_and_its_counts_wrap() {
        let near_the_end = || AtomicU32::new(u32::MAX - RING_LEN);
        let journal = Journal {
            written: near_the_end(),
            read: near_the_end(),
            ring: [const { AtomicU8::new(0) }; RING_LEN as usize],
        };
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        for number in 0..1000 {
            let stamp = Stamp { nanoseconds_since_boot: u64::MAX - number, newest_id: number as i32 };
            let message = vec![number as u8; number as usize % 300];
            if journal.append(stamp, &message).is_none() {
                journal.drain(|stamp, message| received.push((stamp, Vec::from_iter(message))));
                assert!(journal.append(stamp, &message).is_some());
            }
            sent.push((stamp, message));
        }
        assert!(!received.is_empty() && journal.append(sent[0].0, &[0; RING_LEN as usize]).is_none());
        journal.drain(|stamp, message| received.push((stamp, Vec::from_iter(message))));
        assert_eq!(sent, received);
    }

    #[test]
    fn the_newest_id_is_the_last_word_of_a_whole_line() {
        let lines = [&b"7\n"[..], b"0.31 0.20 0.10 2/88 4194303\n", b"41", b"2/88\n"];
        assert_eq!(lines.map(newest_id), [Some(7), Some(4_194_303), None, None]);
    }
}
