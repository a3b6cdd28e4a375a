//! Opening a descriptor.

use core::ffi::{c_int, c_uint};

use libc::{AT_FDCWD, gid_t, uid_t};
use testfence_policy::call::Call;

use super::{CStrPtr, Pointer, at, fail};
use crate::guard::{self, Outcome};

/// Describes an open. Returns `None` if it needs no verdict.
///
/// # Safety
/// `path` must be null or a C string that outlives the result.
#[inline(never)]
pub unsafe fn open_call<'a>(dir: c_int, path: CStrPtr, flags: c_int) -> Option<Call<'a>> {
    // SAFETY: as the caller promises.
    let path = unsafe { at(dir, path, true) }?.path;
    let flags = if flags & libc::O_SYMLINK == 0 { flags } else { flags | libc::O_NOFOLLOW };
    (!is_own_descriptor(path)).then(|| Call::open(dir, path, flags))
}

/// Opening one of these paths is a `dup`, which gains no new right. The controller must not be asked, because
/// to it they would name its own descriptors.
fn is_own_descriptor(path: &[u8]) -> bool {
    matches!(path, b"/dev/stdin" | b"/dev/stdout" | b"/dev/stderr")
        || path.strip_prefix(b"/dev/fd/").is_some_and(|number| number.iter().all(u8::is_ascii_digit))
}

fn open(call: Option<Call>, real: impl FnOnce() -> c_int) -> c_int {
    match call.as_ref().map_or(Outcome::Cleared, guard::check) {
        Outcome::Cleared | Outcome::Deferred | Outcome::Done => real(),
        Outcome::Refused(errno) => fail(errno, -1),
        Outcome::Answered(file) => file.release(),
    }
}

/// Hooks functions that end in a variadic mode. On x86-64 that arrives as a fixed argument would. On
/// arm64 it is on the stack, so the hook starts by loading it into the next register.
macro_rules! variadic {
    ($(
        $(#[not_in_libc_crate $($empty:tt)?])?
        fn $name:ident $(| $alias:literal)* ($($arg:ident: $type:ty),*), mode in $register:literal => $call:expr;
    )*) => {$(
        check_signature!($(unchecked $($empty)?)? [$name] unsafe extern "C" fn($($type),*, ...) -> c_int);
        variadic!(@each [stringify!($name) $(, $alias)*] ($($arg: $type),*) $register $call);
    )*};
    (@each [$($name:expr),+] $args:tt $register:literal $call:expr) => {
        $(variadic!(@one $name, $args $register $call);)+
    };
    (@one $name:expr, ($($arg:ident: $type:ty),*) $register:literal $call:expr) => {
        const _: () = {
            unsafe extern "C" {
                #[link_name = $name]
                fn real($($arg: $type),*, ...) -> c_int;
            }
            #[allow(unsafe_op_in_unsafe_fn)]
            unsafe extern "C" fn with_mode($($arg: $type),*, mode: c_int) -> c_int {
                open($call, || real($($arg),*, mode))
            }
            #[unsafe(naked)]
            unsafe extern "C" fn hook() {
                #[cfg(target_arch = "aarch64")]
                core::arch::naked_asm!(concat!("ldr ", $register, ", [sp]"), "b {}", sym with_mode);
                #[cfg(target_arch = "x86_64")]
                core::arch::naked_asm!("jmp {}", sym with_mode);
            }
            interpose!(hook, real);
        };
    };
}

variadic! {
    fn open | "open$NOCANCEL" (path: CStrPtr, flags: c_int), mode in "w2" => open_call(AT_FDCWD, path, flags);
    fn openat | "openat$NOCANCEL" (dir: c_int, path: CStrPtr, flags: c_int), mode in "w3" =>
        open_call(dir, path, flags);
    #[not_in_libc_crate]
    fn open_dprotected_np (path: CStrPtr, flags: c_int, class: c_int, protection: c_int), mode in "w4" =>
        open_call(AT_FDCWD, path, flags);
    #[not_in_libc_crate]
    fn openat_dprotected_np (dir: c_int, path: CStrPtr, flags: c_int, class: c_int, protection: c_int), mode in "w5" =>
        open_call(dir, path, flags);
    // The system's SQLite opens its databases with these two.
    #[not_in_libc_crate]
    fn guarded_open_np (path: CStrPtr, guard: Pointer, kinds: c_uint, flags: c_int), mode in "w4" =>
        open_call(AT_FDCWD, path, flags);
    #[not_in_libc_crate]
    fn guarded_open_dprotected_np (
        path: CStrPtr, guard: Pointer, kinds: c_uint, flags: c_int, class: c_int, protection: c_int
    ), mode in "w6" => open_call(AT_FDCWD, path, flags);
}

checked! {
    /// Behind `openx_np`.
    #[not_in_libc_crate]
    fn __open_extended (path: CStrPtr, flags: c_int, user: uid_t, group: gid_t, mode: c_int, list: Pointer) =>
        open_call(AT_FDCWD, path, flags);
}
