//! `testfence -- CMD`

use std::ffi::OsString;

use crate::config::{self, Environment, Settings};
use crate::error::{Error, Result};
use crate::lanes::Choice;
use crate::model::{Leak, Report, Unnamed};
use crate::report::debug_log;
use crate::report::{self, Ledger, Output};
use crate::run::controller::{self, Plan};
use crate::run::{front, tiers};
use crate::state::files;

const TAKEN_FOR_A_RUNNER: &str = "`testfence auto` guarded this command because it looks like a test run; \
                                  if it is none, and is meant to do this, put TESTFENCE_AUTO=off before it";

#[derive(clap::Args)]
pub struct Options {
    /// Which lanes check the calls
    #[arg(long, default_value = "auto")]
    lanes: Choice,
    /// The command to guard, and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    pub(super) command: Vec<OsString>,
    #[command(flatten)]
    pub(super) policy: config::Options,
    #[command(flatten)]
    pub(super) isolation: config::RunOptions,
    #[command(flatten)]
    pub(super) reports: report::Options,
    #[command(flatten)]
    pub(super) log: debug_log::Options,
    /// Whether `auto` has started this run.
    #[arg(skip)]
    pub(super) is_automatic: bool,
}

impl Options {
    /// Refuses `--strict true -- CMD`, which would run the program `true` and pass with no test run, and a `learn` that
    /// has slipped behind an option. A command that follows a `--` of its own is meant as it stands.
    pub fn check_command(&self, command_line: &[OsString]) -> Result<()> {
        let word_before = command_line.iter().rev().nth(self.command.len());
        if word_before.is_some_and(|word| word != "--")
            && self.command[0] == "learn"
            && self.command.contains(&"--".into())
        {
            return Err(Error::own("`learn` comes before the options: testfence learn [OPTIONS] -- CMD"));
        }
        if word_before.is_some_and(|word| word != "--")
            && let [first, second, ..] = &self.command[..]
            && second == "--"
            && let Some(value @ ("true" | "false")) = first.to_str()
        {
            return Err(Error::own(format!("a switch takes its value after an equals sign, as in --strict={value}")));
        }
        Ok(())
    }

    /// Runs the command, once or for each tier. `deliver` gets the report, and returns the status to exit with.
    pub(super) fn carry_out(
        &self,
        settings: &Settings,
        run_id: &str,
        ledger: impl Fn() -> Ledger,
        deliver: impl FnOnce(Report) -> u8,
    ) -> Result<u8> {
        let plan = || Plan {
            settings: settings.clone(),
            run_id: run_id.to_owned(),
            lanes: self.lanes,
            command: self.command.clone(),
            ledger: ledger(),
        };
        if self.isolation.all_tiers {
            return tiers::run_all(plan, deliver);
        }
        front::run(|front| controller::control(plan(), front, deliver))
    }
}

pub fn run(options: Options, environment: &Environment) -> Result<u8> {
    debug_log::start(&options.log, environment)?;
    let mut settings = Settings::load(&options.policy, environment)?;
    settings.run.apply(&options.isolation)?;
    let run_id = files::new_run_id();
    let output = Output::prepare(&options.reports.or_baseline_of(&settings), &run_id, &settings.project)?;
    let deliver = |mut report: Report| {
        // Any other leak, such as one by a build script under `cargo test`, shows that this is a real test run.
        let may_be_of_no_test_run = |leak: &Leak| {
            matches!(leak.unnamed.as_deref(), Some(Unnamed::NoKnownRunner | Unnamed::SilentAdapter { .. }))
        };
        let has_only_such_leaks = !report.leaks.is_empty() && report.leaks.iter().all(may_be_of_no_test_run);
        if options.is_automatic && report.tests.is_empty() && has_only_such_leaks {
            report.warnings.push(TAKEN_FOR_A_RUNNER.to_owned());
        }
        output.deliver(report)
    };
    options.carry_out(&settings, &run_id, || output.ledger(), deliver)
}
