//! The formats in which a report can be written to a file.

use std::io::{self, Write};

use super::{html, json, junit};
use crate::config::project::Project;
use crate::model::Report;

pub struct Format {
    /// The option that names the file, without its dashes. It also gets a `TESTFENCE_*` variable.
    pub flag: &'static str,
    /// What `--help` calls it.
    pub description: &'static str,
    pub write: fn(&Report, &Project, &mut dyn Write) -> io::Result<()>,
}

/// Each row is an option of `run`, `start`, `stop` and `report`.
pub const FORMATS: &[Format] = &[
    Format { flag: "json", description: "a JSON report", write: |report, _, out| json::write(report, out) },
    Format { flag: "junit", description: "a JUnit XML report", write: junit::write },
    Format { flag: "html", description: "an HTML report", write: html::write },
];
