//! `testfence start`

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use clap::Args;
use testfence_policy::wire::Reply;

use super::github_env;
use super::stop::StartRecord;
use crate::config::{self, Environment, RunOptions, Settings};
use crate::error::{self, Context, Error, Result};
use crate::gates::GATES;
use crate::guard::Guard;
use crate::model::{Mode, Outcome, ShadowMethod};
use crate::report::debug_log;
use crate::report::{self, Output};
use crate::rules::PolicyBuilder;
use crate::run::setup::{Lanes, OpenRun, Setup};
use crate::state::{RunResources, Variable, files};
use crate::{cli, lanes, os, text};

const STARTED: &str = "started; programs that begin with these variables are guarded until `testfence stop`";

#[derive(clap::Args)]
pub struct Options {
    /// Which lanes check the calls; variables can carry only the shim
    #[arg(long, default_value = "auto")]
    lanes: lanes::Choice,
    #[command(flatten)]
    policy: config::Options,
    #[command(flatten)]
    reports: report::Options,
    #[command(flatten)]
    log: debug_log::Options,
}

pub fn run(options: &Options, environment: &Environment) -> Result<u8> {
    if !matches!(options.lanes, lanes::Choice::Auto | lanes::Choice::Shim) {
        return Err(Error::own(
            "`start` has only the shim lane, since no variable can install seccomp; wrap the command for the kernel lane",
        ));
    }
    if cfg!(target_os = "macos") {
        return Err(Error::own(
            "`start` can't work on macOS, whose shells drop DYLD_INSERT_LIBRARIES; use `testfence -- COMMAND`",
        ));
    }
    debug_log::start(&options.log, environment)?;
    let mut settings = Settings::load(&options.policy, environment)?;
    if settings.mode == Mode::Shadow && settings.shadow != ShadowMethod::Auto {
        return Err(Error::own("`start` can make no private copy, since shadow mode needs a wrapped command"));
    }
    drop_unsupported_settings(&mut settings);
    let run_id = files::new_run_id();
    let reports = options.reports.or_baseline_of(&settings);
    let output = Output::prepare(&reports, &run_id, &settings.project)?;
    let (mut ready, ready_sender) = UnixStream::pair().context("make a socket pair")?;
    // The child becomes the controller. The parent waits until it is ready, and exits with the status that it sends.
    if os::fork().context("start the controller")?.is_some() {
        drop(ready_sender);
        let mut status = [error::status::OWN_ERROR];
        let _ = ready.read(&mut status);
        return Ok(status[0]);
    }

    os::name_controller();
    os::descriptors::raise_limit();
    let (stops, stopped) = crossbeam_channel::unbounded();
    let OpenRun { guard, databases, variables } =
        Setup::new(PolicyBuilder::new(settings)?, RunResources::create(environment)?, run_id.clone())?
            .open(Lanes { shim: true, kernel: None, stops: Some(stops) }, output.ledger())?;
    let record = StartRecord {
        run_id: run_id.clone(),
        reports: reports.anchored(&guard.settings().project.cwd),
        is_in_github_env: github_env::is_available(environment),
    };
    let saved = record.write_to(guard.files().directory()).context("write the run's files");
    saved.and_then(|()| export_variables(&variables, environment)).inspect_err(|_| guard.files().remove())?;
    report::say(STARTED);
    os::descriptors::detach();
    let _ = (&ready_sender).write_all(&[0]);
    drop(ready_sender);
    if let Ok(connection) = stopped.recv() {
        send_report(&guard, run_id, databases.finish(), &connection);
    }
    Ok(0)
}

/// Drops the settings that need a wrapped command, and tells the user which were dropped.
fn drop_unsupported_settings(settings: &mut Settings) {
    if settings.mode == Mode::Shadow {
        report::say("`start` blocks live writes, since shadow mode needs a wrapped command");
        settings.mode = Mode::Block;
    }
    let has_gate = GATES.iter().any(|gate| (gate.is_wanted)(settings));
    let Settings { run, env, project, .. } = settings;
    let has_limits = run.timeout.is_some() || run.max_memory.is_some();
    if !std::mem::take(env).is_empty() || run.isolate || run.drop_secrets || has_gate || has_limits {
        let gates: String = GATES.iter().map(|gate| format!(", {}", gate.table)).collect();
        report::say(&format!("`start` leaves out [isolate], [env]{gates} and [limits], which need a wrapped command"));
    }
    let options = RunOptions::augment_args(clap::Command::new("run"));
    for (name, _) in
        options.get_arguments().filter_map(|option| cli::variables::variable_of(option, &project.environment))
    {
        report::say(&format!("`start` leaves out {name}, which needs a wrapped command"));
    }
}

/// Prints the variables as shell `export` lines. Under GitHub Actions, also passes them to the later steps.
fn export_variables(variables: &[Variable], environment: &Environment) -> Result<()> {
    github_env::pass_on(variables, environment)?;
    let mut exports = String::new();
    for variable in variables {
        let value = variable.applied_to(environment.get(variable.name));
        exports += &format!("export {}={}\n", variable.name, text::quoted(text::bytes(&value)));
    }
    super::print(&exports)
}

/// Ends the run, and gives its report to `testfence stop`.
fn send_report(guard: &Guard, run_id: String, warnings: Vec<String>, connection: &UnixStream) {
    guard.stop();
    let outcome =
        Outcome { run_id, lanes: vec!["shim".to_owned()], tests: guard.tests(), warnings, ..Outcome::default() };
    let report = guard.close(outcome);
    let file = os::unnamed_file(|out| Ok(serde_json::to_writer(out, &report)?));
    guard.files().remove();
    // If this fails, `stop` gets no answer and says that the report is lost.
    let _ = file.and_then(|file| lanes::shim::send(connection, Reply::File, Some(&file)));
}
