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
    let parent_of = |pid| os::process(pid).map(|process| process.parent).filter(|&parent| parent > 0);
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
