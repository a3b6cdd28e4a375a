//! `TESTFENCE_LOG`: a line for each verdict, adapter message and decision about blame.
//!
//! Any layer writes to it with `log::debug!`. Secrets are masked here, once, for all of them.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use super::mask::Secrets;
use crate::config::Environment;
use crate::error::{Context, Result};
use crate::os::{self, Pid};
use crate::text;

pub const VARIABLE: &str = "TESTFENCE_LOG";

#[derive(clap::Args)]
#[group(id = "debugging")]
#[command(next_help_heading = "Reports")]
pub struct Options {
    /// Append a debug log to FILE: verdicts, adapters' messages, and why each leak got its test's name or none
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

struct Logger {
    file: File,
    began: Instant,
    secrets: Mutex<Secrets>,
}

static LOGGER: OnceLock<Logger> = OnceLock::new();

/// Does nothing unless a log was asked for.
pub fn start(options: &Options, environment: &Environment) -> Result<()> {
    let Some(path) = &options.log else { return Ok(()) };
    // Appending lets several runs share the file, as when each test binary is a run of its own.
    let opened = File::options().append(true).create(true).mode(0o600).open(path);
    let file = opened.context(format_args!("write the log {}", text::of(path)))?;
    let secrets = Secrets::of_variables(environment.iter()).into();
    log::set_logger(LOGGER.get_or_init(|| Logger { file, began: Instant::now(), secrets })).context("start the log")?;
    log::set_max_level(log::LevelFilter::Debug);
    Ok(())
}

/// Masks the values of this process's secret-looking variables too, from now on.
pub fn learn_secrets_of(pid: Pid) {
    let Some(logger) = LOGGER.get() else { return };
    for variable in os::environment(pid).unwrap_or_default() {
        if let Some((name, value)) = text::of_bytes(&variable).split_once('=') {
            logger.secrets().learn(name, value);
        }
    }
}

impl Logger {
    fn secrets(&self) -> MutexGuard<'_, Secrets> {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl log::Log for Logger {
    /// Some dependencies log too, which would only be noise.
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            let message = self.secrets().log_line(record.args().to_string());
            let seconds = self.began.elapsed().as_secs_f64();
            let line = format!("[{} {seconds:9.4}] {}\n", os::own_pid(), text::printable(&message));
            // One write keeps the line whole. A log that can't be written must not disturb the run.
            let _ = (&self.file).write_all(line.as_bytes());
        }
    }

    fn flush(&self) {}
}
