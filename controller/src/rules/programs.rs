//! Rules about programs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use globset::GlobMatcher;

use super::builtin::{BUILT_IN, When, applying};
use super::paths::PathRules;
use super::{Rule, places, user_rules};
use crate::config::Settings;
use crate::error::Result;
use crate::{os, text};

#[derive(Default)]
pub struct ProgramRules {
    pub names: BTreeMap<OsString, Rule>,
    pub globs: Vec<(GlobMatcher, Rule)>,
    /// The entries that have a slash in them.
    pub paths: PathRules,
}

impl ProgramRules {
    pub fn new(settings: &Settings, conditions: &[When]) -> Result<Self> {
        let mut rules = Self::default();
        for rule in applying(&BUILT_IN.exec, conditions) {
            rules.names.insert(rule.text.clone().into(), rule);
        }
        for (rule, expanded) in user_rules(&settings.exec, &settings.project)? {
            let name = expanded.bytes();
            if name.contains(&b'/') {
                places::add_user_rule(&mut rules.paths, rule, expanded, &settings.project)?;
            } else if let Some(glob) = expanded.pattern(Path::new("/")).map_err(|cause| rule.origin.error(cause))?.glob
            {
                rules.globs.push((glob.compile_matcher(), rule));
            } else {
                let name = os::folded(text::path(&name).as_os_str()).into_owned();
                if rules.names.get(&name).is_none_or(|old| old.rank() < rule.rank()) {
                    rules.names.insert(name, rule);
                }
            }
        }
        Ok(rules)
    }

    /// Whether some live rule is a glob or a path, so that a program's name alone can't show that it is allowed.
    pub fn needs_more_than_names(&self) -> bool {
        self.globs.iter().any(|(_, rule)| rule.is_live()) || self.paths.has_live()
    }

    /// The rule for a program, given each path that leads to it. A rule for a path beats a rule for a name.
    pub fn find<'a>(&self, paths: impl Iterator<Item = &'a Path> + Clone) -> Option<&Rule> {
        let by_path = paths.clone().filter_map(|path| self.paths.find(path));
        let by_name = paths.filter_map(Path::file_name).flat_map(|name| self.for_name(name));
        by_path.max_by_key(|rule| rule.rank()).or_else(|| by_name.max_by_key(|rule| rule.rank()))
    }

    fn for_name(&self, name: &OsStr) -> Vec<&Rule> {
        let globbed = self.globs.iter().filter(|(glob, _)| glob.is_match(name)).map(|(_, rule)| rule);
        self.names.get(&*os::folded(name)).into_iter().chain(globbed).collect()
    }
}
