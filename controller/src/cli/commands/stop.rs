//! `testfence stop`
//!
//! This command runs under the shim, which refuses many calls once the controller is dead. So it uses rustix, which on
//! Linux bypasses libc and therefore the shim.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};
use serde::{Deserialize, Serialize};
use testfence_policy::patch::RUNS_VARIABLE;
use testfence_policy::wire::{LEAKED_FILE, Question, Request, SOCKET_FILE, TABLE_FILE};

use super::github_env;
use crate::config::Environment;
use crate::config::project::Project;
use crate::error::{Context, Error, Result};
use crate::model::Report;
use crate::report::{self, Output};
use crate::{os, state};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    reports: report::Options,
}

const RECORD_FILE: &str = "started";

/// What `start` leaves for `stop`, in the run's directory.
#[derive(Serialize, Deserialize)]
pub struct StartRecord {
    pub run_id: String,
    pub reports: report::Options,
    /// Whether the later steps of a GitHub job have the run's variables.
    #[serde(default)]
    pub is_in_github_env: bool,
}

impl StartRecord {
    pub fn write_to(&self, directory: &Path) -> io::Result<()> {
        let file = File::options().write(true).create_new(true).mode(0o600).open(directory.join(RECORD_FILE))?;
        Ok(serde_json::to_writer(file, self)?)
    }

    pub fn read_from(directory: &Path) -> Option<Self> {
        let file =
            rustix::fs::open(directory.join(RECORD_FILE), OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
        serde_json::from_reader(BufReader::new(File::from(file))).ok()
    }
}

pub fn run(options: &Options, environment: &Environment) -> Result<u8> {
    let Some(directory) = state::outer_runs(environment).pop() else {
        if environment.non_empty(RUNS_VARIABLE).is_some() {
            release_later_steps(environment);
        }
        return Err(Error::own(match environment.get(RUNS_VARIABLE) {
            Some(_) => {
                "there is no run to stop: it was stopped already, or its files were removed and it guards nothing"
            }
            None => "there is no run to stop; begin one with: eval \"$(testfence start)\"",
        }));
    };
    let not_ours = || Error::own("this run was not begun by your `testfence start`, so `stop` can't end it");
    let record = StartRecord::read_from(&directory).ok_or_else(not_ours)?;
    let connection = match connect(&directory) {
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
            // Without its directory, the run's variables do nothing.
            remove(&directory).context("remove the dead run's files")?;
            if record.is_in_github_env {
                release_later_steps(environment);
            }
            return Err(Error::own(
                "the controller died, so there is no report; until now, calls that needed a verdict were refused",
            ));
        }
        connection => connection.context("reach the controller")?,
    };
    // A bad report path must leave the run going, so that nothing is lost.
    let output =
        Output::prepare(&options.reports.clone().or(record.reports), &record.run_id, &Project::find(environment)?)?;
    let report = fetch_report(connection).context("get the report from the controller")?;
    // Without a report the run's directory is still there, and the next `stop` clears up.
    if record.is_in_github_env && report.is_some() {
        release_later_steps(environment);
    }
    Ok(output.deliver(report.ok_or_else(|| Error::own("the controller ended without giving its report"))?))
}

/// A failure here must not cost the report, or hide why there is none.
fn release_later_steps(environment: &Environment) {
    if let Err(error) = github_env::take_back(environment) {
        report::say(&format!("the later steps keep the run's variables: {error}"));
    }
}

fn connect(directory: &Path) -> io::Result<UnixStream> {
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(directory.join(SOCKET_FILE))?)?;
    Ok(socket.into())
}

fn fetch_report(mut connection: UnixStream) -> io::Result<Option<Report>> {
    let request = Request { pid: os::own_pid(), tid: os::own_pid(), question: Question::Stop };
    let frame = postcard::to_stdvec(&request).map_err(io::Error::other)?;
    connection.write_all(&[&(frame.len() as u32).to_le_bytes()[..], &frame].concat())?;
    let file = os::receive_file(&connection)?;
    file.map(|file| Ok(serde_json::from_reader(BufReader::new(File::from(file)))?)).transpose()
}

fn remove(directory: &Path) -> io::Result<()> {
    rustix::fs::unlink(directory.join(TABLE_FILE))?;
    rustix::fs::unlink(directory.join(SOCKET_FILE))?;
    rustix::fs::unlink(directory.join(RECORD_FILE))?;
    // Only a run that leaked has this file, and an adapter's files may leave the directory non-empty.
    let _ = rustix::fs::unlink(directory.join(LEAKED_FILE));
    let _ = rustix::fs::rmdir(directory);
    Ok(())
}
