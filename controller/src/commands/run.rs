//! `testfence -- CMD`

use std::ffi::OsString;

use crate::config::{self, Settings};
use crate::error::Result;
use crate::lanes::Choice;
use crate::report::{self, Output};
use crate::run::controller::{self, Plan};
use crate::run::{files, front};

#[derive(clap::Args)]
pub struct Options {
    /// Which lanes check the calls
    #[arg(long, default_value = "auto")]
    lanes: Choice,
    /// The command to guard, and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    policy: config::Options,
    #[command(flatten)]
    reports: report::Options,
}

pub fn run(options: Options) -> Result<u8> {
    let settings = Settings::load(&options.policy)?;
    let run_id = files::new_run_id();
    let output = Output::prepare(&options.reports, &run_id, &settings.project)?;
    let plan = Plan { settings, run_id, lanes: options.lanes, command: options.command, ledger: output.ledger() };
    front::run(|front| controller::control(plan, front, |report| output.deliver(report)))
}
