//! `testfence attach` and `testfence attached-run`, which are hidden: the pytest plugin starts the first, and that
//! starts the second. Both have a socket as their standard input, and take their options from variables and from `auto`.

use crate::config;
use crate::lanes::Choice;
use crate::report::{self, debug_log};

#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
pub use self::linux::{attach, run};
#[cfg(not(target_os = "linux"))]
pub use self::{refuse as attach, refuse as run};

#[derive(clap::Args)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Options {
    #[arg(long, default_value = "auto")]
    lanes: Choice,
    #[command(flatten)]
    policy: config::Options,
    #[command(flatten)]
    isolation: config::RunOptions,
    #[command(flatten)]
    reports: report::Options,
    #[command(flatten)]
    log: debug_log::Options,
}

#[cfg(not(target_os = "linux"))]
pub fn refuse(_options: Options, _environment: &config::Environment) -> crate::error::Result<u8> {
    Err(crate::error::Error::own("a running program needs the kernel lane: only Linux has seccomp"))
}
