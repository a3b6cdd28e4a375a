//! The seam: all that differs between systems, the hooks included.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
pub use macos::*;
mod rights;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub i32);

/// Where the descriptors are that a job has opened.
#[derive(PartialEq, Eq)]
pub enum DescriptorTable {
    Own,
    /// In another thread's table, so that their numbers mean nothing to this one.
    #[cfg_attr(target_os = "macos", allow(dead_code))]
    Temporary,
}
