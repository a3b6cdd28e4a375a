//! What GitHub Actions shows of a report.

mod annotations;
mod markdown;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use super::terminal;
use crate::config::Environment;
use crate::config::project::Project;
use crate::model::Report;
use crate::{os, text};

pub struct GitHub {
    pub is_in_actions: bool,
    summary: Option<PathBuf>,
}

impl GitHub {
    pub fn find(environment: &Environment) -> Self {
        Self {
            is_in_actions: environment.get("GITHUB_ACTIONS").is_some_and(|value| value == "true"),
            summary: environment.non_empty("GITHUB_STEP_SUMMARY").map(Into::into),
        }
    }

    /// The runner reads workflow commands from standard error too.
    pub fn annotate(&self, report: &Report, project: &Project) {
        let commands = if self.is_in_actions { annotations::render(report, project) } else { String::new() };
        if !commands.is_empty() {
            // A command must begin its line, and the tests may have left theirs unfinished.
            os::descriptors::print_error(format!("\n{commands}"));
        }
    }

    /// Appends to the step summary. The user did not ask for it, so a failure to write it does not fail the run.
    pub fn summarise(&self, report: &Report, project: &Project) {
        let Some(path) = &self.summary else { return };
        let file = File::options().append(true).create(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(markdown::render(report, project).as_bytes())) {
            terminal::say(&format!("can't append to GITHUB_STEP_SUMMARY, {}: {error}", text::of(path)));
        }
    }
}
