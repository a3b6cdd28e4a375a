//! Finds the few entries that could match a leak, without looking at all the others.
//!
//! A pattern matches only texts that begin with its fixed start. So entries are grouped by test, and both the groups
//! and the rows of each are sorted by that start, for a binary search.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::{Baseline, folders};
use crate::config::wildcards;
use crate::model::{BaselineEntry, Kind, Leak};

#[derive(Default)]
pub struct Index {
    rows: Vec<Row>,
    tests: Vec<TestRows>,
    rows_with_no_test: Range<usize>,
    /// Each path that an entry for a write spells out in full, as its target or above it, with the entry's tier.
    named_paths: HashSet<(Option<Arc<str>>, String)>,
}

struct Row {
    position: usize,
    /// The length of the target's fixed start.
    start_len: usize,
}

/// The entries with one value of `test`.
struct TestRows {
    pattern: Arc<str>,
    start_len: usize,
    rows: Range<usize>,
}

impl TestRows {
    fn start(&self) -> &[u8] {
        &self.pattern.as_bytes()[..self.start_len]
    }
}

/// Whether an entry's `test` is for this id. With no star it is an id as it stands, backslashes and all.
pub fn names_test(pattern: &str, id: &str) -> bool {
    pattern == id || pattern.contains('*') && wildcards::matches_test(pattern, id)
}

impl Index {
    pub fn new(entries: &[BaselineEntry]) -> Self {
        let row =
            |position: usize| Row { position, start_len: wildcards::fixed_start(&entries[position].target).len() };
        let mut rows: Vec<_> = (0..entries.len()).map(row).collect();
        let test_of = |row: &Row| &entries[row.position].test;
        rows.sort_unstable_by_key(|row| (test_of(row), &entries[row.position].target[..row.start_len]));

        let (mut index, mut end) = (Self::default(), 0);
        for group in rows.chunk_by(|one, other| test_of(one) == test_of(other)) {
            let rows = end..end + group.len();
            end = rows.end;
            match test_of(&group[0]).clone() {
                Some(pattern) => {
                    let start = if pattern.contains('*') { wildcards::fixed_start(&pattern) } else { &pattern };
                    index.tests.push(TestRows { start_len: start.len(), pattern, rows });
                }
                None => index.rows_with_no_test = rows,
            }
        }
        index.tests.sort_unstable_by(|one, other| one.start().cmp(other.start()));
        for entry in entries.iter().filter(|entry| entry.kind == Kind::Write) {
            let paths = folders::above(&entry.target).chain([&*entry.target]).map_while(wildcards::literal);
            index.named_paths.extend(paths.map(|path| (entry.tier.clone(), path)));
        }
        Self { rows, ..index }
    }
}

impl Baseline {
    /// The entries for this leak's test, suite, tier, kind and database, whatever their targets.
    pub(super) fn entries_for<'a>(&'a self, leak: &'a Leak) -> Candidates<'a> {
        let Index { rows, tests, rows_with_no_test, .. } = &self.index;
        let mut groups = Vec::new();
        if let Some(id) = &leak.test {
            let own = prefixes_of(id, tests, TestRows::start).filter(|test| names_test(&test.pattern, id));
            groups.extend(own.map(|test| &rows[test.rows.clone()]));
        }
        // Shared set-up is outside any test, so an entry with no test holds for it, whether it has a name or not.
        if leak.test.is_none() || leak.scope {
            groups.push(&rows[rows_with_no_test.clone()]);
        }
        Candidates { entries: &self.entries, leak, groups }
    }

    /// Whether any test's entry has this leak's target as its own, or as a parent of its own.
    pub(super) fn names_path_of(&self, leak: &Leak) -> bool {
        let has = |tier| self.index.named_paths.contains(&(tier, leak.portable_target.to_string()));
        has(None) || has(leak.tier.clone())
    }
}

pub struct Candidates<'a> {
    entries: &'a [BaselineEntry],
    leak: &'a Leak,
    groups: Vec<&'a [Row]>,
}

impl Candidates<'_> {
    /// The positions of the entries whose target could match this text, or a folder above it.
    pub fn along(&self, text: &str) -> impl Iterator<Item = usize> {
        self.holding(self.groups.iter().flat_map(move |rows| prefixes_of(text, rows, |row| self.start(row))))
    }

    /// The positions of the entries whose target is below this folder.
    pub fn below(&self, folder: &str) -> Vec<usize> {
        let start = format!("{folder}/");
        let spelled_out = self.groups.iter().flat_map(|rows| {
            let first = rows.partition_point(|row| self.start(row) <= start.as_bytes());
            rows[first..].iter().take_while(|row| self.start(row).starts_with(start.as_bytes()))
        });
        let by_wildcard = self.along(&start).filter(|&position| {
            folders::above(&self.entries[position].target).any(|parent| wildcards::matches(parent, folder))
        });
        self.holding(spelled_out).chain(by_wildcard).collect()
    }

    fn start(&self, row: &Row) -> &[u8] {
        &self.entries[row.position].target.as_bytes()[..row.start_len]
    }

    fn holding<'r>(&self, rows: impl Iterator<Item = &'r Row>) -> impl Iterator<Item = usize> {
        rows.map(|row| row.position).filter(|&position| {
            let (entry, leak) = (&self.entries[position], self.leak);
            entry.kind == leak.kind
                && entry.holds_in(leak.suite.as_deref(), leak.tier.as_deref())
                && entry.holds_for(leak.database.as_deref())
        })
    }
}

/// The items whose key is a prefix of `text`. They must be sorted by that key.
fn prefixes_of<'a, T>(text: &str, mut items: &'a [T], key: impl Fn(&'a T) -> &'a [u8]) -> impl Iterator<Item = &'a T> {
    let mut text = text.as_bytes();
    std::iter::from_fn(move || {
        loop {
            let (last, earlier) = items[..count_up_to(text, items, &key)].split_last()?;
            items = earlier;
            // An earlier key can be a prefix only of the part that the text shares with this one.
            text = &text[..text.iter().zip(key(last)).take_while(|(one, other)| one == other).count()];
            if text.len() == key(last).len() {
                return Some(last);
            }
        }
    })
}

/// How many of the sorted items have a key that is not greater than `text`.
fn count_up_to<'a, T>(text: &[u8], items: &'a [T], key: impl Fn(&'a T) -> &'a [u8]) -> usize {
    let (mut low, mut high) = (0, items.len());
    while low < high {
        let middle = low.midpoint(high);
        if key(&items[middle]) <= text { low = middle + 1 } else { high = middle }
    }
    low
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(23), ..Config::default() })]

        #[test]
        fn the_search_finds_every_prefix(mut keys in prop::collection::vec("[abé]{0,3}", 0..20), text in "[abé]{0,4}") {
            keys.sort();
            let expected = Vec::from_iter(keys.iter().rev().filter(|key| text.starts_with(*key)));
            prop_assert_eq!(Vec::from_iter(prefixes_of(&text, &keys, String::as_bytes)), expected);
        }
    }
}
