//! The library that `testfence auto` preloads. It starts each test runner under testfence, and leaves every other
//! program as it is.
//!
//! It looks at a command twice. The hooks on exec see a static runner, which loads no library. The constructor sees a
//! runner whose parent had no hooks, and a script's interpreter. The hooks run after `vfork`, so there is no heap and
//! no lock here.

// As for the shim: the crate is empty, except where controller/build.rs builds it as the library to preload.
#![cfg(any(testfence_preload, clippy))]
#![cfg_attr(panic = "abort", no_std)]

mod call;
mod files;
mod handover;
mod lists;
mod os;
mod preload;
mod scripts;
mod start;

#[cfg(panic = "abort")]
#[link(name = "c")]
unsafe extern "C" {}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: `abort` has no preconditions.
    unsafe { libc::abort() }
}
