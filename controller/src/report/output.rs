//! Where a report goes.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{Ledger, Report, json, terminal};
use crate::config::project::Project;
use crate::error::{Doing, Result, status};
use crate::text;

#[derive(clap::Args, Clone, Default)]
#[group(id = "reports")]
#[command(next_help_heading = "Reports")]
pub struct Options {
    /// Write a JSON report; {run_id} in FILE is filled in
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
}

pub struct Output {
    project: Project,
    json: Option<Destination>,
}

impl Output {
    /// Fails now for a file that could not be written later.
    pub fn prepare(options: &Options, run_id: &str, project: &Project) -> Result<Self> {
        let json = options.json.as_deref().map(|path| Destination::new(path, run_id, project)).transpose()?;
        Ok(Self { project: project.clone(), json })
    }

    pub fn ledger(&self) -> Ledger {
        Ledger::default()
    }

    /// Returns the status to exit with.
    pub fn deliver(&self, report: Report) -> u8 {
        terminal::print(&report, &self.project);
        match self.json.as_ref().map_or(Ok(()), |file| file.write(&|out| json::write(&report, out))) {
            Err(error) if error.tell() > 0 && report.exit_status == 0 => status::OWN_ERROR,
            _ => report.exit_status,
        }
    }
}

/// A file that gets written whole or not at all.
struct Destination(PathBuf);

impl Destination {
    fn new(path: &Path, run_id: &str, project: &Project) -> Result<Self> {
        let filled = path.to_str().map_or(path.to_owned(), |path| path.replace("{run_id}", run_id).into());
        let destination = Self(project.cwd.join(filled));
        let tried = match destination.0.metadata() {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(_) => rustix::fs::access(&destination.0, rustix::fs::Access::WRITE_OK).map_err(Into::into),
            Err(_) => Ok(()),
        };
        destination.explain(tried.and_then(|()| destination.draft().map(drop)))?;
        Ok(destination)
    }

    fn explain(&self, result: io::Result<()>) -> Result<()> {
        // tempfile's errors name the draft, which the user never asked for.
        result
            .map_err(|error| io::Error::from(error.kind()))
            .doing(format_args!("write the report {}", text::of(&self.0)))
    }

    /// A new file beside the real one, and the real one's path. `None` for a pipe or a device.
    fn draft(&self) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
        if self.0.starts_with("/dev/fd")
            || self.0.starts_with("/dev/stdout")
            || self.0.metadata().is_ok_and(|found| !found.is_file())
        {
            return Ok(None);
        }
        let real = self.0.canonicalize().unwrap_or(self.0.clone());
        let draft = tempfile::Builder::new()
            .prefix(".testfence")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(real.parent().unwrap_or(&real))?;
        Ok(Some((draft, real)))
    }

    fn write(&self, render: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |file: &File| {
            let mut out = BufWriter::new(file);
            render(&mut out).and_then(|()| out.flush())
        };
        self.explain(self.draft().and_then(|draft| match draft {
            Some((draft, real)) => {
                fill(draft.as_file()).and_then(|()| draft.persist(real).map(drop).map_err(|failure| failure.error))
            }
            None => fill(&File::options().append(true).open(&self.0)?),
        }))
    }
}
