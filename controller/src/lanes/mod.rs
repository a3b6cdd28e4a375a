//! The two ways by which a call comes to the guard.

mod consent;
#[cfg_attr(not(target_os = "linux"), path = "no_kernel.rs")]
pub mod kernel;
pub mod shim;

use crate::error::{Error, Result};
use crate::os;

/// What stands before and after the cause, where the kernel lane was asked for in vain.
pub const NO_KERNEL_LANE: [&str; 2] = ["the kernel lane can't be had: ", "; use --lanes auto or --lanes shim"];

pub enum Kernel {
    On(kernel::Lane),
    Off,
    /// It is off for this reason, which the report must give. The thread that tried to install it is of no more use.
    Missing(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Choice {
    /// All that work here
    #[default]
    Auto,
    /// The preloaded library alone
    Shim,
    /// seccomp alone
    Kernel,
    /// Both, or an error
    Both,
}

impl Choice {
    pub fn wants_shim(self) -> bool {
        self != Self::Kernel
    }

    /// Puts the calling thread, and all that it starts, under the kernel lane if that is wanted.
    pub fn install_kernel(self, traps_reads: bool) -> Result<Kernel> {
        if self == Self::Shim || self == Self::Auto && !cfg!(target_os = "linux") {
            return Ok(Kernel::Off);
        }
        match kernel::Lane::install(traps_reads) {
            Ok(lane) => Ok(Kernel::On(lane)),
            Err(why) if self == Self::Auto => Ok(Kernel::Missing(why)),
            Err(why) => Err(Error::own(NO_KERNEL_LANE.join(&why))),
        }
    }
}

/// How many calls one lane judges at once. Each takes a few descriptors, so under a low limit callers queue instead.
fn most_threads() -> usize {
    (os::descriptors::limit() / 16).max(2)
}
