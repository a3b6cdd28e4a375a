//! The JSON report. Every later release must go on reading each version written here.

use std::io::{self, Write};
use std::path::Path;

use serde::Deserialize;

use super::baseline::Places;
use crate::config::project::Project;
use crate::error::{Context, Error, Result, status};
use crate::model::{Leak, Mode, REPORT_VERSION, Report, RuleSubject, Target};
use crate::text;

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
    let bytes = std::fs::read(path).context(format_args!("read {name}"))?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let explain = |error: serde_json::Error| {
        Error::own(match bytes.trim_ascii() {
            [] => format!("{name} is empty, so it is no report"),
            [b'<', ..] => format!("{name} is XML; give the file that --json wrote"),
            _ if bytes.iter().take(4).any(|&byte| byte == 0) => {
                format!("{name} is UTF-16 or not text; save it as UTF-8")
            }
            _ if error.is_eof() => format!("{name} is cut short: {error}"),
            _ => format!("{name} is no report of testfence's --json: {error}"),
        })
    };
    let Versioned { version } = serde_json::from_slice(bytes).map_err(explain)?;
    if version > REPORT_VERSION {
        return Err(Error::own(format!(
            "a newer testfence wrote {name}, in version {version}; this one reads version {REPORT_VERSION}, so upgrade it"
        )));
    }
    let mut report = serde_json::from_slice(bytes).map_err(explain)?;
    fill_in_defaults(&mut report, project);
    Ok(report)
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
