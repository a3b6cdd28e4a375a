//! Drains a journal that a test has overwritten with any bytes, and then uses it as the shim does.

#![no_main]

use libfuzzer_sys::fuzz_target;
use testfence_policy::journal::{Journal, Stamp, newest_id};

const JOURNAL_LEN: usize = size_of::<Journal>();

fuzz_target!(|input: &[u8]| {
    assert!(newest_id(input).is_none_or(|id| id >= 0));

    let mut memory = [0_u8; JOURNAL_LEN];
    testfence_fuzz::read_at(input, 0, &mut memory);
    // SAFETY: a journal is made of atomic integers alone, so any bytes are a journal.
    let journal = unsafe { std::mem::transmute::<[u8; JOURNAL_LEN], Journal>(memory) };

    let mut drained_len = 0;
    journal.drain(|_, message| drained_len += message.count());
    assert!(drained_len <= JOURNAL_LEN);

    // Whatever the journal held, it must work as a new one does once it has been drained.
    let mut appended = Vec::new();
    for (newest_id, message) in (0..16).zip(input.split(|&byte| byte == b'\n')) {
        let stamp = Stamp { nanoseconds_since_boot: u64::MAX - message.len() as u64, newest_id };
        if journal.append(stamp, message).is_some() {
            appended.push((stamp, message.to_vec()));
        }
    }
    assert!(!appended.is_empty() || input.len() > JOURNAL_LEN / 2);
    let mut drained = Vec::new();
    journal.drain(|stamp, message| drained.push((stamp, Vec::from_iter(message))));
    assert_eq!(drained, appended);
});
