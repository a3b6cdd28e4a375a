//! macOS, by way of libproc and sysctl. `docs/macos.md` lists what this assumes.

mod files;
pub mod handover;
mod journal;
mod kernel;
pub mod mounts;
pub mod namespaces;
mod orphans;
mod portable;
mod processes;
mod programs;
pub mod readers;
mod sockets;
pub mod threads;
mod twins;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use files::*;
pub use journal::Journal;
pub use orphans::{adopt_orphans, has_orphans};
pub use portable::look_up::addresses_of;
pub use portable::names::folded;
pub use processes::*;
pub use programs::{Way, beyond_the_shim, fit_to_detector, fit_to_shim, interpreter_of};
pub use sockets::*;
pub use twins::Twins;

pub const PRELOAD_VARIABLE: &str = testfence_policy::darwin::INSERT_VARIABLE;
pub(super) const OWN_DESCRIPTORS: &str = "/dev/fd";
pub const LAST_SIGNAL: i32 = 31; // C: NSIG - 1

/// The run that this process controls.
struct Run {
    directory: PathBuf,
    shim: PathBuf,
    began: Moment,
}

static RUN: OnceLock<Run> = OnceLock::new();

/// Its directory is how a run's orphans are known, and its shim is what twins are tried with.
pub fn begin_run(directory: &Path, shim: &Path) {
    RUN.get_or_init(|| Run { directory: directory.to_owned(), shim: shim.to_owned(), began: Moment::now() });
}
