//! Which of a report's changes are news.

use std::collections::HashMap;

use crate::model::{FileChange, Report};

/// A tier, and a path or a test's name.
type InTier<'a, Name> = (Option<&'a str>, Name);

/// A baseline lists leaks and no changes. So a change is known if the diverted leaks of its own path are all known. If
/// there is none, as for a file in a renamed folder, those of its tests decide.
pub struct KnownChanges<'a> {
    by_path: HashMap<InTier<'a, &'a str>, Option<bool>>,
    by_test: HashMap<InTier<'a, Option<&'a str>>, Option<bool>>,
}

impl<'a> KnownChanges<'a> {
    pub fn of(report: &'a Report) -> Self {
        let (mut by_path, mut by_test) = (HashMap::new(), HashMap::new());
        for change in &report.changes {
            by_path.insert((change.tier.as_deref(), &*change.path), None);
            by_test.extend(tests_of(change).map(|test| ((change.tier.as_deref(), test), None)));
        }
        for leak in report.leaks.iter().filter(|leak| leak.diverted) {
            let tier = leak.tier.as_deref();
            let entries = [by_path.get_mut(&(tier, &*leak.target)), by_test.get_mut(&(tier, leak.test.as_deref()))];
            for all_known in entries.into_iter().flatten() {
                *all_known = Some(all_known.unwrap_or(true) && leak.known);
            }
        }
        Self { by_path, by_test }
    }

    pub fn contains(&self, change: &'a FileChange) -> bool {
        let tier = change.tier.as_deref();
        let by_tests = || tests_of(change).all(|test| self.by_test[&(tier, test)] == Some(true));
        self.by_path[&(tier, &*change.path)].unwrap_or_else(by_tests)
    }
}

/// `None` stands for code with no test's name, as it does in a leak.
fn tests_of(change: &FileChange) -> impl Iterator<Item = Option<&str>> {
    let outside = change.tests.is_empty().then_some(None);
    change.tests.iter().map(|test| Some(&**test)).chain(outside)
}
