//! The JSON report. Every later release must go on reading each version written here.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;

use serde::Deserialize;

use super::baseline::Places;
use super::sharing;
use crate::config::project::Project;
use crate::error::{Context, Error, Result, status};
use crate::model::{Leak, Mode, REPORT_VERSION, Report, RuleSubject, Target};
use crate::text;

/// A longer report from a pipe goes to a temporary file.
const MAX_PIPED_IN_MEMORY: usize = 4 << 20;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, report)?;
    writeln!(out)
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Versioned {
    version: u32,
}

pub fn read(path: &Path, project: &Project) -> Result<Report> {
    let name = text::of(path);
    let mut file = File::open(path).context(format_args!("read {name}"))?;
    let parsed = if file.metadata().is_ok_and(|found| found.is_file()) {
        parse(file, &name)
    } else {
        // A bad report is read twice, which a pipe does not allow.
        let mut copy = tempfile::spooled_tempfile(MAX_PIPED_IN_MEMORY);
        io::copy(&mut file, &mut copy).and_then(|_| parse(copy, &name))
    };
    let mut report = parsed.context(format_args!("read {name}"))?.map_err(Error::own)?;
    fill_in_defaults(&mut report, project);
    Ok(report)
}

/// Returns the report, or a sentence that says what is wrong with the file.
fn parse(mut file: impl Read + Seek, name: &str) -> io::Result<std::result::Result<Report, String>> {
    let error = match sharing::read_report(from_start(&mut file)?) {
        Ok(report) if report.version > REPORT_VERSION => return Ok(Err(too_new(name, report.version))),
        Ok(report) => return Ok(Ok(report)),
        Err(error) => error,
    };
    // The version may come after the fault, and a newer file's fields would give a confusing error.
    let error = match serde_json::from_reader(from_start(&mut file)?) {
        Ok(Versioned { version }) if version > REPORT_VERSION => return Ok(Err(too_new(name, version))),
        Ok(_) => error,
        Err(plainer) => plainer,
    };
    if error.is_io() {
        return Err(error.into());
    }
    let mut text = from_start(&mut file)?;
    let has_nul = text.fill_buf()?.iter().take(4).any(|&byte| byte == 0);
    let first = text.bytes().find(|byte| !byte.as_ref().is_ok_and(u8::is_ascii_whitespace)).transpose()?;
    Ok(Err(match first {
        None => format!("{name} is empty, so it is no report"),
        Some(b'<') => format!("{name} is XML; give the file that --json wrote"),
        _ if has_nul => format!("{name} is UTF-16 or not text; save it as UTF-8"),
        _ if error.is_eof() => format!("{name} is cut short: {error}"),
        _ => format!("{name} is no report of testfence's --json: {error}"),
    }))
}

/// Reads the file from its start, without any byte order mark.
fn from_start<F: Read + Seek>(file: &mut F) -> io::Result<BufReader<&mut F>> {
    const MARK: &[u8] = "\u{feff}".as_bytes();
    file.rewind()?;
    let mut reader = BufReader::new(file);
    if reader.fill_buf()?.starts_with(MARK) {
        reader.consume(MARK.len());
    }
    Ok(reader)
}

fn too_new(name: &str, version: u32) -> String {
    format!(
        "a newer testfence wrote {name}, in version {version}; this one reads version {REPORT_VERSION}, so upgrade it"
    )
}

/// Fills in the optional fields that a report may lack.
fn fill_in_defaults(report: &mut Report, project: &Project) {
    let places = Places::new(project);
    for leak in &mut report.leaks {
        leak.audited |= report.mode == Mode::Audit;
        if leak.portable_target.is_empty() {
            let (target, rule) = (Target::of_stored(leak.kind, &leak.target), RuleSubject::of(leak.kind, &leak.rule));
            leak.portable_target = places.portable(leak.kind, &target, &rule).map_or(leak.target.clone(), Into::into);
        }
    }
    // If testfence did not choose the exit status, then it is the command's.
    let is_own_status = match report.exit_status {
        status::LEAK => !report.stale.is_empty() || report.leaks.iter().any(Leak::fails_the_run),
        status::OWN_ERROR => !report.unjudged.is_empty(),
        _ => false,
    };
    if report.command_status == 0 && !is_own_status {
        report.command_status = report.exit_status;
    }
}
