//! Reads the id of a child from the `subprocess.Popen` that started it.
//!
//! With a timeout, `subprocess.run` sleeps between looks at its child, so its system call does not say which that is.

use super::{Reader, TYPE};

/// Up to 3.12, attributes are in the order in which they were set, and `pid` is among the first.
const ATTRIBUTES: u64 = 12;
/// The offset of an `int`'s lowest 30 bits.
const INT_DIGIT: u64 = 24;
/// The offset of the values in a `dict` that shares its keys, as an instance's does.
const DICT_VALUES: u64 = 40;

impl Reader<'_> {
    /// The numbers among the attributes of a method's `self`. `int_type` is the address of the type `int`.
    pub(super) fn numbers_in_self(&self, frame: u64, minor: u8, int_type: u64) -> Option<Vec<u32>> {
        let thread = self.thread;
        let object = thread.word(frame, self.layout.frame_locals)? & !3;
        let values = match minor {
            ..=10 => thread.word(thread.word(object, 16)?, DICT_VALUES)?,
            11 => thread.word(object.checked_sub(32)?, 0)?,
            // The word is odd if it points to values, one byte short, and even if it points to a `dict`.
            12 => thread.word(object.checked_sub(24)?, 0).filter(|word| word & 1 == 1)?.checked_add(1)?,
            // The values follow the object's header, and a word whose first byte counts them.
            _ => object.checked_add(24)?,
        };
        let count = if minor <= 12 { ATTRIBUTES } else { thread.word(object, 16)? & 0xff };
        let values = thread.words(values, count)?.into_iter();
        let ints = values.filter(|&value| thread.word(value, TYPE) == Some(int_type));
        Some(ints.filter_map(|int| thread.int(int, INT_DIGIT)).map(|digit| digit as u32).collect())
    }
}
