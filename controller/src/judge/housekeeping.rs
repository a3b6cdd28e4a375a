//! Writes to live places that are no leaks: a tool's own housekeeping, and by way of `caches.rs` the filling of a cache.

use std::io;
use std::path::Path;

use testfence_policy::call::Change;

use super::files::Write;
use super::resolve::Reached;
use super::{Judge, Judgement, Verdict, get_or_find};
use crate::config::Origin;
use crate::model::{Caller, Finding, Kind, Target};
use crate::rules::housekeeping::ToolPlaces;
use crate::rules::paths::PathRules;
use crate::rules::tools::{Command, Tool};
use crate::rules::{Role, Rule};
use crate::text;

/// Whether a write to a live place is excused.
#[derive(PartialEq, Eq)]
pub enum Excuse {
    None,
    /// It is a tool's housekeeping, unless a test has started that tool.
    OutsideTests,
    Granted,
}

/// A tool's entry may name a file in the git directory, as it may one in the home.
fn gives_way_to_tools(rule: &Rule) -> bool {
    rule.is_general() || rule.role == Role::Git && !rule.origin.is_user()
}

impl Judge {
    /// `rule` is what makes the path live.
    pub(super) fn excuse(&self, caller: &Caller, write: Write, reached: &Reached, rule: &Rule) -> io::Result<Excuse> {
        let takes_along = |rules: &PathRules| {
            let below = if write.takes_away() { rules.live_below(&reached.path)? } else { None };
            io::Result::Ok(below.is_some_and(|below| !below.is_general()))
        };
        if !gives_way_to_tools(rule) || takes_along(self.policy.write())? {
            return Ok(Excuse::None);
        }
        if self.fills_cache(write, reached, rule)? {
            return Ok(Excuse::Granted);
        }
        let (path, mut excuse) = (&*reached.path, Excuse::None);
        for places in self.tool_places()? {
            let is_creation = places.creates(path) && (reached.file.is_none() || self.made.has(path));
            let is_own = is_creation
                || matches!(write, Write::Change(Change::Mkdir)) && places.needs_parent(path)
                || places.keeps(path) && !takes_along(&places.housekeeping)?;
            match if is_own { self.excuse_of_tool(places, caller)? } else { Excuse::None } {
                Excuse::None => {}
                Excuse::OutsideTests => excuse = Excuse::OutsideTests,
                Excuse::Granted => {
                    if is_creation {
                        self.made.note(reached);
                    }
                    return Ok(Excuse::Granted);
                }
            }
        }
        Ok(excuse)
    }

    /// What a leak comes to, given that its caller may be a tool that only tries that file or socket.
    pub(super) fn unless_done_without(&self, caller: &Caller, mut finding: Box<Finding>) -> Judgement {
        let path = match (finding.kind, &finding.target) {
            (Kind::Write | Kind::Connect, Target::Path(path)) => path,
            (Kind::Connect, Target::AbstractSocket(name)) if name.starts_with(b"/") => text::path(name),
            _ => return Ok(Verdict::Leak(finding)),
        };
        let is_built_in = finding.rule.origin == Origin::BuiltIn.to_string();
        let mut may_be_housekeeping = finding.may_be_housekeeping;
        for places in self.tool_places()?.iter().filter(|places| is_built_in && places.does_without(path)) {
            match self.excuse_of_tool(places, caller)? {
                Excuse::None => {}
                Excuse::OutsideTests => may_be_housekeeping = true,
                Excuse::Granted => return Ok(Verdict::DoneWithout),
            }
        }
        finding.may_be_housekeeping = may_be_housekeeping;
        Ok(Verdict::Leak(finding))
    }

    /// The excuse that a caller has for touching one of this tool's places.
    fn excuse_of_tool(&self, ToolPlaces { name, tool, .. }: &ToolPlaces, caller: &Caller) -> io::Result<Excuse> {
        if !tool.is_library() && !self.is_at_work(tool, caller)? {
            return Ok(Excuse::None);
        }
        if !(tool.is_library() || tool.within_tests || caller.is_outside_tests) {
            return Ok(Excuse::OutsideTests);
        }
        log::debug!("verdict: this is the housekeeping of {name}");
        Ok(Excuse::Granted)
    }

    fn tool_places(&self) -> io::Result<&Vec<ToolPlaces>> {
        get_or_find(&self.tool_places, || ToolPlaces::all(&self.policy.settings().project))
    }

    /// Says what each tool may do at a path which `rule` makes live.
    pub fn rights_of_tools(&self, path: &Path, rule: &Rule) -> io::Result<Vec<String>> {
        let describe = |places: &ToolPlaces| {
            if places.keeps(path) {
                Some(format!("{} itself may write here", places.name))
            } else {
                places.creates(path).then(|| format!("{} itself may make this where it is missing", places.name))
            }
        };
        Ok(self.tool_places()?.iter().filter(|_| gives_way_to_tools(rule)).filter_map(describe).collect())
    }

    /// Whether the caller is this tool, or a helper that it has started.
    fn is_at_work(&self, tool: &Tool, caller: &Caller) -> io::Result<bool> {
        for (position, pid) in self.members.chain(caller.pid())?.into_iter().enumerate() {
            let command = Command::of_process(pid)?;
            if tool.is(&command) {
                return Ok(true);
            }
            // A shell may stand between the two. What the shell writes itself is the user's own command.
            if !(tool.is_helped_by(&command) || position > 0 && command.is_line_of_shell()) {
                break;
            }
        }
        // A process that is exiting has lost its command line, but then its call will never be made.
        Ok(caller.has_died())
    }
}
