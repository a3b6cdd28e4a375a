//! The places that are live, but where a tool may keep its own files. They are worked out only when a write would
//! otherwise be a leak, so a run that has none does not pay for them.

use std::io;
use std::path::Path;

use super::Rule;
use super::paths::PathRules;
use super::places::expand_built_in;
use super::tools::{TOOLS, Tool};
use crate::config::pattern::Pattern;
use crate::config::project::Project;

/// One tool's own places.
pub struct ToolPlaces {
    pub name: &'static str,
    pub tool: &'static Tool,
    pub housekeeping: PathRules,
    creates: PathRules,
    adds_to: PathRules,
    does_without: PathRules,
}

impl ToolPlaces {
    /// Those of each tool that has any.
    pub fn all(project: &Project) -> io::Result<Vec<Self>> {
        let mut all = Vec::new();
        for (name, tool) in TOOLS.iter() {
            let housekeeping = path_rules(tool.housekeeping_rules(), project)?;
            let creates = path_rules(tool.creation_rules(), project)?;
            let adds_to = path_rules(tool.addition_rules(), project)?;
            let does_without = path_rules(tool.rules_for_doing_without(), project)?;
            if [&housekeeping, &creates, &adds_to, &does_without].iter().any(|rules| !rules.listed.is_empty()) {
                all.push(Self { name, tool, housekeeping, creates, adds_to, does_without });
            }
        }
        Ok(all)
    }

    pub fn keeps(&self, path: &Path) -> bool {
        self.housekeeping.find(path).is_some_and(|rule| !rule.is_live())
    }

    /// Whether the tool may make this, where it is missing.
    pub fn creates(&self, path: &Path) -> bool {
        // An entry of `creates` must name this very path, and not a folder above it.
        let above = path.parent().and_then(|parent| self.creates.find(parent));
        self.creates.find(path).is_some_and(|rule| !above.is_some_and(|above| std::ptr::eq(above, rule)))
            || self.adds_to.find(path).is_some()
    }

    /// Whether the tool must be able to make this folder in order to get to one of its places.
    pub fn needs_parent(&self, path: &Path) -> bool {
        [&self.housekeeping, &self.creates, &self.adds_to].iter().any(|rules| rules.leads_to_allowed(path))
    }

    pub fn does_without(&self, path: &Path) -> bool {
        self.does_without.find(path).is_some()
    }
}

fn path_rules(rules: impl Iterator<Item = Rule>, project: &Project) -> io::Result<PathRules> {
    let mut path_rules = PathRules::default();
    for (rule, Pattern { base, glob }) in expand_built_in(rules, project) {
        let bases = match base.strip_prefix(project.root.join(".git")) {
            Ok(inside) => project.git_directories.iter().map(|directory| directory.join(inside)).collect(),
            Err(_) => vec![base],
        };
        for base in bases {
            path_rules.add(rule.clone(), &base, glob.clone()).map_err(io::Error::other)?;
        }
    }
    Ok(path_rules)
}
