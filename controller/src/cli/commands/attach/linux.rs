//! Works out the settings for a program that is already running.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use super::Options;
use crate::cli::{self, Command};
use crate::config::{Environment, Settings};
use crate::error::{Context, Error, Result};
use crate::lanes::Choice;
use crate::report::{self, Output, debug_log};
use crate::run::attached::controller::{self, Plan};
use crate::run::attached::resident;
use crate::state::files;

pub fn attach(options: Options, environment: &Environment) -> Result<u8> {
    let program = socket()?;
    let options = options_of_auto(environment)?.unwrap_or(options);
    resident::start(program, &settings(&options, environment)?).map(|()| 0)
}

pub fn run(options: Options, environment: &Environment) -> Result<u8> {
    let resident = socket()?;
    let options = options_of_auto(environment)?.unwrap_or(options);
    debug_log::start(&options.log, environment)?;
    let settings = settings(&options, environment)?;
    // A ceiling would end the caller's whole program, perhaps while it stands at a breakpoint.
    if settings.run.timeout.is_some() || settings.run.max_memory.is_some() {
        report::say("this run leaves out the limits on time and memory, which need a wrapped command");
    }
    let run_id = files::new_run_id();
    let output = Output::prepare(&options.reports.or_baseline_of(&settings), &run_id, &settings.project)?;
    let plan = Plan { settings, run_id, wants_shim: options.lanes.wants_shim(), output };
    controller::control(plan, &resident).map(|()| 0)
}

/// Below `testfence auto`, its options hold for this run as for any other.
fn options_of_auto(environment: &Environment) -> Result<Option<Options>> {
    let Some(flags) = super::super::auto::inherited_flags(environment)? else { return Ok(None) };
    let words = ["testfence".into(), "attach".into()].into_iter().chain(flags);
    match cli::parse_words(words.collect(), environment)? {
        Command::Attach(options) => Ok(Some(options)),
        _ => Ok(None),
    }
}

fn settings(options: &Options, environment: &Environment) -> Result<Settings> {
    if options.lanes == Choice::Shim {
        return Err(Error::own("a running program needs the kernel lane, which `--lanes shim` turns off"));
    }
    if options.isolation.all_tiers {
        return Err(Error::own("a running program can't be run once for each tier; choose one with TESTFENCE_TIER"));
    }
    let mut settings = Settings::load(&options.policy, environment)?;
    settings.run.apply(&options.isolation)?;
    Ok(settings)
}

fn socket() -> Result<UnixStream> {
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().context("use standard input")?);
    match socket.local_addr() {
        Ok(_) => Ok(socket),
        Err(_) => Err(Error::own("this command is only for the pytest plugin; use `testfence -- COMMAND`")),
    }
}
