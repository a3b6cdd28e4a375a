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
        static INTERPOSITION: $crate::os::macos::hooks::Interposition =
            $crate::os::macos::hooks::Interposition($hook as _, $real as _);
    };
}

/// Has the compiler check a hook's signature against the libc crate's declaration.
macro_rules! check_signature {
    (unchecked $($rest:tt)*) => {};
    ([$name:ident] $signature:ty) => {
        const _: $signature = libc::$name;
    };
}

/// Hooks each function under its name, and under the other symbols that follow as strings. The caller's
/// promises to libc make the body sound. Mark a function that the libc crate lacks with
/// `#[not_in_libc_crate]`.
macro_rules! hooks {
    ($(
        $(#[doc = $doc:literal])*
        $(#[not_in_libc_crate $($empty:tt)?])?
        fn $name:ident $(| $alias:literal)* ($($arg:ident: $type:ty),*) -> $returns:ty $body:block
    )*) => {$(
        check_signature!($(unchecked $($empty)?)? [$name] unsafe extern "C" fn($($type),*) -> $returns);
        hooks!(@each [stringify!($name) $(, $alias)*] ($($arg: $type),*) $returns, $body);
    )*};
    (@each [$($name:expr),+] $args:tt $returns:ty, $body:block) => {
        $(hooks!(@one $name, $args $returns, $body);)+
    };
    (@one $name:expr, ($($arg:ident: $type:ty),*) $returns:ty, $body:block) => {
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
    ($(
        $(#[doc = $doc:literal])*
        $(#[not_in_libc_crate $($empty:tt)?])?
        fn $name:ident $(| $alias:literal)* ($($arg:ident: $type:ty),*) => $($call:expr),+;
    )*) => {
        hooks! {$(
            $(#[not_in_libc_crate $($empty)?])?
            fn $name $(| $alias)* ($($arg: $type),*) -> core::ffi::c_int {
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
use crate::buffer::c_string;
use crate::guard::{self, Outcome};
use crate::os::Errno;

type CStrPtr = *const c_char;
type Pointer = *mut c_void;

/// An entry of the interpose table: the hook, then the function that it replaces.
#[repr(C)]
struct Interposition(*const (), *const ());

// SAFETY: only dyld reads it.
unsafe impl Sync for Interposition {}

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

/// Makes a call, unless a controller refuses it or has made it: a connect through a gate, or a move between shadow mode's
/// copy and another volume.
fn unless_settled(call: Option<Call>, real: impl FnOnce() -> c_int) -> c_int {
    match call.map(|call| guard::check(&call)) {
        Some(Outcome::Refused(errno)) => fail(errno, -1),
        Some(Outcome::Done) => 0,
        _ => real(),
    }
}

/// Returns `None` for a null or empty path, which the kernel refuses by itself.
///
/// # Safety
/// `path` must be null or a C string that outlives the result.
#[inline(never)]
unsafe fn at<'a>(dir: c_int, path: CStrPtr, follow: bool) -> Option<At<'a>> {
    // SAFETY: as the caller promises.
    unsafe { c_string(path) }.filter(|path| !path.is_empty()).map(|path| At::new(dir, path, follow))
}

fn change(change: Change, at: Option<At>) -> Option<Call> {
    Some(Call::Change(change, at?))
}
