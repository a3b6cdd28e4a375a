//! Temporary memory that lasts for one call, since the shim has no heap.

use core::ffi::c_char;
use core::mem::MaybeUninit;

use crate::environ::CStrList;
use crate::os;

/// A function that passes byte strings to a writer, in order. It must pass the same ones each time it is
/// called.
pub type WritePieces<'a> = &'a dyn Fn(&mut dyn FnMut(&[u8]));

/// Passes `len` aligned bytes to the closure. They are on the stack where possible, because a mapping that a
/// child of `vfork` makes would stay behind in its parent.
pub fn with_memory<T>(len: usize, with: impl FnOnce(*mut u8) -> T) -> Option<T> {
    #[inline(never)]
    fn on_stack<const WORDS: usize>(with: &mut dyn FnMut(*mut u8)) {
        // `black_box` keeps the optimiser from inlining the closure once for each size.
        core::hint::black_box(with)(MaybeUninit::<[usize; WORDS]>::uninit().as_mut_ptr().cast());
    }
    let (mut with, mut result) = (Some(with), None);
    let mut once = |buffer| result = with.take().map(|with| with(buffer));
    match len {
        ..=1024 => on_stack::<128>(&mut once),
        1025..=2048 => on_stack::<256>(&mut once),
        2049..=4096 => on_stack::<512>(&mut once),
        _ => os::with_mapped(len, &mut once),
    }
    result
}

/// Joins the pieces and passes the result to the closure. A NUL follows it in memory.
pub fn with_joined<T>(pieces: WritePieces, with: impl FnOnce(&[u8]) -> T) -> Option<T> {
    #[inline(never)]
    fn join(pieces: WritePieces, with: &mut dyn FnMut(&[u8])) {
        let mut len = 0;
        pieces(&mut |piece| len += piece.len());
        with_memory(len + 1, |buffer| {
            let mut filled = 0;
            // SAFETY: no more is written than there is room for, and only that much is read.
            with(unsafe {
                pieces(&mut |piece| {
                    let count = piece.len().min(len - filled);
                    buffer.add(filled).copy_from_nonoverlapping(piece.as_ptr(), count);
                    filled += count;
                });
                buffer.add(filled).write(0);
                core::slice::from_raw_parts(buffer, filled)
            });
        });
    }
    let (mut with, mut result) = (Some(with), None);
    join(pieces, &mut |text| result = with.take().map(|with| with(text)));
    result
}

/// Passes a null-terminated array of these strings to the closure.
pub fn with_list<T>(words: impl Iterator<Item = *const c_char> + Clone, with: impl FnOnce(CStrList) -> T) -> Option<T> {
    let count = words.clone().count();
    with_memory((count + 1) * size_of::<*const c_char>(), |buffer| {
        for (index, word) in words.take(count).chain([core::ptr::null()]).enumerate() {
            // SAFETY: the buffer is aligned, and has room for every word and the null.
            unsafe { buffer.cast::<*const c_char>().add(index).write(word) };
        }
        with(buffer.cast_const().cast())
    })
}
