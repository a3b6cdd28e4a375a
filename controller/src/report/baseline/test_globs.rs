//! Replaces the ids of many tests that have the same leak with a few globs.

use std::collections::VecDeque;
use std::sync::Arc;

use super::MANY;
use crate::config::wildcards;
use crate::model::BaselineEntry;

/// One leak gets up to this many narrow globs in one suite, before a wider one is preferred.
const MAX_GLOBS: usize = 8;

/// What runners put between a test's file and its name.
const AFTER_FILE: [&str; 2] = ["::", " > "];

/// Turns each entry's `test` from an id into a pattern. Several entries may be equal afterwards.
pub fn widen(entries: &mut [BaselineEntry]) {
    fn leak(entry: &BaselineEntry) -> impl Ord {
        (entry.test.is_some(), entry.kind, &entry.target, &entry.database, &entry.tier)
    }
    entries.sort_unstable_by(|one, other| {
        (leak(one), &one.suite, &one.test).cmp(&(leak(other), &other.suite, &other.test))
    });
    for same_leak in entries.chunk_by_mut(|one, other| leak(one) == leak(other)) {
        let has_many_tests = same_leak.len() >= MANY;
        for same_suite in same_leak.chunk_by_mut(|one, other| one.suite == other.suite) {
            let ids: Vec<_> = same_suite.iter().filter_map(|entry| entry.test.clone()).collect();
            let groups = if has_many_tests && !ids.is_empty() { groups(&ids) } else { ids.chunks(1).collect() };
            let patterns = groups.into_iter().flat_map(|group| std::iter::repeat_n(pattern(group), group.len()));
            for (entry, pattern) in same_suite.iter_mut().zip(patterns) {
                entry.test = Some(pattern);
            }
        }
    }
}

/// Divides sorted ids by folder and then by file, as far as that leaves only a few groups. The order is kept.
fn groups(ids: &[Arc<str>]) -> Vec<&[Arc<str>]> {
    let (mut done, mut pending) = (Vec::new(), VecDeque::from([ids]));
    while let Some(group) = pending.pop_front() {
        let (start, parts) = (glob_start(group), divide(group));
        let is_one_file = AFTER_FILE.iter().any(|separator| start.contains(separator));
        let stays_few = || are_few(done.iter().chain(&pending).chain(&parts).copied());
        // A glob with no start would hold for every test.
        if group.len() > 1 && (start.is_empty() || !is_one_file && stays_few()) {
            pending.extend(parts);
        } else {
            done.push(group);
        }
    }
    done.sort_unstable_by_key(|group| &group[0]);
    done
}

fn are_few<'a>(groups: impl Iterator<Item = &'a [Arc<str>]>) -> bool {
    let (mut globs, mut single_ids) = (0, 0);
    for group in groups {
        if group.len() > 1 {
            globs += 1
        } else {
            single_ids += 1
        }
        if globs > MAX_GLOBS || single_ids >= MANY {
            return false;
        }
    }
    true
}

/// Divides sorted ids by the first name in which they differ.
fn divide(ids: &[Arc<str>]) -> Vec<&[Arc<str>]> {
    let common_len = common_start(ids).len();
    let up_to_separator = |id: &str| id[common_len..].find(['/', ':', '>', '.', '#']).map(|at| common_len + at + 1);
    ids.chunk_by(|one, next| up_to_separator(one).is_some_and(|end| next.starts_with(&one[..end]))).collect()
}

/// The text that all of the sorted ids begin with.
fn common_start(ids: &[Arc<str>]) -> &str {
    let (first, last) = (&ids[0], &ids[ids.len() - 1]);
    let same = first.chars().zip(last.chars()).take_while(|(one, other)| one == other);
    &first[..same.map(|(letter, _)| letter.len_utf8()).sum()]
}

/// The common start without any half word, in which the ids agree only by chance. Ids that are one word, as Go's are,
/// keep their common letters.
fn glob_start(ids: &[Arc<str>]) -> &str {
    let start = common_start(ids);
    match start.trim_end_matches(char::is_alphanumeric) {
        "" => start.trim_end_matches(char::is_numeric),
        whole_words => whole_words,
    }
}

fn pattern(group: &[Arc<str>]) -> Arc<str> {
    match group {
        [id] if id.contains('*') => wildcards::escape(id).into(),
        [id] => id.clone(),
        _ => format!("{}*", wildcards::escape(glob_start(group))).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each template gives `count` ids, with a number in place of its `#`.
    fn patterns(templates: &[(&str, usize)]) -> Vec<String> {
        let expand = |&(template, count): &(&str, usize)| {
            Vec::from_iter((0..count).map(|number| Arc::from(template.replace('#', &number.to_string()))))
        };
        let mut ids: Vec<_> = templates.iter().flat_map(expand).collect();
        ids.sort();
        groups(&ids).into_iter().map(|group| pattern(group).to_string()).collect()
    }

    #[test]
    fn globs_are_as_narrow_as_a_few_can_be() {
        assert_eq!(patterns(&[("t/a.py::test_#", 30), ("t/b.py::test_#", 30)]), ["t/a.py::test_*", "t/b.py::test_*"]);
        assert_eq!(patterns(&[("t/old/test_#.py::a", 30), ("t/b.py::c", 1)]), ["t/b.py::c", "t/old/test_*"]);
        assert_eq!(
            patterns(&[("a.test.js > saves #", 20), ("b.test.js > #", 2)]),
            ["a.test.js > saves *", "b.test.js > *"]
        );
        assert_eq!(patterns(&[("TestLoad#", 20), ("TestSave#", 20)]), ["Test*"]);
        assert_eq!(patterns(&[(r"App\Unit::a[*#]", 20)]), [r"App\\Unit::a[\**"]);
    }

    #[test]
    fn ids_with_nothing_in_common_stay_as_they_are() {
        assert!(patterns(&[("#", 30)]).iter().all(|pattern| !pattern.contains('*')));
    }
}
