//! An exec's lists of words and of variables.

use core::ffi::{CStr, c_char};
use core::mem::MaybeUninit;
use core::ptr::{null, null_mut};

/// A null-terminated array of C strings. Null counts as empty.
#[derive(Clone, Copy)]
pub struct List(*const *const c_char);

impl List {
    /// # Safety
    /// The array must stay as it is for as long as the list or any of its strings is used.
    pub unsafe fn new(array: *const *const c_char) -> Self {
        Self(array)
    }

    pub fn of_own_variables() -> Self {
        Self(crate::os::environment())
    }

    pub fn as_ptr(self) -> *const *const c_char {
        self.0
    }

    pub fn strings(self) -> impl Iterator<Item = &'static CStr> + Clone {
        let max_count = if self.0.is_null() { 0 } else { usize::MAX };
        // SAFETY: as promised to `new`. The walk ends at the null entry.
        (0..max_count).map_while(move |index| unsafe { (*self.0.add(index)).as_ref().map(|text| CStr::from_ptr(text)) })
    }

    pub fn words(self) -> impl Iterator<Item = &'static [u8]> + Clone {
        self.strings().map(CStr::to_bytes)
    }

    /// If a name occurs twice the loader uses the last, so this does too.
    pub fn value(self, name: &str) -> Option<&'static [u8]> {
        self.strings().filter_map(|entry| value_of(entry, name)).last()
    }
}

pub fn value_of<'a>(entry: &'a CStr, name: &str) -> Option<&'a [u8]> {
    entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

/// Passes a list of these strings to the closure. Returns `None` if there is no memory for it.
///
/// A short list is on the stack, because a mapping that a child of `vfork` makes would stay behind in its parent.
#[inline(never)]
pub fn with_list<'a, T>(strings: impl Iterator<Item = &'a CStr> + Clone, with: impl FnOnce(List) -> T) -> Option<T> {
    let mut on_stack = MaybeUninit::<[*const c_char; 384]>::uninit();
    let count = strings.clone().count();
    let len = (count + 1) * size_of::<*const c_char>();
    let needs_mapping = len > size_of_val(&on_stack);
    // SAFETY: either memory has room for each string's address and for the null, and is unmapped only after its use.
    unsafe {
        let mut memory = on_stack.as_mut_ptr().cast();
        if needs_mapping {
            let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            memory = libc::mmap(null_mut(), len, access, kind, -1, 0);
            if memory == libc::MAP_FAILED {
                return None;
            }
        }
        let array = memory.cast::<*const c_char>();
        for (index, string) in strings.take(count).map(CStr::as_ptr).chain([null()]).enumerate() {
            array.add(index).write(string);
        }
        let result = with(List(array));
        if needs_mapping {
            libc::munmap(memory, len);
        }
        Some(result)
    }
}
