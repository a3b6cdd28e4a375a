//! The leaks that a runner has yet to hear of.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::config::project::Project;
use crate::model::{Kind, Leak};
use crate::{report, text};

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

    pub fn are_of_one_test(&self) -> bool {
        self.first.windows(2).all(|pair| pair[0].test == pair[1].test)
    }

    /// A line of counts such as `write=2 exec=1`, and then the message for people.
    pub fn describe(&self, project: &Project) -> String {
        let counts: Vec<_> = self.counts.iter().map(|(kind, count)| format!("{kind}={count}")).collect();
        format!("{}\n{}", counts.join(" "), self.message(project))
    }

    /// Its first line stands alone, since that is all that a runner's summary shows.
    pub fn message(&self, project: &Project) -> String {
        let Some(leak) = self.first.first() else { return String::new() };
        let shown: u64 = self.first.iter().map(|leak| leak.count).sum();
        let more = self.counts.values().sum::<u64>().saturating_sub(shown);
        let target = text::printable(&text::of(project.abbreviate(Path::new(&*leak.target))));
        let others = if self.first.len() > 1 { ", and more" } else { "" };
        format!("live {}: {target}{others}\n{}", leak.kind, report::failure_message(&self.first, more, project))
    }
}
