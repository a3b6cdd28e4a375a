//! The libSystem functions that the shim stands in for, by family.
//!
//! Each checks the call and then lets libSystem make it. They are the entries of the library that
//! talks to the kernel: dyld also redirects the other system libraries' calls to those, so `fopen`,
//! `mkstemp`, `execvp` and `system` need no hook of their own.

/// Has dyld put `$hook` in the place of `$real`.
macro_rules! interpose {
    ($hook:ident, $real:ident) => {
        #[used]
        #[unsafe(link_section = "__DATA,__interpose")]
        static PAIR: $crate::os::macos::hooks::Pair = $crate::os::macos::hooks::Pair($hook as _, $real as _);
    };
}

/// Hooks each function under all its names. The caller's promises to libc cover the body.
macro_rules! hooks {
    ($($(#[$doc:meta])* fn $($name:literal)|+ ($($arg:ident: $type:ty),*) -> $returns:ty $body:block)*) => {
        $(hooks!(@each [$($name)+] ($($arg: $type),*) $returns, $body);)*
    };
    (@each [$($name:literal)+] $args:tt $returns:ty, $body:block) => {
        $(hooks!(@one $name $args $returns, $body);)+
    };
    (@one $name:literal ($($arg:ident: $type:ty),*) $returns:ty, $body:block) => {
        const _: () = {
            unsafe extern "C" {
                #[link_name = $name]
                fn real($($arg: $type),*) -> $returns;
            }
            #[allow(unsafe_op_in_unsafe_fn)]
            unsafe extern "C" fn hook($($arg: $type),*) -> $returns {
                /// Calls the real function with the same arguments.
                #[allow(unused_macros)]
                macro_rules! real {
                    () => { real($($arg),*) };
                }
                $body
            }
            interpose!(hook, real);
        };
    };
}

/// Hooks functions that return an `int`, each by saying which calls it amounts to.
macro_rules! checked {
    ($($(#[$doc:meta])* fn $($name:literal)|+ ($($arg:ident: $type:ty),*) => $($call:expr),+;)*) => {
        hooks! {$(
            fn $($name)|+ ($($arg: $type),*) -> core::ffi::c_int {
                $crate::os::macos::hooks::if_allowed(&[$($call),+], -1, || real!())
            }
        )*}
    };
}

mod attributes;
mod entries;
mod exec;
mod open;
mod process;
mod sockets;

use core::ffi::{c_char, c_int, c_void};

use testfence_policy::call::{At, Call, Change};

use super::system::replace_errno;
use crate::buffer::c_text;
use crate::guard;
use crate::os::Errno;

type Text = *const c_char;
type Pointer = *mut c_void;

/// An entry of the interpose table: the hook, then the function that it replaces.
#[repr(C)]
struct Pair(*const (), *const ());

// SAFETY: only dyld reads it.
unsafe impl Sync for Pair {}

fn fail<T>(errno: Errno, value: T) -> T {
    replace_errno(errno);
    value
}

#[inline(never)]
fn check_all(calls: &[Option<Call>]) -> Result<(), Errno> {
    calls.iter().flatten().try_for_each(guard::check_for_libc)
}

fn if_allowed<T>(calls: &[Option<Call>], failure: T, real: impl FnOnce() -> T) -> T {
    match check_all(calls) {
        Ok(()) => real(),
        Err(errno) => fail(errno, failure),
    }
}

/// `None` for a path that the kernel refuses by itself.
///
/// # Safety
/// `path` must be null or a C string that outlives the result.
#[inline(never)]
unsafe fn at<'a>(dir: c_int, path: Text, follow: bool) -> Option<At<'a>> {
    // SAFETY: as the caller promises.
    unsafe { c_text(path) }.filter(|path| !path.is_empty()).map(|path| At::new(dir, path, follow))
}

fn change(change: Change, at: Option<At>) -> Option<Call> {
    Some(Call::Change(change, at?))
}
