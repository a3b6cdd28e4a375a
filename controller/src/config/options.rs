//! The flags that shape the policy.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Arg;

use super::defaults::Set;
use crate::model::{Mode, ShadowMethod};

/// Makes a boolean flag that is true when given alone, and accepts `=false` to override the file.
pub(super) trait Switch {
    fn switch(self) -> Self;
}

impl Switch for Arg {
    fn switch(self) -> Self {
        self.num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .value_name("BOOL")
            .hide_possible_values(true)
            .value_parser(clap::builder::BoolishValueParser::new())
    }
}

#[derive(clap::Args, Clone, Default)]
#[group(id = "policy")]
#[command(next_help_heading = "Policy")]
pub struct Options {
    /// The policy [default: the nearest testfence.toml, up to the project root]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// What a leak does. `tripwire` and `audit` really write; `shadow` writes to a copy [default: block]
    #[arg(long)]
    pub mode: Option<Mode>,
    /// How shadow mode makes its private copy [default: auto]
    #[arg(long, value_name = "METHOD")]
    pub shadow: Option<ShadowMethod>,
    /// Which set of built-in rules is enforced [default: 2, which only warns where CI is set]
    #[arg(long, value_name = "SET")]
    pub defaults: Option<Set>,
    /// Writing here is a leak
    #[arg(long, value_name = "PATH")]
    pub live: Vec<OsString>,
    /// Writing here is allowed
    #[arg(long, value_name = "PATH")]
    pub allow: Vec<OsString>,
    /// Reading here is a leak
    #[arg(long, value_name = "PATH")]
    pub live_read: Vec<OsString>,
    /// Reading here is allowed, though it is below a live root
    #[arg(long, value_name = "PATH")]
    pub allow_read: Vec<OsString>,
    /// Running this program is a leak. It may have words, as in 'docker system prune'
    #[arg(long, value_name = "NAME")]
    pub live_exec: Vec<OsString>,
    /// Running this program is allowed
    #[arg(long, value_name = "NAME")]
    pub allow_exec: Vec<OsString>,
    /// Connecting to this port, host:port, host, *.domain, CIDR block, socket or database's URL is a leak
    #[arg(long, value_name = "ADDR")]
    pub live_connect: Vec<OsString>,
    /// Connecting here is allowed
    #[arg(long, value_name = "ADDR")]
    pub allow_connect: Vec<OsString>,
    /// Every address off this machine is live, name servers included
    #[arg(long, switch())]
    pub offline: Option<bool>,
    /// The checkout is live too, except files that git ignores
    #[arg(long, switch())]
    pub protect_checkout: Option<bool>,
    /// Files from before the run that git can't restore are live
    #[arg(long, switch())]
    pub protect_data: Option<bool>,
    /// --offline, --protect-checkout, no reading of credentials, and no writing to other tools' caches
    #[arg(long, switch())]
    pub strict: Option<bool>,
    /// --strict, --isolate, --protect-data and --drop-secrets, with set 2 of the built-in rules
    #[arg(long, switch())]
    pub hermetic: Option<bool>,
    /// Let programs use io_uring, which no lane can see
    #[arg(long, switch())]
    pub allow_io_uring: Option<bool>,
}

impl Options {
    /// Whether an option makes something live or allowed.
    pub fn changes_rules(&self) -> bool {
        let lists = [&self.live, &self.allow, &self.live_read, &self.allow_read];
        let more_lists = [&self.live_exec, &self.allow_exec, &self.live_connect, &self.allow_connect];
        let switches = [self.offline, self.protect_checkout, self.protect_data, self.strict, self.hermetic];
        lists.iter().chain(&more_lists).any(|list| !list.is_empty()) || switches.iter().any(Option::is_some)
    }
}
