//! What the shim and the controller must agree on about macOS programs. It builds on every system,
//! so that it can be tested without a Mac.

mod image;
mod script;
mod signature;
#[cfg(test)]
mod tests;

pub use image::{Cpu, Image, Obstacle, Slice};
pub use script::{SHEBANG_LEN, Shebang};

pub const INSERT_VARIABLE: &str = "DYLD_INSERT_LIBRARIES";
const SHIM_FILE: &[u8] = b"/libtestfence.dylib";

/// The link, in a twin's directory, to the twin itself.
pub const TWIN_LINK: &str = "program";

/// The directory, beside the runs' own, for a system program's *twin*: a copy that the shim can
/// enter. The name changes when an update replaces the program.
pub fn twin_directory(inode: u64, size: u64, modified: i64) -> [u8; 21] {
    let mix = |hash: u64, value: &u64| (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let hash = [inode, size, modified as u64].iter().fold(0, mix);
    let mut name = *b"twin-0000000000000000";
    for (index, digit) in name.iter_mut().skip(b"twin-".len()).enumerate() {
        *digit = b"0123456789abcdef"[(hash >> (4 * index)) as usize & 15];
    }
    name
}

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
