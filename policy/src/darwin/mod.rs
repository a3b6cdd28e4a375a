//! What the shim and the controller must agree on about macOS programs. It builds on every system,
//! so that it can be tested without a Mac.

mod image;
mod launchers;
mod script;
mod signature;
#[cfg(test)]
mod tests;
mod twin;

pub use image::{Cpu, Image, Obstacle, Slice};
pub use launchers::{Passage, is_make_for_tests};
pub use script::{SHEBANG_LEN, Shebang};
pub use twin::{FileVersion, PATH_KEY, TWIN_LINK, TWIN_PREFIX, TWIN_ROOT, name_original, original_of, twin_directory};

pub const INSERT_VARIABLE: &str = "DYLD_INSERT_LIBRARIES";
const SHIM_FILE: &[u8] = b"/libtestfence.dylib";

/// The libraries in a value of [`INSERT_VARIABLE`] that are not testfence's.
pub fn other_libraries(list: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    list.split(|&byte| byte == b':').filter(|path| !path.is_empty() && !path.ends_with(SHIM_FILE))
}

/// No process id is greater than 99,999.
const PID_BITS: u32 = 17;

/// An id for a thread other than the main one. As on Linux, it is enough to find the process; being
/// negative, it is never taken for one.
pub fn thread_id(pid: i32, number: u64) -> i32 {
    i32::MIN | (number as i32) << PID_BITS | pid
}

/// The process of a thread, or the process itself.
pub fn process_of(id: i32) -> i32 {
    if id < 0 { id & ((1 << PID_BITS) - 1) } else { id }
}
