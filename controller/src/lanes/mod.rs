//! The two ways by which a call comes to the guard.

#[cfg_attr(not(target_os = "linux"), path = "no_kernel.rs")]
pub mod kernel;
pub mod pool;
pub mod shim;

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

    pub fn wants_kernel(self) -> bool {
        self != Self::Shim
    }
}
