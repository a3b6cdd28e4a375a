//! Entries for what the built-in rules have come to allow. An upgrade must not fail a run, so they are not stale.

use std::io;
use std::path::PathBuf;

use crate::config::project::Project;
use crate::model::{BaselineEntry, Kind, Report};
use crate::rules::caches::{self, LiveInCaches};
use crate::rules::housekeeping::ToolPlaces;
use crate::text;

/// Turns those of the report's stale entries that are about a cache or about housekeeping into one warning.
pub fn excuse(report: &mut Report, project: &Project) {
    if report.stale.is_empty() {
        return;
    }
    // If the places can't be looked at, the entries stay stale.
    let Ok(places) = AllowedPlaces::find(project) else { return };
    let outdated: Vec<_> = report.stale.extract_if(.., |entry| places.allow(entry, project)).collect();
    if let Some(first) = outdated.first() {
        report.warnings.push(format!(
            "the baseline has {} for a tool's cache or housekeeping, such as {}, which the built-in rules allow; \
             --update-baseline drops them",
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
