//! The `[env]` table: which variables the tests start from, and which they may add.

use std::collections::BTreeMap;
use std::sync::Arc;

use globset::{Glob, GlobMatcher};

use super::load::Files;
use super::project::Project;
use super::{Entry, Origin, Source, dotenv};
use crate::error::Result;
use crate::text;

#[derive(Clone, Default)]
pub struct EnvTable {
    pub base: Option<Arc<Source>>,
    /// The base file's variables, which are what the shipped program runs with.
    pub shipped: BTreeMap<String, String>,
    pub watched: Names,
    pub overrides: BTreeMap<String, Override>,
    /// The names of the variables that a gate sets. They need no override.
    pub set_by_gates: Vec<&'static str>,
}

#[derive(Clone)]
pub struct Override {
    /// The value, with its placeholders not yet filled in. `None` if tests set the variable themselves.
    pub value: Option<String>,
    pub reason: String,
    pub origin: Origin,
}

/// A set of variable names, given as globs.
#[derive(Clone, Default)]
pub struct Names(Vec<GlobMatcher>);

impl Names {
    pub fn new(entries: &[Entry]) -> Result<Self> {
        let compile = |Entry { text, origin }: &Entry| {
            Glob::new(text::of(text).trim()).map(|glob| glob.compile_matcher()).map_err(|cause| origin.error(cause))
        };
        entries.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    /// Whether a glob matches this name. testfence's own variables never match, so that `*` does not remove them.
    pub fn has(&self, name: &[u8]) -> bool {
        !name.starts_with(b"TESTFENCE_") && self.0.iter().any(|glob| glob.is_match(text::path(name)))
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|glob| glob.glob().glob())
    }
}

pub fn check_variable(name: &str, value: &str) -> std::result::Result<(), String> {
    match name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
        true => Err(format!("`{name}` can't be a variable: its name is empty or has a `=`, or there is a NUL in it")),
        false => Ok(()),
    }
}

impl EnvTable {
    pub(super) fn of_files(files: &Files, project: &Project) -> Result<Self> {
        let mut table = Self { watched: Names::new(&files.entries(|file| &file.env.watch))?, ..Self::default() };
        let overrides =
            files.iter().flat_map(|(source, file)| file.env.overrides.iter().map(move |pair| (source, pair)));
        for (source, (name, written)) in overrides {
            let (origin, name) = (Origin::File(source.clone(), name.span().start), name.get_ref());
            let value = written.value.as_ref().map(|value| value.0.clone());
            check_variable(name, value.as_deref().unwrap_or_default()).map_err(|cause| origin.error(cause))?;
            if written.reason.trim().is_empty() {
                return Err(origin
                    .error(format_args!("the override {name} has no reason; say why tests need it: reason = \"…\"")));
            }
            table.overrides.insert(name.clone(), Override { value, reason: written.reason.clone(), origin });
        }
        if let Some((source, base)) = files.located(|file| &file.env.base) {
            let origin = Origin::File(source.clone(), base.span().start);
            let path = Entry { text: base.get_ref().into(), origin: origin.clone() }.path(project)?;
            let path = path.ok_or_else(|| origin.error("a variable in the base file's name is not set"))?;
            let base = Source::read(&path, super::load::MAX_LEN).map_err(|cause| origin.error(cause))?;
            table.base = Some(base.into());
            table.read_base(&|name| Some(project.environment.get(name)?.to_str()?.to_owned()))?;
        }
        Ok(table)
    }

    /// Parses the base file into `shipped`. `outside` gives the values for its `$VAR` substitutions, except those of
    /// watched variables, which count as unset.
    pub fn read_base(&mut self, outside: dotenv::Outside) -> Result<()> {
        let outside = |name: &str| if self.watched.has(name.as_bytes()) { None } else { outside(name) };
        self.shipped = self.base.as_ref().map(|base| dotenv::read(base, &outside)).transpose()?.unwrap_or_default();
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.base.is_none() && self.overrides.is_empty() && self.watched.0.is_empty()
    }

    /// The controller must be told of each change to a variable whose name starts with one of these.
    pub fn prefixes(&self) -> impl Iterator<Item = &str> {
        let watched = self.watched.patterns().filter_map(|pattern| pattern.split(['*', '?', '[', '{', '\\']).next());
        watched.chain(self.shipped.keys().chain(self.overrides.keys()).map(String::as_str))
    }
}
