//! The files whose content no report may show.

use std::path::{Path, PathBuf};

use globset::GlobSet;

use super::Policy;
use super::builtin::{BUILT_IN, When, applying};
use super::data::built_in_globs;
use super::paths::PathRules;
use super::places::expand_built_in;

pub struct Credentials<'a> {
    /// The stores that `--strict` keeps tests from reading, by both their spelled and their real paths.
    stores: Vec<PathBuf>,
    names: GlobSet,
    users_rules: &'a PathRules,
}

impl<'a> Credentials<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        let stores = expand_built_in(applying(&BUILT_IN.read, &[When::Strict]), &policy.settings().project);
        let both_paths = |path: PathBuf| path.canonicalize().into_iter().chain([path]);
        Self {
            stores: stores.into_iter().flat_map(|(_, pattern)| both_paths(pattern.base)).collect(),
            names: built_in_globs(&BUILT_IN.data.credentials),
            users_rules: policy.read(),
        }
    }

    pub fn are_in(&self, file: &Path) -> bool {
        self.stores.iter().any(|store| file.starts_with(store))
            || file.file_name().is_some_and(|name| self.names.is_match(name.to_ascii_lowercase()))
            || self.users_rules.find(file).is_some_and(|rule| rule.is_live())
    }
}
