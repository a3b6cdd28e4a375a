//! Under shadow mode a test gets past its first write, and what it does next depends on what the home holds, and on what
//! other tests have left there. So a write that is missing from one run need not have been mended.

use std::collections::{HashMap, HashSet};

use super::{Baseline, folders, places};
use crate::config::project::Project;
use crate::config::wildcards;
use crate::model::{BaselineEntry, Kind, Mode, Report, ShadowMethod};

/// This many tests with entries in one application's folder are taken to share its state.
const SHARING_TESTS: usize = 3;

impl Baseline {
    /// Removes from `stale` the entries that another run could still need. `--prune-baseline` drops those.
    pub(super) fn spare_doubtful(&self, stale: &mut Vec<BaselineEntry>, report: &Report, project: &Project) {
        if report.mode != Mode::Shadow || stale.is_empty() {
            return;
        }
        let mut tests_by_application = HashMap::<_, HashSet<_>>::new();
        for entry in self.entries.iter().filter(|entry| entry.kind == Kind::Write) {
            tests_by_application.entry(application(entry)).or_default().insert((&entry.suite, &entry.test));
        }
        let diverted = || report.leaks.iter().filter(|leak| leak.diverted);
        let still_writing: HashSet<_> = diverted().map(|leak| &leak.test).collect();
        let written: HashSet<_> = diverted().map(|leak| &*leak.portable_target).collect();
        let was_missing = |entry: &BaselineEntry| {
            let Some(path) = wildcards::literal(&entry.target) else { return false };
            let is_hidden = report.shadow == Some(ShadowMethod::Home) && path.starts_with('~');
            !written.contains(&*path)
                && (is_hidden || places::on_this_machine(&path, project).symlink_metadata().is_err())
        };
        stale.retain(|entry| {
            let is_in_doubt = entry.kind == Kind::Write
                && (still_writing.contains(&entry.test)
                    || tests_by_application[application(entry)].len() >= SHARING_TESTS
                    || !entry.creates && was_missing(entry));
            !is_in_doubt
        });
    }
}

fn application(entry: &BaselineEntry) -> &str {
    folders::application(&entry.target).unwrap_or(&entry.target)
}
