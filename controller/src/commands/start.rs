//! `testfence start`

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use testfence_policy::table::status;

use super::stop::Note;
use crate::config::{self, Settings};
use crate::error::{self, Doing, Error, Result};
use crate::guard::{Answer, Guard};
use crate::report::{self, Outcome, Output};
use crate::run::environment::Variable;
use crate::run::files;
use crate::run::setup::{Lanes, Setup};
use crate::{lanes, os, text};

/// GitHub refuses this one, and the shim adds it at each exec anyway.
const NOT_FOR_GITHUB: &str = "NODE_OPTIONS";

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
}

pub fn run(options: &Options) -> Result<u8> {
    if !matches!(options.lanes, lanes::Choice::Auto | lanes::Choice::Shim) {
        return Err(Error::own(
            "`start` has only the shim lane, since no variable can install seccomp; wrap the command for the kernel lane",
        ));
    }
    let settings = Settings::load(&options.policy)?;
    let run_id = files::new_run_id();
    let output = Output::prepare(&options.reports, &run_id, &settings.project)?;
    let (mut ready, tell) = UnixStream::pair().doing("make a socket pair")?;
    if os::fork().doing("start the controller")?.is_some() {
        drop(tell);
        let mut status = [error::status::OWN_ERROR];
        let _ = ready.read(&mut status);
        return Ok(status[0]);
    }

    os::name_controller();
    let (stops, stopped) = crossbeam_channel::unbounded();
    let (guard, variables) = Setup::new(settings, run_id.clone())?
        .open(Lanes { shim: true, kernel: None, stops: Some(stops) }, output.ledger())?;
    let note = Note::new(&run_id, options.reports.anchored(&guard.judge.policy.settings.project.cwd));
    let noted = note.leave_in(guard.files.directory()).doing("write the run's files");
    noted.and_then(|()| announce(&variables)).inspect_err(|_| guard.files.remove())?;
    let _ = writeln!(std::io::stderr(), "testfence: {STARTED}");
    os::detach();
    let _ = (&tell).write_all(&[0]);
    drop(tell);
    if let Ok(connection) = stopped.recv() {
        hand_over(&guard, run_id, &connection);
    }
    Ok(0)
}

fn announce(variables: &[Variable]) -> Result<()> {
    let (mut exports, mut for_github) = (String::new(), Vec::new());
    for variable in variables {
        let value = variable.applied_to(std::env::var_os(variable.name).as_deref());
        exports += &format!("export {}={}\n", variable.name, text::quoted(text::bytes(&value)));
        if variable.name != NOT_FOR_GITHUB && !text::bytes(&value).contains(&b'\n') {
            for_github.extend([variable.name.as_bytes(), b"=", text::bytes(&value), b"\n"].concat());
        }
    }
    if let Some(path) = std::env::var_os("GITHUB_ENV").filter(|path| !path.is_empty()) {
        let appended =
            File::options().append(true).create(true).open(&path).and_then(|mut file| file.write_all(&for_github));
        appended.doing(format_args!("append to GITHUB_ENV, {}", text::of(&path)))?;
    }
    super::print(&exports)
}

/// Ends the run, and gives its report to `testfence stop`.
fn hand_over(guard: &Guard, run_id: String, connection: &UnixStream) {
    guard.files.set_status(status::STOPPED);
    let outcome = Outcome {
        run_id,
        mode: guard.judge.policy.settings.mode,
        lanes: vec!["shim".to_owned()],
        tests: guard.blame.tests(),
        ..Outcome::default()
    };
    let report = guard.close().into_report(outcome);
    let file = guard.files.unnamed(|out| Ok(serde_json::to_writer(out, &report)?));
    guard.files.remove();
    // With no answer, `stop` says that the report is lost.
    let _ = file.and_then(|file| lanes::shim::send(connection, &Answer::File(file)));
}
