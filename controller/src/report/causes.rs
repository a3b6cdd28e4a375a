//! Groups leaks by their cause, so that 300 tests with one fault read as one fault.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use super::baseline::{database_pattern, folders, target_pattern};
use crate::model::{Kind, Leak};

/// Fewer tests than this are shown one by one, and fewer targets than this are not put down to their folder.
const MANY: usize = 4;

/// Leaks with the same kind, outcome and tier, and with either the same target or the same folder and source line.
pub struct Cause<'a> {
    /// In the report's order. There is at least one.
    pub leaks: Vec<&'a Leak>,
    /// Whether the leaks have only a folder in common, and not a target.
    pub is_by_folder: bool,
}

impl<'a> Cause<'a> {
    /// The first leak of each test. All the leaks with no test count as one test's.
    pub fn tests(&self) -> impl Iterator<Item = &'a Leak> {
        first_of_each_test(self.leaks.iter().copied())
    }
}

/// Every cause of these leaks, the largest first.
pub fn all<'a>(leaks: impl IntoIterator<Item = &'a Leak>) -> Vec<Cause<'a>> {
    largest_first(labelled(leaks).chunk_by(has_same_cause).map(cause_of).collect())
}

/// The causes that many tests have in common, the largest first, and then all other leaks in their own order.
pub fn common<'a>(leaks: impl Iterator<Item = &'a Leak> + Clone) -> (Vec<Cause<'a>>, Vec<&'a Leak>) {
    if !has_many_tests(leaks.clone()) {
        return (Vec::new(), leaks.collect());
    }
    let (mut causes, mut rest) = (Vec::new(), Vec::new());
    let labelled = labelled(leaks);
    for group in labelled.chunk_by(has_same_cause) {
        if has_many_tests(group.iter().map(|member| member.leak)) {
            causes.push(cause_of(group));
        } else {
            rest.extend(group);
        }
    }
    rest.sort_unstable_by_key(|member| member.position);
    (largest_first(causes), rest.into_iter().map(|member| member.leak).collect())
}

/// A leak with a hash of its cause. Sorting these takes far less memory than a map from each cause to its leaks.
struct Labelled<'a> {
    cause: u64,
    is_by_folder: bool,
    position: usize,
    leak: &'a Leak,
}

fn has_same_cause(one: &Labelled, other: &Labelled) -> bool {
    one.cause == other.cause
}

/// Labels the leaks, and sorts them so that those of one cause are together.
fn labelled<'a>(leaks: impl IntoIterator<Item = &'a Leak>) -> Vec<Labelled<'a>> {
    let hasher = RandomState::new();
    let outcome = |leak: &'a Leak| (leak.kind, leak.blocked, leak.diverted, &leak.tier);
    let by_target = |(position, leak)| {
        let cause = hasher.hash_one((outcome(leak), target_pattern(leak), database_pattern(leak)));
        Labelled { cause, is_by_folder: false, position, leak }
    };
    let mut all: Vec<_> = leaks.into_iter().enumerate().map(by_target).collect();
    all.sort_unstable_by_key(|member| (member.cause, member.position));

    // A path that many tests share is a cause by itself. The other targets may have a folder in common.
    let mut by_folder = Vec::new();
    for group in all.chunk_by_mut(has_same_cause) {
        let first = group[0].leak;
        let with_same_path =
            group.iter().map(|member| member.leak).filter(|leak| leak.portable_target == first.portable_target);
        if !has_many_tests(with_same_path)
            && let Some(folder) = folder_of(first)
        {
            // Without the label, a folder would have the same hash as the leak that makes it.
            by_folder.push((hasher.hash_one(("folder", outcome(first), folder, &first.at)), group));
        }
    }
    by_folder.sort_unstable_by_key(|(cause, _)| *cause);
    for targets in by_folder.chunk_by_mut(|(one, _), (other, _)| one == other).filter(|targets| targets.len() >= MANY) {
        for (cause, group) in targets {
            for member in group.iter_mut() {
                (member.cause, member.is_by_folder) = (*cause, true);
            }
        }
    }
    all.sort_unstable_by_key(|member| (member.cause, member.position));
    all
}

/// The folder by which a leak may be grouped. Files directly in a shared folder, such as the home, are related only if
/// one source line wrote them.
fn folder_of(leak: &Leak) -> Option<&str> {
    if !matches!(leak.kind, Kind::Write | Kind::Read) {
        return None;
    }
    match folders::application_around(&leak.portable_target) {
        None if leak.at.is_some() => Some(folders::parent(&leak.portable_target).unwrap_or(".")),
        folder => folder,
    }
}

fn first_of_each_test<'a>(leaks: impl Iterator<Item = &'a Leak>) -> impl Iterator<Item = &'a Leak> {
    let mut seen = HashSet::new();
    leaks.filter(move |&leak| seen.insert((&leak.suite, &leak.test)))
}

fn has_many_tests<'a>(leaks: impl Iterator<Item = &'a Leak>) -> bool {
    first_of_each_test(leaks).nth(MANY - 1).is_some()
}

fn cause_of<'a>(group: &[Labelled<'a>]) -> Cause<'a> {
    Cause { leaks: group.iter().map(|member| member.leak).collect(), is_by_folder: group[0].is_by_folder }
}

/// Equal sizes go by target, because the hashes are in another order in every run.
fn largest_first(mut causes: Vec<Cause>) -> Vec<Cause> {
    causes.sort_by_key(|cause| {
        let first = cause.leaks[0];
        (Reverse(cause.leaks.len()), &first.portable_target, first.kind, &first.database, &first.tier, &first.test)
    });
    causes
}
