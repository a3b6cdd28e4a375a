//! Linux, by way of /proc.

mod files;
pub mod handover;
mod journal;
mod moment;
mod mount_table;
pub mod mounts;
pub mod namespaces;
mod processes;
mod programs;
pub mod reader;
pub mod readers;
pub mod seccomp;
mod sockets;
pub mod threads;
pub mod yama;

use std::path::Path;
use std::process::Command;

pub use files::*;
pub use journal::Journal;
pub use moment::Moment;
pub use mount_table::MountTable;
pub use processes::*;
pub use programs::*;
pub use sockets::*;

pub const PRELOAD_VARIABLE: &str = "LD_PRELOAD";
pub(super) const OWN_DESCRIPTORS: &str = "/proc/self/fd";
pub const LAST_SIGNAL: i32 = 64;

/// Nothing here depends on the run.
pub fn begin_run(_directory: &Path, _shim: &Path) {}

/// The loader takes the shim into any program that has a loader.
pub fn fit_to_shim(command: Command, _path: Option<&Path>) -> Command {
    command
}
