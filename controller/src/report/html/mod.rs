//! The HTML report: one file that loads nothing else. The template shows the verdict, and its script shows the leaks.
//! The page, its style and its script are in `controller/templates/`.

mod batch;
mod records;
mod verdict;

use std::io::{self, Write};

use askama::Template;

use self::batch::Batch;
use self::verdict::Verdict;
use crate::config::project::Project;
use crate::model::Report;

const STYLE: &str = include_str!("../../../templates/report.css");

/// The script's modules, each after those that it imports.
const MODULES: &[&str] = &[
    include_str!("../../../templates/script/dom.js"),
    include_str!("../../../templates/script/records.js"),
    include_str!("../../../templates/script/filters.js"),
    include_str!("../../../templates/script/tree.js"),
    include_str!("../../../templates/script/tree-view.js"),
    include_str!("../../../templates/script/details.js"),
    include_str!("../../../templates/script/servers.js"),
    include_str!("../../../templates/script/main.js"),
];

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report,
    project: &'a Project,
    verdict: Verdict,
    /// The Content-Security-Policy allows only the script and the style that carry this value.
    nonce: String,
}

impl Page<'_> {
    fn batches(&self) -> impl Iterator<Item = Batch> {
        let leaks = batch::batches("leaks", records::leaks(self.report, self.project));
        let changes = batch::batches("changes", records::changes(self.report));
        leaks.chain(changes).chain(batch::batches("allowed", records::allowed(self.report)))
    }

    /// One file can't import from itself, so the modules are joined into one and their `import` lines are left out.
    fn script(&self) -> String {
        let lines = MODULES.iter().flat_map(|module| module.split_inclusive('\n'));
        lines.filter(|line| !line.starts_with("import ")).collect()
    }
}

pub fn write(report: &Report, project: &Project, out: &mut dyn Write) -> io::Result<()> {
    let random = || getrandom::u64().map_err(|error| io::Error::other(error.to_string()));
    let nonce = format!("{:016x}{:016x}", random()?, random()?);
    Page { report, project, verdict: Verdict::of(report, project), nonce }.write_into(out)
}
