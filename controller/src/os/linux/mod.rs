//! Linux, by way of /proc.

mod files;
mod processes;
pub mod seccomp;
mod sockets;
pub mod threads;

pub use files::*;
pub use processes::*;
pub use sockets::*;

pub const PRELOAD_VARIABLE: &str = "LD_PRELOAD";
pub(super) const OWN_DESCRIPTORS: &str = "/proc/self/fd";
pub const LAST_SIGNAL: i32 = 64;
