//! Everything that differs between operating systems, including the hooks.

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

/// The descriptor table in which `with_spare_descriptors` ran its job.
#[derive(PartialEq, Eq)]
pub enum DescriptorTable {
    Own,
    /// A helper thread's copy of the table. A descriptor that the job opened there means nothing to this
    /// thread.
    #[cfg_attr(target_os = "macos", allow(dead_code))]
    Temporary,
}
