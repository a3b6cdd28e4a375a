//! Keeps the detector in each child's list of libraries to preload, unless that would show.

use core::ffi::CStr;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use testfence_policy::auto::{PRELOAD_VARIABLE as PRELOAD, is_detector, libraries};

use crate::files::{self, Path};
use crate::lists::{List, value_of, with_list};
use crate::os;

/// Marks an environment to which the detector has added itself, and from which it must vanish as the program starts.
const HIDDEN: &CStr = c"TESTFENCE_AUTO_HIDDEN=1";

/// A copy of this library's path, since programs clear their environment or write their title over it. It is in `.data`,
/// because every exec would pay for a mapping of `.bss`.
#[cfg_attr(target_os = "linux", unsafe(link_section = ".data"))]
static OWN_PATH: [AtomicU8; 192] = [const { AtomicU8::new(0) }; 192];

/// It is empty until the constructor has run, and where something other than `testfence auto` has loaded the library.
pub fn own_path() -> &'static CStr {
    // SAFETY: `AtomicU8` has the layout of `u8`, the last byte is never written, and the others only by the constructor.
    unsafe { CStr::from_ptr(OWN_PATH.as_ptr().cast()) }
}

/// Notes this library's path, and takes it out of an environment that is not meant to have it.
///
/// # Safety
/// The list and its strings must be writable, and no other thread may be using them.
pub unsafe fn start(variables: List) {
    let preloaded = variables.value(PRELOAD).unwrap_or_default();
    let Some(own) = libraries(preloaded).find(|path| is_detector(path) && path.len() < OWN_PATH.len()) else { return };
    OWN_PATH.iter().zip(own).for_each(|(slot, &byte)| slot.store(byte, Relaxed));
    let Some(others) = preloaded.strip_suffix(own).filter(|_| variables.strings().any(|entry| entry == HIDDEN)) else {
        return;
    };
    let (array, count) = (variables.as_ptr().cast_mut(), variables.strings().count());
    let is_kept = |entry: &&CStr| *entry != HIDDEN && (!others.is_empty() || value_of(entry, PRELOAD).is_none());
    let kept = variables.strings().filter(is_kept).map(CStr::as_ptr).fuse();
    // SAFETY: as the caller promises. Entries only move towards the front.
    unsafe {
        // Go looks past the first null for the auxiliary vector, so no stale entry may be left there.
        for (index, entry) in kept.chain(core::iter::repeat(core::ptr::null())).take(count).enumerate() {
            array.add(index).write(entry);
        }
        if let Some(separator) = others.len().checked_sub(1) {
            others.as_ptr().cast_mut().add(separator).write(0);
        }
    }
}

/// Passes the closure the variables that a child should get. `find_program` gives the path of the child's program.
pub fn with_variables<T>(
    variables: List,
    find_program: &dyn Fn(&mut Path) -> Option<()>,
    with: &dyn Fn(List) -> T,
) -> T {
    // In a chroot or a sandbox, the loader would complain of the missing file at every start. dyld would end the program.
    let changed = match (has_detector(variables), files::exists(own_path())) {
        (false, true) => with_detector_added(variables, find_program, with),
        (true, false) => with_detector_removed(variables, with),
        _ => None,
    };
    changed.unwrap_or_else(|| with(variables))
}

pub fn has_detector(variables: List) -> bool {
    libraries(variables.value(PRELOAD).unwrap_or_default()).any(is_detector)
}

fn others(variables: List) -> impl Iterator<Item = &'static CStr> + Clone {
    variables.strings().filter(|entry| value_of(entry, PRELOAD).is_none())
}

/// For a launcher that filters the environment, as tox and `env -i` do.
#[cold]
#[inline(never)]
fn with_detector_added<T>(
    variables: List,
    find_program: &dyn Fn(&mut Path) -> Option<()>,
    with: &dyn Fn(List) -> T,
) -> Option<T> {
    let mut text = Path::new();
    find_program(&mut text)?;
    // Only a program that loads the detector gets rid of the added variables.
    if !os::loads_libraries(text.as_c_str()) {
        return None;
    }
    let preloaded = variables.value(PRELOAD);
    let separator: &[u8] = if preloaded.is_some() { b":" } else { b"" };
    text.set(&[PRELOAD.as_bytes(), b"=", preloaded.unwrap_or_default(), separator, own_path().to_bytes()])?;
    with_list([text.as_c_str(), HIDDEN].into_iter().chain(others(variables).map(|entry| -> &CStr { entry })), with)
}

#[cold]
#[inline(never)]
pub fn with_detector_removed<T>(variables: List, with: &dyn Fn(List) -> T) -> Option<T> {
    let mut text = Path::new();
    for path in libraries(variables.value(PRELOAD).unwrap_or_default()).filter(|path| *path != own_path().to_bytes()) {
        if text.is_empty() { text.set(&[PRELOAD.as_bytes(), b"="]).map(drop) } else { text.push(b":") }?;
        text.push(path)?;
    }
    let entry = Some(text.as_c_str()).filter(|entry| !entry.is_empty());
    with_list(entry.into_iter().chain(others(variables).map(|entry| -> &CStr { entry })), with)
}
