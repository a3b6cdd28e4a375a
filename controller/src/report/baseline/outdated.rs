//! Entries for what the built-in rules have come to allow. An upgrade must not fail a run, so they are not stale.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::config::project::Project;
use crate::config::wildcards;
use crate::model::{BaselineEntry, Kind, Report};
use crate::rules::caches::{self, LiveInCaches};
use crate::rules::housekeeping::ToolPlaces;
use crate::text;

/// Turns the report's stale entries about a cache, housekeeping or a test database into warnings.
pub fn excuse(report: &mut Report, project: &Project) {
    if report.stale.is_empty() {
        return;
    }
    // An entry with no database is from a release in which the whole server was live.
    let servers: Vec<_> = report.databases.iter().map(|used| used.portable_target.clone()).collect();
    excuse_where(report, "a connection to a test database", |entry| {
        let is_its_server = |server: &Arc<str>| wildcards::matches(&entry.target, server);
        entry.kind == Kind::Connect && entry.database.is_none() && servers.iter().any(is_its_server)
    });
    // If the places can't be looked at, the entries stay stale.
    if let Ok(places) = AllowedPlaces::find(project) {
        excuse_where(report, "a tool's cache or housekeeping", |entry| places.allow(entry, project));
    }
}

fn excuse_where(report: &mut Report, what: &str, is_allowed: impl Fn(&BaselineEntry) -> bool) {
    let outdated: Vec<_> = report.stale.extract_if(.., |entry| is_allowed(entry)).collect();
    if let Some(first) = outdated.first() {
        report.warnings.push(format!(
            "the baseline has {} for {what}, such as {}, which the built-in rules allow; --update-baseline drops them",
            text::counted(outdated.len(), "known leak"),
            first.target,
        ));
        report.settle();
    }
}

struct AllowedPlaces {
    tools: Vec<ToolPlaces>,
    cache_directories: Vec<PathBuf>,
    live_in_caches: LiveInCaches,
}

impl AllowedPlaces {
    fn find(project: &Project) -> io::Result<Self> {
        Ok(Self {
            tools: ToolPlaces::all(project)?,
            cache_directories: caches::directories(project)?,
            live_in_caches: LiveInCaches::find(project)?,
        })
    }

    fn allow(&self, entry: &BaselineEntry, project: &Project) -> bool {
        let path = super::places::on_this_machine(&entry.target, project);
        let mut tools = self
            .tools
            .iter()
            .filter(|places| entry.test.is_none() || places.tool.within_tests || places.tool.is_library());
        match entry.kind {
            Kind::Connect => tools.any(|places| places.does_without(&path)),
            Kind::Write => {
                self.cache_directories
                    .iter()
                    .any(|directory| self.live_in_caches.other_folder(directory, &path).is_some())
                    || tools.any(|places| {
                        places.keeps(&path)
                            || places.creates(&path)
                            || places.needs_parent(&path)
                            || places.does_without(&path)
                    })
            }
            _ => false,
        }
    }
}
