//! Copies of the variables that name the running test.
//!
//! Every question to the controller carries them. The shim can't look them up in `environ`, because a
//! `setenv` in another thread may free that list at any moment. So the hooks that change the
//! environment store a copy here.
//!
//! Each copy lives in a slot with a reference count. A writer fills a free slot and then publishes
//! it, and a reader holds a reference while it reads. Neither ever waits for the other.

use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize};

use crate::os;

pub static TESTFENCE_TEST: Variable = Variable::new(b"TESTFENCE_TEST");
pub static PYTEST_CURRENT_TEST: Variable = Variable::new(b"PYTEST_CURRENT_TEST");
pub static ALL: [&Variable; 2] = [&TESTFENCE_TEST, &PYTEST_CURRENT_TEST];

const SLOT_COUNT: usize = 16;
/// A longer value is cut short.
const MAX_VALUE_LEN: usize = 32 * 1024;

/// Mapped on first use, since most processes have neither variable.
static SLOTS: AtomicPtr<[Slot; SLOT_COUNT]> = AtomicPtr::new(null_mut());

/// All zeros is a free slot.
#[repr(C)]
struct Slot {
    references: AtomicUsize,
    len: AtomicUsize,
    bytes: [AtomicU8; MAX_VALUE_LEN],
}

pub struct Variable {
    pub name: &'static [u8],
    /// The slot with the current value, which this holds a reference to. Null if the variable is not set.
    current: AtomicPtr<Slot>,
}

/// A reference to a slot. No writer reuses the slot until this is dropped.
pub struct Value(&'static Slot);

impl Variable {
    const fn new(name: &'static [u8]) -> Self {
        Self { name, current: AtomicPtr::new(null_mut()) }
    }

    pub fn is_set(&self) -> bool {
        !self.current.load(SeqCst).is_null()
    }

    pub fn get(&self) -> Option<Value> {
        loop {
            // SAFETY: slots are never unmapped.
            let slot = unsafe { self.current.load(SeqCst).as_ref() }?;
            slot.references.fetch_add(1, SeqCst);
            let value = Value(slot);
            // A writer may have replaced the slot, and begun to reuse it, before the count went up.
            if core::ptr::eq(self.current.load(SeqCst), slot) {
                return Some(value);
            }
        }
    }

    /// If there is no room for the value, the variable counts as not set: no name is better than a stale one.
    pub fn set(&self, value: Option<&[u8]>) {
        let new = value.and_then(store).map_or(null_mut(), |slot| core::ptr::from_ref(slot).cast_mut());
        // SAFETY: slots are never unmapped.
        if let Some(old) = unsafe { self.current.swap(new, SeqCst).as_ref() } {
            drop(Value(old));
        }
    }
}

impl Value {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `AtomicU8` has the layout of `u8`, and nothing writes to a slot that a reader holds.
        unsafe { core::slice::from_raw_parts(self.0.bytes.as_ptr().cast(), self.0.len.load(Relaxed)) }
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        self.0.references.fetch_sub(1, SeqCst);
    }
}

/// Copies a value into a free slot, which is returned with one reference.
fn store(value: &[u8]) -> Option<&'static Slot> {
    let slot = slots()?.iter().find(|slot| slot.references.compare_exchange(0, 1, SeqCst, SeqCst).is_ok())?;
    slot.bytes.iter().zip(value).for_each(|(place, &byte)| place.store(byte, Relaxed));
    slot.len.store(value.len().min(MAX_VALUE_LEN), Relaxed);
    Some(slot)
}

/// Threads that race here each keep a mapping, which costs only address space.
fn slots() -> Option<&'static [Slot; SLOT_COUNT]> {
    if SLOTS.load(SeqCst).is_null() {
        SLOTS.store(os::map_zeroed(size_of::<[Slot; SLOT_COUNT]>())?.cast(), SeqCst);
    }
    // SAFETY: the mapping has this size, starts as zeros and is never unmapped.
    unsafe { SLOTS.load(SeqCst).as_ref() }
}
