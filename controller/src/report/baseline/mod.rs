//! The baseline: the leaks that a project knows of and has not fixed yet.

mod doubts;
pub mod file;
pub mod folders;
mod index;
mod known;
pub mod outdated;
mod places;
mod prune;
mod sources;
mod stale;
mod target_globs;
mod test_globs;
mod update;

use self::index::Index;
pub use self::known::History;
pub use self::places::Places;
use crate::config::project::Project;
use crate::config::wildcards;
use crate::model::{BaselineEntry, Kind, Leak, Report};
use crate::rules::random_names;

/// How an entry spells the suite at the project's root, which a report leaves out.
pub const ROOT_SUITE: &str = ".";

/// An update writes a glob in place of this many tests, or this many targets.
const MANY: usize = 20;

/// A pattern for a leak's target, with a wildcard for each part that will differ next time.
pub fn target_pattern(leak: &Leak) -> String {
    match leak.kind {
        Kind::Signal => "*".to_owned(),
        Kind::Connect if !leak.target.starts_with(['/', '@']) => wildcards::escape(&leak.portable_target),
        Kind::Exec | Kind::Env => wildcards::escape(&leak.portable_target),
        _ => path_pattern(&wildcards::escape(&leak.portable_target)),
    }
}

/// The name that says whose files these are keeps some of its letters if it can.
fn path_pattern(path: &str) -> String {
    let pattern = random_names::generalise(path);
    let Some(application) = folders::application(&pattern) else { return pattern };
    let depth = application.matches('/').count();
    let names = path.split('/').zip(pattern.split('/')).enumerate().map(|(at, (name, general))| {
        if at == depth { random_names::generalise_sparingly(name) } else { general.to_owned() }
    });
    Vec::from_iter(names).join("/")
}

/// The same for its database, if it has one.
pub fn database_pattern(leak: &Leak) -> Option<String> {
    leak.database.as_deref().map(|name| random_names::generalise_sparingly(&wildcards::escape(name)))
}

impl BaselineEntry {
    fn holds_for(&self, database: Option<&str>) -> bool {
        self.database.as_deref().is_none_or(|own| database.is_some_and(|database| wildcards::matches(own, database)))
    }

    fn holds_in(&self, suite: Option<&str>, tier: Option<&str>) -> bool {
        self.suite.as_deref().is_none_or(|own| own == suite.unwrap_or(ROOT_SUITE))
            && self.tier.as_deref().is_none_or(|own| Some(own) == tier)
    }

    /// The path whose existence decides whether a creation happens: the target, or the folder above its first wildcard.
    fn created_path(&self) -> Option<String> {
        wildcards::literal(&self.target)
            .or_else(|| folders::parent(wildcards::fixed_start(&self.target)).map(str::to_owned))
    }
}

#[derive(Default)]
pub struct Baseline {
    /// Sorted. An entry's *position* is its place in this list.
    pub entries: Vec<BaselineEntry>,
    index: Index,
}

impl Baseline {
    pub fn new(mut entries: Vec<BaselineEntry>) -> Self {
        entries.sort_unstable();
        entries.dedup();
        Self { index: Index::new(&entries), entries }
    }

    /// Marks the report's known leaks, and lists its stale entries.
    pub fn apply(&self, report: &mut Report, project: &Project) {
        // The leaks are in the order in which the ledger met them, so this gives the answers that the ledger gave.
        let mut history = History::default();
        for leak in &mut report.leaks {
            leak.known = self.look_up(leak, &mut history).is_known();
        }
        // A report does not say where the warnings came among the leaks, so each is judged by itself.
        for leak in &mut report.warned {
            leak.known = self.look_up(leak, &mut History::default()).is_known();
        }
        report.stale = self.stale(report, project);
        report.settle();
    }
}
