//! Writing a file without ever leaving half of one.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::NamedTempFile;

use crate::error::{Context, Result};
use crate::text;

/// A file that gets written whole or not at all.
pub struct Destination {
    pub path: PathBuf,
    /// "report" or "baseline".
    what: &'static str,
}

impl Destination {
    /// Fails now for a file that could not be written later.
    pub fn new(path: PathBuf, what: &'static str) -> Result<Self> {
        let destination = Self { path, what };
        let tried = match destination.path.metadata() {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(_) => rustix::fs::access(&destination.path, rustix::fs::Access::WRITE_OK).map_err(Into::into),
            Err(_) => Ok(()),
        };
        destination.explain(tried.and_then(|()| destination.draft().map(drop)))?;
        Ok(destination)
    }

    fn explain(&self, result: io::Result<()>) -> Result<()> {
        // tempfile's errors name the draft, which the user never asked for.
        result.map_err(|error| io::Error::from(error.kind())).context(format_args!(
            "write the {} {}",
            self.what,
            text::of(&self.path)
        ))
    }

    /// A new file beside the real one, and the real one's path. `None` for a pipe or a device.
    fn draft(&self) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
        // These lead to a file that is open already, such as the log, which must not be replaced.
        if ["/dev/fd", "/dev/stdout", "/dev/stderr", "/proc"].iter().any(|place| self.path.starts_with(place))
            || self.path.metadata().is_ok_and(|found| !found.is_file())
        {
            return Ok(None);
        }
        let real = self.path.canonicalize().unwrap_or(self.path.clone());
        let draft = tempfile::Builder::new()
            .prefix(".testfence")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(real.parent().unwrap_or(&real))?;
        Ok(Some((draft, real)))
    }

    pub fn write(&self, render: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |file: &File| {
            let mut out = BufWriter::new(file);
            render(&mut out).and_then(|()| out.flush())
        };
        self.explain(self.draft().and_then(|draft| match draft {
            Some((draft, real)) => {
                fill(draft.as_file()).and_then(|()| draft.persist(real).map(drop).map_err(|failure| failure.error))
            }
            None => fill(&File::options().append(true).open(&self.path)?),
        }))
    }
}
