//! Which processes belong to the run.

use std::io;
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
        /// A program that the run has attached to counts as a carrier, though it started without the id.
        attached_to: Option<Pid>,
    },
}

/// A process, its parent, and so on up to `last`. `parent_of` gives `None` for a process that is gone or has no parent.
fn lineage_by(pid: Pid, mut parent_of: impl FnMut(Pid) -> io::Result<Option<Pid>>, last: Pid) -> io::Result<Vec<Pid>> {
    let (mut lineage, mut child, mut current) = (vec![pid], pid, pid);
    while lineage.len() < DEEPEST && current != last {
        if let Some(parent) = parent_of(current)? {
            (child, current) = (current, parent);
        } else {
            // It may have been reaped since its child named it, and then the child has another parent.
            match parent_of(child)? {
                Some(parent) if parent != current => current = parent,
                _ => break,
            }
        }
        lineage.push(current);
    }
    Ok(lineage)
}

/// A process and its ancestors, up to this process if that is one of them.
fn lineage(pid: Pid) -> io::Result<Vec<Pid>> {
    let parent_of = |pid| Ok(os::process(pid)?.map(|process| process.parent).filter(|&parent| parent > 0));
    lineage_by(pid, parent_of, os::own_pid())
}

impl Members {
    /// Whether `testfence start` began the run.
    pub fn are_of_start(&self) -> bool {
        matches!(self, Self::Carriers { attached_to: None, .. })
    }

    pub fn has(&self, pid: Pid) -> io::Result<bool> {
        let lineage = lineage(pid)?;
        match self {
            Self::Descendants => Ok(lineage[1..].contains(&os::own_pid())),
            Self::Carriers { .. } => Ok(self.outermost_carrier(&lineage)?.is_some()),
        }
    }

    /// Its position in the lineage.
    fn outermost_carrier(&self, lineage: &[Pid]) -> io::Result<Option<usize>> {
        let Self::Carriers { variable, table, attached_to } = self else { return Ok(None) };
        for (position, &pid) in lineage.iter().enumerate().rev() {
            if Some(pid) == *attached_to || os::environment(pid)?.contains(variable) || os::has_mapped(pid, table)? {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// A process and its ancestors within the run, nearest first.
    pub fn chain(&self, pid: Pid) -> io::Result<Vec<Pid>> {
        let mut chain = lineage(pid)?;
        chain.retain(|&ancestor| ancestor != os::own_pid());
        if let Self::Carriers { .. } = self {
            chain.truncate(self.outermost_carrier(&chain)?.unwrap_or(0) + 1);
        }
        Ok(chain)
    }

    pub fn all(&self) -> io::Result<Vec<Pid>> {
        let mut members = Vec::new();
        for pid in os::all_processes()? {
            if self.has(pid)? {
                members.push(pid);
            }
        }
        Ok(members)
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
            30 => Ok(parents_of_30.next()),
            10 => Ok(Some(1)),
            _ => Ok(None),
        };
        assert_eq!(lineage_by(30, parent_of, 1).unwrap(), [30, 20, 10, 1]);
    }
}
