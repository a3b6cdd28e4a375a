//! Writes to live places that are no leaks: a tool's own housekeeping, and by way of `caches.rs` the filling of a cache.

use std::io;
use std::path::Path;

use testfence_policy::call::Change;

use super::files::Write;
use super::resolve::Reached;
use super::{Judge, get_or_find};
use crate::model::Caller;
use crate::rules::Rule;
use crate::rules::housekeeping::ToolPlaces;
use crate::rules::paths::PathRules;
use crate::rules::tools::{Command, TOOLS, Tool};

/// Whether a write to a live place is excused.
#[derive(PartialEq, Eq)]
pub enum Excuse {
    None,
    /// It is a tool's housekeeping, unless a test has started that tool.
    OutsideTests,
    Granted,
}

impl Judge {
    /// `rule` is what makes the path live.
    pub(super) fn excuse(&self, caller: &Caller, write: Write, reached: &Reached, rule: &Rule) -> io::Result<Excuse> {
        let takes_along = |rules: &PathRules| {
            let below = if write.takes_away() { rules.live_below(&reached.path)? } else { None };
            io::Result::Ok(below.is_some_and(|below| !below.is_general()))
        };
        if !rule.is_general() || takes_along(self.policy.write())? {
            return Ok(Excuse::None);
        }
        if self.fills_cache(write, reached, rule)? {
            return Ok(Excuse::Granted);
        }
        let mut excuse = Excuse::None;
        for places in self.tool_places()? {
            let is_parent =
                matches!(write, Write::Change(Change::Mkdir)) && places.rules.leads_to_allowed(&reached.path);
            let is_own = is_parent || places.covers(&reached.path) && !takes_along(&places.rules)?;
            if is_own && self.is_at_work(places.tool, caller)? {
                if caller.is_outside_tests || places.tool.within_tests {
                    log::debug!("verdict: this is the housekeeping of {}", places.name);
                    return Ok(Excuse::Granted);
                }
                excuse = Excuse::OutsideTests;
            }
        }
        Ok(excuse)
    }

    fn tool_places(&self) -> io::Result<&Vec<ToolPlaces>> {
        get_or_find(&self.tool_places, || ToolPlaces::all(&self.policy.settings().project))
    }

    /// The tools that may keep their own files at a path which `rule` makes live.
    pub fn tools_that_keep(&self, path: &Path, rule: &Rule) -> io::Result<Vec<&'static str>> {
        let keepers = self.tool_places()?.iter().filter(|places| rule.is_general() && places.covers(path));
        Ok(keepers.map(|places| places.name).collect())
    }

    /// Whether the caller is this tool, or an installer that it has started.
    fn is_at_work(&self, tool: &Tool, caller: &Caller) -> io::Result<bool> {
        for (position, pid) in self.members.chain(caller.pid())?.into_iter().enumerate() {
            let command = Command::of_process(pid)?;
            if tool.is(&command) {
                return Ok(true);
            }
            let is_installer = TOOLS.values().any(|other| other.installs && other.is(&command));
            // A shell may stand between the two. What the shell writes itself is the user's own command.
            if !(is_installer || position > 0 && command.is_line_of_shell()) {
                break;
            }
        }
        Ok(false)
    }
}
