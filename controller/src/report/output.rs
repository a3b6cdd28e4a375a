//! Where a report goes.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use super::baseline::{self, Baseline};
use super::destination::Destination;
use super::github::GitHub;
use super::ledger::Known;
use super::terminal::{self, Detail};
use super::{Ledger, Options, json, junit};
use crate::config::project::Project;
use crate::error::{Error, Result, status};
use crate::model::Report;
use crate::text;

pub struct Output {
    project: Project,
    detail: Detail,
    json: Option<Destination>,
    junit: Option<Destination>,
    baseline: Option<Arc<Baseline>>,
    /// The baseline's file, if it is to be updated.
    update: Option<Destination>,
    github: GitHub,
}

impl Output {
    /// Fails now for a file that could not be read or written later.
    pub fn prepare(options: &Options, run_id: &str, project: &Project) -> Result<Self> {
        let Options { json, junit, baseline, update_baseline } = options.anchored(&project.cwd);
        let fill = |path: PathBuf| path.to_str().map_or(path.clone(), |path| path.replace("{run_id}", run_id).into());
        let (json, junit) = (json.map(fill), junit.map(fill));
        are_apart(&[("--json", &json), ("--junit", &junit), ("--baseline", &baseline)])?;
        if update_baseline && baseline.is_none() {
            return Err(Error::own("--update-baseline needs --baseline FILE, to know which file to write"));
        }
        let read = |path: &PathBuf| match path.try_exists() {
            Ok(false) if update_baseline => Ok(Baseline::default()),
            Ok(false) => {
                Err(Error::own(format!("there is no baseline {}; add --update-baseline to write it", text::of(path))))
            }
            _ => baseline::file::read(path),
        };
        let open = |path: Option<PathBuf>, what| path.map(|path| Destination::new(path, what)).transpose();
        Ok(Self {
            project: project.clone(),
            detail: Detail::Brief,
            json: open(json, "report")?,
            junit: open(junit, "report")?,
            baseline: baseline.as_ref().map(read).transpose()?.map(Arc::new),
            update: open(baseline.filter(|_| update_baseline), "baseline")?,
            github: GitHub::find(&project.environment),
        })
    }

    /// Shows the shards and the slowest tests too.
    pub fn in_full(self) -> Self {
        Self { detail: Detail::Full, ..self }
    }

    pub fn ledger(&self) -> Ledger {
        let known = match (&self.update, &self.baseline) {
            (Some(_), _) => Known::All,
            (None, Some(baseline)) => Known::Those(baseline.clone()),
            (None, None) => Known::None,
        };
        Ledger::new(known, &self.project)
    }

    /// Returns the status to exit with. One file's failure keeps no other from being written.
    pub fn deliver(&self, mut report: Report) -> u8 {
        let updated = self.hold_to_baseline(&mut report);
        if updated.is_err() && report.exit_status == 0 {
            report.exit_status = status::OWN_ERROR;
        }
        self.github.annotate(&report, &self.project);
        terminal::print(&report, &self.project, self.detail);
        self.github.summarise(&report, &self.project);
        let write = |file: &Option<Destination>, render: &dyn Fn(&mut dyn Write) -> std::io::Result<()>| {
            file.as_ref().map_or(Ok(()), |file| file.write(render))
        };
        let results = [
            updated.map(|news| news.iter().for_each(|news| terminal::say(news))),
            write(&self.json, &|out| json::write(&report, out)),
            write(&self.junit, &|out| junit::write(&report, &self.project, out)),
        ];
        let failures = results.iter().filter_map(|result| result.as_ref().err()).map(Error::print).max();
        failures.filter(|_| report.exit_status == 0).unwrap_or(report.exit_status)
    }

    /// Returns what there is to say of an update.
    fn hold_to_baseline(&self, report: &mut Report) -> Result<Option<String>> {
        let Some(baseline) = &self.baseline else { return Ok(None) };
        baseline.apply(report);
        let Some(file) = &self.update else { return Ok(None) };
        let update = baseline.updated(report);
        file.write(&|out| baseline::file::write(&update.baseline, out))?;
        update.baseline.apply(report);
        let name = text::of(file.path.strip_prefix(&self.project.cwd).unwrap_or(&file.path));
        let (added, removed, all) = (update.added, update.removed, update.baseline.entries.len());
        Ok(Some(format!("wrote {name}: {added} added, {removed} removed, {all} in all")))
    }
}

/// One file would overwrite the other. A device or a pipe can take both.
fn are_apart(files: &[(&str, &Option<PathBuf>)]) -> Result<()> {
    let given = files.iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?)));
    let given: Vec<_> = given.map(|(flag, path)| (flag, path.canonicalize().unwrap_or(path.clone()))).collect();
    for (index, (flag, path)) in given.iter().enumerate() {
        let same = given[..index].iter().find(|(_, other)| other == path && (path.is_file() || !path.exists()));
        if let Some((other, _)) = same {
            return Err(Error::own(format!("{other} and {flag} both name {}; give each its own file", text::of(path))));
        }
    }
    Ok(())
}
