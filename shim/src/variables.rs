//! Follows the changes to this process's own environment, without reading `environ`.
//!
//! libc changes that list under a lock of its own, and frees the old one. The shim may therefore read
//! it only before the first change, in a process with one thread, or to start a program with it,
//! where libc reads it too.

use core::ffi::{c_char, c_int};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU64};

use testfence_policy::call::Call;

use crate::buffer::c_string;
use crate::environ::{CStrList, value_in};
use crate::{guard, os, plain, runs, scratch, test_names};

/// The list that the process started with, which libc never frees. Null after `clearenv`.
static INITIAL: AtomicPtr<*const c_char> = AtomicPtr::new(null_mut());

/// The watched variables that have changed since the start. Each entry is zero, or the hash of a name
/// with [`IS_SET`] in its lowest bit. A name that finds no room is taken to be as it was at the start.
/// It is in `.data` for the same reason as the list of runs.
#[cfg_attr(target_os = "linux", unsafe(link_section = ".data"))]
static CHANGED: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
const IS_SET: u64 = 1;

/// Takes note of the environment before anything has changed it.
///
/// # Safety
/// `initial` must be null or a list of C strings that is never freed.
pub unsafe fn start(initial: CStrList) {
    INITIAL.store(initial.cast_mut(), Relaxed);
    for variable in test_names::ALL {
        variable.set(initial_value(variable.name));
    }
}

pub fn initial_value(name: &[u8]) -> Option<&'static [u8]> {
    // SAFETY: as the caller of `start` promised.
    unsafe { value_in(INITIAL.load(Relaxed), name) }
}

/// # Safety
/// `name` and `value` must each be null or a C string.
pub unsafe fn before_setenv(name: *const c_char, value: *const c_char, replace: c_int) {
    // SAFETY: as the caller promises.
    if let (Some(name), Some(value)) = unsafe { (c_string(name), c_string(value)) } {
        change(name, Some(value), replace != 0);
    }
}

/// # Safety
/// `name` must be null or a C string.
pub unsafe fn before_unsetenv(name: *const c_char) {
    // SAFETY: as the caller promises.
    if let Some(name) = unsafe { c_string(name) } {
        change(name, None, true);
    }
}

/// An entry with no `=` removes the variable.
///
/// # Safety
/// `entry` must be null or a C string.
pub unsafe fn before_putenv(entry: *const c_char) {
    // SAFETY: as the caller promises.
    if let Some(entry) = unsafe { c_string(entry) } {
        let mut parts = entry.splitn(2, |&byte| byte == b'=');
        change(parts.next().unwrap_or_default(), parts.next(), true);
    }
}

#[cfg(target_os = "linux")]
pub fn before_clearenv() {
    runs::start();
    INITIAL.store(null_mut(), Relaxed);
    CHANGED.iter().for_each(|entry| entry.store(0, Relaxed));
    test_names::ALL.iter().for_each(|variable| variable.set(None));
}

fn change(name: &[u8], value: Option<&[u8]>, replaces: bool) {
    runs::start();
    for variable in test_names::ALL {
        if variable.name == name && (replaces || !variable.is_set()) {
            variable.set(value);
        }
    }
    let is_watched = !plain::is_plain(&Call::SetVariable(name));
    if !is_watched || !replaces && is_set(name) {
        return;
    }
    record(name, value.is_some());
    match value {
        Some(value) => {
            let pieces = [name, b"=", value];
            scratch::with_joined(&|write| pieces.into_iter().for_each(write), |entry| {
                guard::notify(&Call::SetVariable(entry))
            });
        }
        None => guard::notify(&Call::SetVariable(name)),
    }
}

/// Whether a watched variable is set.
fn is_set(name: &[u8]) -> bool {
    // Where it is safe, `environ` is the better witness, because programs also assign to it directly.
    if os::is_single_threaded() {
        // SAFETY: libc keeps it a list of C strings, and there is no other thread to change it.
        return unsafe { value_in(os::environment(), name) }.is_some();
    }
    let hash = hash(name);
    match CHANGED.iter().map(|entry| entry.load(Relaxed)).find(|entry| entry & !IS_SET == hash) {
        Some(entry) => entry & IS_SET != 0,
        None => initial_value(name).is_some(),
    }
}

fn record(name: &[u8], is_set: bool) {
    let hash = hash(name);
    let new = hash | u64::from(is_set);
    for entry in &CHANGED {
        match entry.compare_exchange(0, new, Relaxed, Relaxed) {
            Ok(_) => return,
            Err(old) if old & !IS_SET == hash => return entry.store(new, Relaxed),
            Err(_) => {}
        }
    }
}

/// FNV-1a, shifted to leave room for [`IS_SET`].
fn hash(name: &[u8]) -> u64 {
    name.iter().fold(0xcbf2_9ce4_8422_2325, |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
        << 1
}
