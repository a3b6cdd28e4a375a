//! The places that are live, but where a tool may keep its own files. They are worked out only when a write would
//! otherwise be a leak, so a run that has none does not pay for them.

use std::io;
use std::path::Path;

use super::paths::PathRules;
use super::places::expand_built_in;
use super::tools::{TOOLS, Tool};
use crate::config::pattern::Pattern;
use crate::config::project::Project;

/// One tool's own places.
pub struct ToolPlaces {
    pub name: &'static str,
    pub tool: &'static Tool,
    pub rules: PathRules,
}

impl ToolPlaces {
    pub fn all(project: &Project) -> io::Result<Vec<Self>> {
        let mut all = Vec::new();
        for (name, tool) in TOOLS.iter() {
            let mut rules = PathRules::default();
            for (rule, Pattern { base, glob }) in expand_built_in(tool.housekeeping_rules(), project) {
                rules.add(rule, &base, glob).map_err(io::Error::other)?;
            }
            if !rules.listed.is_empty() {
                all.push(Self { name, tool, rules });
            }
        }
        Ok(all)
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.rules.find(path).is_some_and(|rule| !rule.is_live())
    }
}
