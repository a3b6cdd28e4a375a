//! `testfence learn`

use super::run;
use crate::config::defaults::Set;
use crate::config::{self, Environment, Settings};
use crate::error::Result;
use crate::model::Mode;
use crate::report::{self, Learning, debug_log};
use crate::state::files;

#[derive(clap::Args)]
#[group(id = "learn")]
pub struct Options {
    /// Save the policy and the baseline
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    pub run: run::Options,
}

pub fn run(Options { write, run: options }: &Options, environment: &Environment) -> Result<u8> {
    debug_log::start(&options.log, environment)?;
    let only_file = config::Options { config: options.policy.config.clone(), ..config::Options::default() };
    let of_files = Settings::load(&only_file, environment)?;
    let defaults = options.policy.defaults.or((!of_files.has_chosen_set).then_some(Set::Second));
    // Whatever mode a variable or the file asks for, this command must change nothing live.
    let policy = config::Options { mode: Some(Mode::Shadow), defaults, ..options.policy.clone() };
    let mut settings = Settings::for_project(&policy, of_files.project.clone())?;
    settings.run.apply(&options.isolation)?;
    let run_id = files::new_run_id();
    let learning = Learning::prepare(&options.reports, *write, &run_id, &settings, &of_files)?;
    if *write && (options.policy.changes_rules() || settings.run.isolate != of_files.run.isolate) {
        report::say("the options of this run are not saved, so add them to the policy if the tests need them");
    }
    options.carry_out(&settings, &run_id, || learning.ledger(), |report| learning.deliver(report))
}
