//! Decides whether a leak is known. The ledger asks while the run goes on, and [`Baseline::apply`] asks afterwards.
//!
//! The answer depends only on the baseline and on the leaks that came before, and never on the file system, so that the
//! two agree. Most rules here let a baseline hold both in a fresh home, where a test must make its folders first, and in
//! a used one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::index::Candidates;
use super::{Baseline, folders};
use crate::config::wildcards;
use crate::model::{Kind, Leak};

/// What a run's leaks so far have shown.
#[derive(Default)]
pub struct History {
    /// The folders that the run made or tried to make, by tier.
    missing_folders: HashMap<Option<Arc<str>>, HashSet<Arc<str>>>,
    /// For an entry that holds below a shared folder, the application that each test wrote to first.
    applications: HashMap<EntryUse, String>,
}

#[derive(PartialEq, Eq, Hash)]
struct EntryUse {
    position: usize,
    tier: Option<Arc<str>>,
    suite: Option<Arc<str>>,
    test: Option<Arc<str>>,
}

impl History {
    /// Whether the run had to make this folder, or one above it.
    pub(super) fn was_missing(&self, folder: &str, tier: &Option<Arc<str>>) -> bool {
        let Some(missing) = self.missing_folders.get(tier) else { return false };
        folders::above(folder).chain([folder]).any(|folder| missing.contains(folder))
    }

    /// Whether this leak is in the same application's folder as the first for which its test used this entry.
    fn is_first_application(&mut self, position: usize, leak: &Leak) -> bool {
        let Some(application) = folders::application(&leak.portable_target) else { return true };
        let key = EntryUse { position, tier: leak.tier.clone(), suite: leak.suite.clone(), test: leak.test.clone() };
        self.applications.entry(key).or_insert_with(|| application.to_owned()) == application
    }
}

/// What a baseline says about one leak. The numbers are positions of entries.
#[derive(Default)]
pub struct Match {
    /// The entries for the leak's own target, or for all below a folder that holds it.
    pub(super) direct: Vec<usize>,
    /// The entries for writes that the test could not reach, because this leak was the refused creation of their folder.
    pub(super) unreached: Vec<usize>,
    /// Whether the leak creates a folder that known leaks need.
    pub(super) is_needed_folder: bool,
    /// Whether it creates something in an application's folder that was missing, and in which its test has an entry.
    is_first_use: bool,
}

impl Match {
    pub fn is_known(&self) -> bool {
        !self.direct.is_empty() || self.is_needed_folder || self.is_first_use
    }
}

impl Baseline {
    /// Each of a run's leaks must be looked up once, in order, with the same `history`.
    pub fn look_up(&self, leak: &Leak, history: &mut History) -> Match {
        let candidates = self.entries_for(leak);
        let path = &*leak.portable_target;
        // An entry for a connection may have the address, where a later run knows the host's name.
        let by_address = (leak.host.is_some() && leak.target != leak.portable_target).then_some(&*leak.target);
        let mut found = Match::default();
        for spelling in [path].into_iter().chain(by_address) {
            found.direct.extend(candidates.along(spelling).filter(|&position| {
                wildcards::matches(&self.entries[position].target, spelling)
                    || self.holds_below(position, leak, history)
            }));
        }
        if leak.makes_folder() {
            history.missing_folders.entry(leak.tier.clone()).or_default().insert(leak.portable_target.clone());
            let inside = candidates.below(path);
            // Under shadow mode only the first test to need a folder makes it, and that may be any test.
            found.is_needed_folder = !inside.is_empty() || leak.diverted && self.names_path_of(leak);
            if leak.blocked {
                found.unreached = self.unreached(inside, &found.direct);
            }
        }
        found.is_first_use = !found.is_known() && self.is_first_use(leak, &candidates, history);
        found
    }

    /// Whether the entry is for a folder above the leak's target, and holds for writes below it.
    fn holds_below(&self, position: usize, leak: &Leak, history: &mut History) -> bool {
        let entry = &self.entries[position];
        if !entry.below || leak.kind != Kind::Write {
            return false;
        }
        match folders::above(&leak.portable_target).rfind(|folder| wildcards::matches(&entry.target, folder)) {
            None => false,
            // A test that was stopped at `~/.config` was on its way to one folder in it, and not to all of them.
            Some(folder) if folders::is_shared(folder) => history.is_first_application(position, leak),
            Some(_) => true,
        }
    }

    /// Which of the entries inside a refused folder may have been out of reach. If a test's entries have both the refusal
    /// and a write inside, then that test goes on after the refusal, and so it had the chance to make the write.
    fn unreached(&self, mut inside: Vec<usize>, for_folder: &[usize]) -> Vec<usize> {
        for refusal in for_folder.iter().map(|&position| &self.entries[position]).filter(|entry| entry.below) {
            inside.retain(|&position| self.entries[position].test != refusal.test);
        }
        inside
    }

    /// A program that finds its folder missing also writes its default files, which a used home's baseline lacks.
    fn is_first_use(&self, leak: &Leak, candidates: &Candidates, history: &History) -> bool {
        leak.may_create()
            && folders::application_around(&leak.portable_target).is_some_and(|folder| {
                history.was_missing(folder, &leak.tier)
                    && candidates
                        .below(folder)
                        .iter()
                        .any(|&position| !folders::is_vague(&self.entries[position].target))
            })
    }
}
