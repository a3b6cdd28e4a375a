//! Which processes belong to the run.

use std::path::PathBuf;

use crate::os::{self, Pid};

/// More than any real tree has. It ends a walk that reused ids have turned into a circle.
const DEEPEST: usize = 4096;

pub enum Members {
    /// Every descendant of this process, which adopts orphans.
    Descendants,
    /// Every process that carries the run's id, and its descendants.
    Carriers {
        /// `TESTFENCE_RUN_ID=…`
        variable: Vec<u8>,
        /// A process that has written its title over its environment still has this mapped.
        table: PathBuf,
    },
}

/// A process, its parent, and so on.
fn lineage(pid: Pid) -> impl Iterator<Item = Pid> {
    lineage_by(pid, |pid| os::process(pid).map(|process| process.parent).filter(|&parent| parent > 0))
}

fn lineage_by(pid: Pid, mut parent_of: impl FnMut(Pid) -> Option<Pid>) -> impl Iterator<Item = Pid> {
    let step = move |&(child, pid): &(Pid, Pid)| match parent_of(pid) {
        Some(parent) => Some((pid, parent)),
        // It may have been reaped since it was named, and then its child has another parent.
        None => parent_of(child).filter(|&parent| parent != pid).map(|parent| (child, parent)),
    };
    std::iter::successors(Some((pid, pid)), step).map(|(_, pid)| pid).take(DEEPEST)
}

impl Members {
    pub fn has(&self, pid: Pid) -> bool {
        match self {
            Self::Descendants => lineage(pid).skip(1).any(|ancestor| ancestor == os::own_pid()),
            Self::Carriers { .. } => lineage(pid).any(|ancestor| self.is_carrier(ancestor)),
        }
    }

    fn is_carrier(&self, pid: Pid) -> bool {
        matches!(self, Self::Carriers { variable, table } if os::environment(pid).contains(variable) || os::has_mapped(pid, table))
    }

    /// A process and its ancestors within the run, nearest first.
    pub fn chain(&self, pid: Pid) -> Vec<Pid> {
        let mut chain: Vec<_> = lineage(pid).take_while(|&ancestor| ancestor != os::own_pid()).collect();
        if let Self::Carriers { .. } = self {
            chain.truncate(chain.iter().rposition(|&ancestor| self.is_carrier(ancestor)).unwrap_or(0) + 1);
        }
        chain
    }

    pub fn all(&self) -> Vec<Pid> {
        os::all_processes().into_iter().filter(|&pid| self.has(pid)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lineage_goes_on_past_a_parent_that_is_reaped_during_the_walk() {
        // Process 30 is the child of 20 when first asked about, and has been adopted by 10 after that.
        let mut parents_of_30 = [20].into_iter().chain(std::iter::repeat(10));
        let parent_of = |pid| match pid {
            30 => parents_of_30.next(),
            10 => Some(1),
            _ => None,
        };
        assert_eq!(Vec::from_iter(lineage_by(30, parent_of)), [30, 20, 10, 1]);
    }
}
