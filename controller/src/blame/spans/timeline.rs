//! An index of periods of time, which finds those that hold a moment without looking at the rest.

/// What a timeline needs of a moment.
pub trait Time: Copy {
    /// Whether this birth came after that moment.
    fn is_after(self, other: Self) -> bool;

    /// Orders two moments, including those between which nothing was born.
    fn is_later_than(self, other: Self) -> bool;
}

#[derive(Clone, Copy)]
pub struct Period<T> {
    pub start: T,
    /// `None` while the period goes on.
    pub end: Option<T>,
}

impl<T: Time> Period<T> {
    fn holds(self, birth: T) -> bool {
        birth.is_after(self.start) && !self.end.is_some_and(|end| birth.is_after(end))
    }

    /// Returns the shortest period that covers both.
    fn union(self, other: Self) -> Self {
        let start = if self.start.is_later_than(other.start) { other.start } else { self.start };
        let end = self.end.zip(other.end).map(|(own, other)| if own.is_later_than(other) { own } else { other });
        Self { start, end }
    }
}

#[derive(Clone, Copy)]
pub struct PeriodId(usize);

/// A segment tree over periods, in the order in which they were added.
///
/// Periods are added roughly in the order of their starts. A search can therefore skip nearly every
/// subtree that has no match, and takes logarithmic time for each period that it finds.
pub struct Timeline<T, V> {
    /// The first level has the periods. Entry `n` of each further level covers entries `2n` and
    /// `2n + 1` of the level below, and the last level has just one entry.
    levels: Vec<Vec<Period<T>>>,
    values: Vec<V>,
}

impl<T, V> Default for Timeline<T, V> {
    fn default() -> Self {
        Self { levels: vec![Vec::new()], values: Vec::new() }
    }
}

struct Node {
    level: usize,
    index: usize,
}

impl<T: Time, V: Copy> Timeline<T, V> {
    /// Adds a period that has not ended yet.
    pub fn start(&mut self, start: T, value: V) -> PeriodId {
        let index = self.values.len();
        self.values.push(value);
        self.levels[0].push(Period { start, end: None });
        self.update_ancestors(index);
        PeriodId(index)
    }

    /// Sets or moves the end of a period.
    pub fn set_end(&mut self, PeriodId(index): PeriodId, end: T) {
        self.levels[0][index].end = Some(end);
        self.update_ancestors(index);
    }

    fn update_ancestors(&mut self, mut index: usize) {
        let mut level = 0;
        while self.levels[level].len() > 1 {
            index /= 2;
            let left = self.levels[level][2 * index];
            let covering = self.levels[level].get(2 * index + 1).map_or(left, |&right| left.union(right));
            level += 1;
            if level == self.levels.len() {
                self.levels.push(Vec::new());
            }
            match self.levels[level].get_mut(index) {
                Some(entry) => *entry = covering,
                None => self.levels[level].push(covering),
            }
        }
    }

    /// Returns the values of the periods that hold `birth`, the last added first. The search is lazy.
    pub fn at(&self, birth: T) -> impl Iterator<Item = V> {
        let mut pending = vec![Node { level: self.levels.len() - 1, index: 0 }];
        std::iter::from_fn(move || {
            while let Some(Node { level, index }) = pending.pop() {
                if !self.levels[level].get(index).is_some_and(|period| period.holds(birth)) {
                    continue;
                }
                if level == 0 {
                    return Some(self.values[index]);
                }
                pending.push(Node { level: level - 1, index: 2 * index });
                pending.push(Node { level: level - 1, index: 2 * index + 1 });
            }
            None
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    thread_local!(static COMPARISONS: Cell<usize> = const { Cell::new(0) });

    impl Time for u32 {
        fn is_after(self, other: Self) -> bool {
            COMPARISONS.set(COMPARISONS.get() + 1);
            self > other
        }

        fn is_later_than(self, other: Self) -> bool {
            self > other
        }
    }

    #[test]
    fn a_search_among_many_tests_in_one_long_suite_takes_few_steps() {
        let mut timeline = Timeline::default();
        timeline.start(0, 0);
        for test in 1..30_000 {
            let period = timeline.start(10 * test, test);
            timeline.set_end(period, 10 * test + 5);
        }
        for test in 1..30_000 {
            COMPARISONS.set(0);
            assert!(timeline.at(10 * test + 1).eq([test, 0]));
            assert!(COMPARISONS.get() < 150, "{}", COMPARISONS.get());
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(23), ..Config::default() })]

        #[test]
        fn a_search_finds_what_a_scan_finds(
            periods in prop::collection::vec((0..50_u32, prop::option::of(0..50_u32)), 0..70),
            birth in 0..50_u32,
        ) {
            let mut timeline = Timeline::default();
            let mut expected = Vec::new();
            for (number, (start, end)) in periods.into_iter().enumerate() {
                let period = timeline.start(start, number);
                if let Some(end) = end {
                    timeline.set_end(period, end);
                }
                if start < birth && end.is_none_or(|end| birth <= end) {
                    expected.insert(0, number);
                }
            }
            prop_assert_eq!(Vec::from_iter(timeline.at(birth)), expected);
        }
    }
}
