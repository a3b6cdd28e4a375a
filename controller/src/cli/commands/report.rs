//! `testfence report`

use std::cmp::Reverse;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;

use crate::config::project::Project;
use crate::config::{self, Environment, Settings};
use crate::error::Result;
use crate::model::Report;
use crate::report::{self, Output};
use crate::state::files;
use crate::text;

#[derive(clap::Args)]
pub struct Options {
    /// The reports that --json wrote
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reports: report::Options,
}

pub fn run(options: &Options, environment: &Environment) -> Result<u8> {
    let project = Project::find(environment)?;
    // The merged report needs a new id, or `--json {run_id}.json` would overwrite a shard's file.
    let run_id = files::new_run_id();
    let mut reports = options.reports.clone();
    // Each report says which of its leaks were known, so the policy file matters only for an update.
    if reports.writes_baseline() && reports.baseline.is_none() {
        reports = reports.or_baseline_of(&Settings::for_project(&config::Options::default(), project.clone())?);
    }
    let output = Output::prepare(&reports, &run_id, &project)?.in_full();
    let read = options.files.iter().map(|path| Ok((path, report::read(path, &project)?)));
    let (reports, warnings) = without_repeats(read.collect::<Result<_>>()?);
    let mut merged = Report { run_id, ..report::merge(reports) };
    merged.warnings.extend(warnings);
    Ok(output.deliver(merged))
}

/// Drops the reports that add nothing, and returns the rest with warnings. A shell glob easily matches a copy of a
/// file, or the result of an earlier merge.
fn without_repeats(mut files: Vec<(&PathBuf, Report)>) -> (Vec<Report>, Vec<String>) {
    files.sort_by_key(|(_, report)| Reverse(report.shards.len()));
    // Only a hash of each leak's identity is kept, because there may be very many.
    let hasher = RandomState::new();
    let (mut runs, mut leaks) = (HashSet::new(), HashSet::new());
    let (mut kept, mut warnings) = (Vec::new(), Vec::new());
    for (path, report) in files {
        let shards = report.as_shards();
        let new_runs = shards.iter().filter(|&shard| runs.insert(shard.clone())).count();
        let new_leaks = report.leaks.iter().filter(|leak| leaks.insert(hasher.hash_one(leak.identity()))).count();
        if new_runs == 0 && new_leaks == 0 {
            warnings.push(format!("{} was left out, since another file has all that it holds", text::of(path)));
            continue;
        }
        if new_runs < shards.len() {
            warnings.push(format!("{} shares a run with another file, so its calls count twice", text::of(path)));
        }
        kept.push(report);
    }
    (kept, warnings)
}
