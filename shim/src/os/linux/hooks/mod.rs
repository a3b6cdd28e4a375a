//! The libc functions that the shim stands in for, by family.
//!
//! Most are a system call under another name, and say which: the shim, being last among preloads,
//! makes that call itself. The others check what libc is about to do, and then call libc.
//!
//! A variadic function is defined with fixed arguments, which Linux passes in the same places.

mod checked;
mod libc_calls;

/// Exports each function under all its names. The caller's promises to libc make the body sound.
///
/// The compiler checks each signature against the libc crate's declaration of the first name. The other
/// names are aliases of it. Mark a function that the crate lacks with `#[not_in_libc_crate]`. For a
/// variadic function, list the optional arguments after `; ...`.
macro_rules! hooks {
    ($(
        $(#[doc = $doc:literal])*
        $(#[not_in_libc_crate $($empty:tt)?])?
        fn $name:ident $(| $alias:ident)*
            ($($arg:ident: $type:ty),* $(; ... $($optional:ident: $optional_type:ty),+)?) -> $returns:ty $body:block
    )*) => {$(
        hooks!(@check $(unchecked $($empty)?)? [$name] ($($type),*) [$($($optional)+)?] $returns);
        hooks!(@each [$name $($alias)*] ($($arg: $type),* $($(, $optional: $optional_type)+)?) $returns, $body);
    )*};
    (@check unchecked $($rest:tt)*) => {};
    // The crate's list for musl is shorter, and one shim serves both libraries.
    (@check [$name:ident] ($($type:ty),*) [] $returns:ty) => {
        #[cfg(target_env = "gnu")]
        const _: unsafe extern "C" fn($($type),*) -> $returns = libc::$name;
    };
    (@check [$name:ident] ($($type:ty),*) [$($optional:ident)+] $returns:ty) => {
        #[cfg(target_env = "gnu")]
        const _: unsafe extern "C" fn($($type),*, ...) -> $returns = libc::$name;
    };
    (@each [$($name:ident)+] $args:tt $returns:ty, $body:block) => {
        $(hooks!(@one $name $args $returns, $body);)+
    };
    (@one $name:ident ($($arg:ident: $type:ty),*) $returns:ty, $body:block) => {
        #[unsafe(no_mangle)]
        #[allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]
        pub unsafe extern "C" fn $name($($arg: $type),*) -> $returns {
            /// Calls libc's function of this name, with these arguments or with others.
            #[allow(unused_macros)]
            macro_rules! real {
                () => { real!(($($arg),*)) };
                ($others:tt) => {{
                    static REAL: $crate::os::linux::hooks::libc_calls::NextSymbol =
                        $crate::os::linux::hooks::libc_calls::NextSymbol::new(concat!(stringify!($name), "\0"));
                    let function: unsafe extern "C" fn($($type),*) -> $returns = core::mem::transmute(REAL.address());
                    function $others
                }};
            }
            $body
        }
    };
}

/// Checks a system call, makes it, and returns as libc would.
macro_rules! sys {
    ($number:ident $(, $value:expr)*) => {
        $crate::os::linux::hooks::to_libc(
            $crate::os::linux::hooks::checked::call(libc::$number, $crate::os::linux::raw::args![$($value),*])
        ) as _
    };
}

mod attributes;
mod entries;
mod exec;
mod java_home;
mod offers;
mod open;
mod process;
mod sockets;
mod spawn;
mod streams;
mod temporary;

use super::raw::SyscallResult;
use crate::os::Errno;

type CStrPtr = *const core::ffi::c_char;
/// An `argv` or an `envp`, as the newer functions declare it.
type MutCStrList = *const *mut core::ffi::c_char;

/// Turns a result into libc's convention.
fn to_libc(result: SyscallResult) -> isize {
    result.map_or_else(|errno| fail(errno, -1), |value| value as isize)
}

fn fail<T>(errno: Errno, value: T) -> T {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() = errno.0 };
    value
}
