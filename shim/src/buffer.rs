//! Byte strings without a heap.

use core::ffi::{CStr, c_char};
use core::mem::MaybeUninit;

/// Room for a usual path. A longer one goes to the controller, so that small stacks stay safe.
pub type PathBuffer = Buffer<768>;

/// A byte string of fewer than `N` bytes. An operation that would overflow it returns `None`.
pub struct Buffer<const N: usize> {
    len: usize,
    bytes: [MaybeUninit<u8>; N],
}

impl<const N: usize> Buffer<N> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { len: 0, bytes: [const { MaybeUninit::uninit() }; N] }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the first `len` bytes have been written.
        unsafe { core::slice::from_raw_parts(self.bytes.as_ptr().cast(), self.len) }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn push(&mut self, text: &[u8]) -> Option<()> {
        self.splice(self.len, self.len, text)
    }

    /// Makes the content these pieces, one after another.
    pub fn set(&mut self, pieces: &[&[u8]]) -> Option<&mut Self> {
        self.len = 0;
        pieces.iter().try_for_each(|piece| self.push(piece))?;
        Some(self)
    }

    /// Replaces the bytes from `start` to `end`.
    pub fn splice(&mut self, start: usize, end: usize, text: &[u8]) -> Option<()> {
        let tail = self.len.checked_sub(end)?;
        let len = start + text.len() + tail;
        if len >= N || start > end {
            return None;
        }
        let base = self.bytes.as_mut_ptr().cast::<u8>();
        // SAFETY: every range ends within `len` or the old length, and `text` is another allocation.
        unsafe {
            if tail > 0 {
                base.add(end).copy_to(base.add(start + text.len()), tail);
            }
            base.add(start).copy_from_nonoverlapping(text.as_ptr(), text.len());
        }
        self.len = len;
        Some(())
    }

    /// Makes the content whatever `write` puts into the room that it is given.
    ///
    /// # Safety
    /// `write` must return how many bytes it has written.
    pub unsafe fn fill(&mut self, write: impl FnOnce(*mut u8, usize) -> Option<usize>) -> Option<()> {
        self.len = 0;
        self.len = write(self.bytes.as_mut_ptr().cast(), N).filter(|&len| len < N)?;
        Some(())
    }

    /// The content as a C string, until the next change.
    pub fn terminated(&mut self) -> *const c_char {
        self.bytes[self.len].write(0);
        self.bytes.as_ptr().cast()
    }

    /// Lends the first `len` bytes as a C string.
    pub fn with_prefix<T>(&mut self, len: usize, with: impl FnOnce(*const c_char) -> T) -> T {
        let end = len.min(self.len);
        let kept = core::mem::replace(&mut self.bytes[end], MaybeUninit::new(0));
        let result = with(self.bytes.as_ptr().cast());
        self.bytes[end] = kept;
        result
    }
}

/// Whether a caller's pointer can be read. One into the first page is left to the kernel's `EFAULT`.
pub fn is_readable(address: usize) -> bool {
    (4096..isize::MAX as usize).contains(&address)
}

/// # Safety
/// `text` must be null or a C string that outlives the result.
pub unsafe fn c_text<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    is_readable(text as usize).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// The strings of an `argv` or an `envp`.
///
/// # Safety
/// `list` must be null or a null-terminated array of C strings that outlives the result.
pub unsafe fn c_list<'a>(list: *const *const c_char) -> impl Iterator<Item = &'a [u8]> + Clone {
    let most = if is_readable(list as usize) { usize::MAX } else { 0 };
    // SAFETY: as the caller promises; the walk ends at the null entry.
    (0..most).map_while(move |index| unsafe { c_text(*list.add(index)) })
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}
