//! Sends a finished report to the terminal, to GitHub Actions and to the files that were asked for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::baseline::{self, Baseline};
use super::destination::Destination;
use super::formats::Format;
use super::github::GitHub;
use super::ledger::KnownLeaks;
use super::terminal::{self, Detail};
use super::{Ledger, Options, test_files};
use crate::config::project::Project;
use crate::error::{Error, Result, status};
use crate::model::Report;
use crate::text;

pub struct Output {
    project: Project,
    detail: Detail,
    files: Vec<(&'static Format, Destination)>,
    baseline: Option<Arc<Baseline>>,
    /// The baseline's file, if it is to be updated.
    update: Option<Destination>,
    prunes: bool,
    github: GitHub,
}

impl Output {
    /// Reads the baseline and checks the output files, so that a bad path fails before the tests run.
    pub fn prepare(options: &Options, run_id: &str, project: &Project) -> Result<Self> {
        let Options { files, baseline, prune_baseline, .. } = options.anchored(&project.cwd);
        let update_baseline = options.writes_baseline();
        let baseline = baseline.map(PathBuf::from);
        let with_run_id =
            |path: &Path| path.to_str().map_or(path.to_owned(), |path| path.replace("{run_id}", run_id).into());
        let files: Vec<_> = files.iter().map(|(format, path)| (format, with_run_id(path))).collect();
        let reports = files.iter().map(|(format, path)| (format.flag, path));
        check_distinct(reports.chain(baseline.iter().map(|path| ("baseline", path))))?;
        if update_baseline && baseline.is_none() {
            let flag = if prune_baseline { "--prune-baseline" } else { "--update-baseline" };
            return Err(Error::own(format!("{flag} needs --baseline FILE, to know which file to write")));
        }
        let read = |path: &PathBuf| match path.try_exists() {
            Ok(false) if update_baseline => Ok(Baseline::default()),
            Ok(false) => {
                Err(Error::own(format!("there is no baseline {}; add --update-baseline to write it", text::of(path))))
            }
            _ => baseline::file::read(path),
        };
        let open_report = |(format, path)| Ok((format, Destination::new(path, "report")?));
        let update = if update_baseline { baseline.clone() } else { None };
        Ok(Self {
            project: project.clone(),
            detail: Detail::Brief,
            files: files.into_iter().map(open_report).collect::<Result<_>>()?,
            baseline: baseline.as_ref().map(read).transpose()?.map(Arc::new),
            update: update.map(|path| Destination::new(path, "baseline")).transpose()?,
            prunes: prune_baseline,
            github: GitHub::find(&project.environment),
        })
    }

    /// Shows the shards and the slowest tests too.
    pub fn in_full(self) -> Self {
        Self { detail: Detail::Full, ..self }
    }

    pub(super) fn by_cause(self) -> Self {
        Self { detail: Detail::ByCause, ..self }
    }

    pub fn ledger(&self) -> Ledger {
        let known = match (&self.update, &self.baseline) {
            (Some(_), _) => KnownLeaks::All,
            (None, Some(baseline)) => KnownLeaks::InBaseline(baseline.clone()),
            (None, None) => KnownLeaks::None,
        };
        Ledger::new(known, &self.project)
    }

    /// Writes the report everywhere, and returns the status to exit with. If one file fails, the others are still
    /// written.
    pub fn deliver(&self, mut report: Report) -> u8 {
        let updated = self.apply_baseline(&mut report);
        if updated.is_err() && report.exit_status == 0 {
            report.exit_status = status::OWN_ERROR;
        }
        // Only report files and annotations show a test's file, so other runs need not look for any.
        let has_findings = !report.leaks.is_empty() || !report.stale.is_empty() || report.ceiling.is_some();
        if !self.files.is_empty() || self.github.is_in_actions && has_findings {
            test_files::fill_in(&mut report, &self.project);
        }
        self.github.annotate(&report, &self.project);
        terminal::print(&report, &self.project, self.detail);
        self.github.summarise(&report, &self.project);
        let mut results = Vec::new();
        match updated {
            Ok(Some(line)) => terminal::say(&line),
            Ok(None) => {}
            Err(error) => results.push(Err(error)),
        }
        for (format, file) in &self.files {
            results.push(file.write(&|out| (format.write)(&report, &self.project, out)));
        }
        let failure = results.into_iter().filter_map(Result::err).map(|error| error.print()).max();
        if report.exit_status == 0 { failure.unwrap_or(0) } else { report.exit_status }
    }

    /// Marks known leaks and stale entries, and updates the file if asked. Returns a line that describes the update.
    fn apply_baseline(&self, report: &mut Report) -> Result<Option<String>> {
        let Some(baseline) = &self.baseline else { return Ok(None) };
        baseline.apply(report, &self.project);
        let Some(file) = &self.update else {
            baseline::outdated::excuse(report, &self.project);
            return Ok(None);
        };
        let update = baseline.update(report, self.prunes, &self.project);
        file.write(&|out| baseline::file::write(&update.baseline, out))?;
        update.baseline.apply(report, &self.project);
        let name = text::of(file.path.strip_prefix(&self.project.cwd).unwrap_or(&file.path));
        let (added, removed, all) = (update.added, update.removed, update.baseline.entries.len());
        Ok(Some(format!("wrote {name}: {added} added, {removed} removed, {all} in all")))
    }
}

/// Fails if two flags name one file, since one would overwrite the other. A device or a pipe can take both.
fn check_distinct<'a>(files: impl Iterator<Item = (&'a str, &'a PathBuf)>) -> Result<()> {
    let given: Vec<_> = files.map(|(flag, path)| (flag, path.canonicalize().unwrap_or(path.clone()))).collect();
    for (index, (flag, path)) in given.iter().enumerate() {
        let same = given[..index].iter().find(|(_, other)| other == path && (path.is_file() || !path.exists()));
        if let Some((other, _)) = same {
            return Err(Error::own(format!(
                "--{other} and --{flag} both name {}; give each its own file",
                text::of(path)
            )));
        }
    }
    Ok(())
}
