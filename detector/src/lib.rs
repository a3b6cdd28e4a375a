//! The library that `testfence auto` preloads. It starts each test runner under testfence, and leaves every other
//! program as it is.
//!
//! It looks at a command twice. The hooks on exec see a static runner, which loads no library. The constructor sees a
//! runner whose parent had no hooks, and a script's interpreter. The hooks run after `vfork`, so there is no heap and
//! no lock here.

// As for the shim: the crate is empty, except where controller/build.rs builds it as the library to preload.
#![cfg(all(any(testfence_preload, clippy), target_os = "linux"))]
#![cfg_attr(panic = "abort", no_std)]

mod debugger;
mod files;
mod handover;
mod hooks;
mod lists;
mod musl;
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

/// AddressSanitizer aborts if it is not the first library loaded, unless this option turns that check off.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const core::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
