//! The leaks that a runner has yet to hear of.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::project::Project;
use crate::report::{self, Kind, Leak};

/// A failure's message shows this many, and counts the rest.
const SHOWN: usize = 5;

#[derive(Default)]
pub struct Charges {
    first: Vec<Arc<Leak>>,
    counts: BTreeMap<Kind, u64>,
}

impl Charges {
    pub fn add(&mut self, leak: &Arc<Leak>) {
        *self.counts.entry(leak.kind).or_default() += 1;
        let same = self.first.iter().position(|old| old.kind == leak.kind && old.target == leak.target);
        match same {
            Some(index) => self.first[index] = leak.clone(),
            None if self.first.len() < SHOWN => self.first.push(leak.clone()),
            None => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// A line of counts such as `write=2 exec=1`, and then the message for people.
    pub fn describe(&self, project: &Project) -> String {
        let counts: Vec<_> = self.counts.iter().map(|(kind, count)| format!("{kind}={count}")).collect();
        let shown: u64 = self.first.iter().map(|leak| leak.count).sum();
        let more = self.counts.values().sum::<u64>().saturating_sub(shown);
        format!("{}\n{}", counts.join(" "), report::failure_message(&self.first, more, project))
    }
}
