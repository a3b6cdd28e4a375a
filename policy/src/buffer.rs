//! Byte strings that need no heap.

use core::ffi::CStr;

/// Room for a usual path. A longer one goes to the judge, so that small stacks stay safe.
pub type PathBuffer = Buffer<768>;

/// A byte string of fewer than `N` bytes. An operation that would overflow it returns `None`.
pub struct Buffer<const N: usize> {
    len: usize,
    bytes: [u8; N],
}

impl<const N: usize> Default for Buffer<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> Buffer<N> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { len: 0, bytes: [0; N] }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn push(&mut self, text: &[u8]) -> Option<()> {
        self.splice(self.len, self.len, text)
    }

    /// Replaces the content with these pieces, one after another.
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
        if tail > 0 {
            self.bytes.copy_within(end..self.len, start + text.len());
        }
        self.bytes[start..start + text.len()].copy_from_slice(text);
        self.len = len;
        Some(())
    }

    /// Replaces the content with what `write` puts into the slice. It returns how many bytes that is.
    pub fn fill(&mut self, write: impl FnOnce(&mut [u8]) -> Option<usize>) -> Option<()> {
        self.len = 0;
        self.len = write(&mut self.bytes).filter(|&len| len < N)?;
        Some(())
    }

    /// The content as a C string.
    pub fn as_c_str(&mut self) -> &CStr {
        self.bytes[self.len] = 0;
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }

    /// Passes the first `len` bytes to the closure as a C string.
    pub fn with_prefix<T>(&mut self, len: usize, with: impl FnOnce(&CStr) -> T) -> T {
        let end = len.min(self.len);
        let replaced = core::mem::replace(&mut self.bytes[end], 0);
        let result = with(CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default());
        self.bytes[end] = replaced;
        result
    }
}

/// All that follows the last slash of a path.
pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}
