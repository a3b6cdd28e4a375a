//! Rules about programs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use globset::GlobMatcher;

use super::builtin::{BUILT_IN, Group, When, applying};
use super::paths::PathRules;
use super::{Rule, places, user_rules};
use crate::config::pattern::Expanded;
use crate::config::project::Project;
use crate::config::{Entry, Settings};
use crate::error::{Context, Result};
use crate::{os, text};

/// The rules, by the words that they want among a program's arguments. Most want none.
#[derive(Clone, Default)]
pub struct ProgramRules(BTreeMap<Vec<OsString>, Programs>);

#[derive(Clone, Default)]
pub struct Programs {
    pub names: BTreeMap<OsString, Rule>,
    pub globs: Vec<(GlobMatcher, Rule)>,
    /// The entries that have a slash in them.
    pub paths: PathRules,
}

/// An entry's first word, and the others.
fn split(entry: &[u8]) -> (&[u8], Vec<OsString>) {
    let mut words = entry.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    (words.next().unwrap_or_default(), words.map(|word| text::path(word).into()).collect())
}

/// Whether a rule's words are among a call's arguments, in their order. Doubt goes against the call: `--to=prod` has
/// the words `--to prod` of a live rule, and `exec pod -- redis-cli get` lacks the word `get` of one that allows.
fn has_words(arguments: &[&[u8]], words: &[OsString], rule: &Rule) -> bool {
    let whole = arguments.iter().copied();
    if !rule.is_live() && words.iter().all(|word| word != "--") {
        return are_among(words, whole.take_while(|argument| *argument != b"--"));
    }
    let split_at_equals = arguments
        .iter()
        .flat_map(|argument| argument.splitn(if argument.starts_with(b"-") { 2 } else { 1 }, |&byte| byte == b'='));
    are_among(words, whole) || are_among(words, split_at_equals)
}

fn are_among<'a>(words: &[OsString], mut arguments: impl Iterator<Item = &'a [u8]>) -> bool {
    words.iter().all(|word| arguments.any(|argument| argument == text::bytes(word)))
}

impl ProgramRules {
    pub fn new(settings: &Settings, conditions: &[When]) -> Result<Self> {
        let mut rules = Self::built_in(&BUILT_IN.exec, conditions);
        rules.add_users(user_rules(&settings.exec, &settings.project)?, &settings.project)?;
        Ok(rules)
    }

    pub(super) fn add_users(&mut self, rules: Vec<(Rule, Expanded)>, project: &Project) -> Result<()> {
        for (rule, whole) in rules {
            let written = rule.text.clone();
            let (program, words) = split(written.as_bytes());
            let path = rule.origin.directory(project).join(text::path(&whole.bytes()));
            // A program's own name or path may have a space in it.
            let is_one_path = || os::exists(&path).context(format_args!("look at {}", text::of(&path)));
            let is_with_words = !words.is_empty() && !is_one_path()?;
            if is_with_words {
                let entry = Entry { text: text::path(program).into(), origin: rule.origin.clone() };
                if let Some(program) = entry.expanded(project)? {
                    self.0.entry(words).or_default().add(rule.clone(), program, project)?;
                }
            }
            if !is_with_words || program.contains(&b'/') || !written.contains('/') {
                self.0.entry(Vec::new()).or_default().add(rule, whole, project)?;
            }
        }
        Ok(())
    }

    pub fn built_in(groups: &'static [Group], conditions: &[When]) -> Self {
        let mut rules = Self::default();
        for rule in applying(groups, conditions) {
            let (program, words) = split(rule.text.as_bytes());
            let program = text::path(program).into();
            rules.0.entry(words).or_default().names.insert(program, rule);
        }
        rules
    }

    pub fn groups(&self) -> impl Iterator<Item = &Programs> {
        self.0.values()
    }

    pub fn live_names(&self) -> impl Iterator<Item = &OsStr> {
        self.0.values().flat_map(|programs| &programs.names).filter(|(_, rule)| rule.is_live()).map(|(name, _)| &**name)
    }

    /// Whether some live rule is a glob or a path, so that a program's name alone can't show that it is allowed.
    pub fn needs_more_than_names(&self) -> bool {
        self.0.values().any(|group| group.globs.iter().any(|(_, rule)| rule.is_live()) || group.paths.has_live())
    }

    /// The rule for a call, given each path that leads to its program. More words beat fewer, and then a rule for a
    /// path beats a rule for a name.
    pub fn find<'a>(&self, paths: impl Iterator<Item = &'a Path> + Clone, arguments: &[&[u8]]) -> Option<&Rule> {
        let mut matches = Vec::new();
        for (words, programs) in &self.0 {
            let all = programs.matching(paths.clone()).filter(|(_, rule)| has_words(arguments, words, rule));
            matches.extend(all.map(|(is_by_path, rule)| ((words.len(), is_by_path, rule.rank()), rule)));
        }
        matches.into_iter().max_by_key(|(strength, _)| *strength).map(|(_, rule)| rule)
    }
}

impl Programs {
    fn add(&mut self, rule: Rule, program: Expanded, project: &Project) -> Result<()> {
        let name = program.bytes();
        if name.contains(&b'/') {
            places::add_user_rule(&mut self.paths, rule, program, project)?;
        } else if let Some(glob) = program.pattern(Path::new("/")).map_err(|cause| rule.origin.error(cause))?.glob {
            self.globs.push((glob.compile_matcher(), rule));
        } else {
            let name = os::folded(text::path(&name).as_os_str()).into_owned();
            if self.names.get(&name).is_none_or(|old| old.rank() < rule.rank()) {
                self.names.insert(name, rule);
            }
        }
        Ok(())
    }

    /// The rules for a program, given each path that leads to it, and whether each goes by path.
    pub fn matching<'a>(&self, paths: impl Iterator<Item = &'a Path> + Clone) -> impl Iterator<Item = (bool, &Rule)> {
        let by_path = paths.clone().filter_map(|path| self.paths.find(path)).map(|rule| (true, rule));
        by_path.chain(paths.filter_map(Path::file_name).flat_map(|name| self.for_name(name)).map(|rule| (false, rule)))
    }

    fn for_name(&self, name: &OsStr) -> Vec<&Rule> {
        let globbed = self.globs.iter().filter(|(glob, _)| glob.is_match(name)).map(|(_, rule)| rule);
        self.names.get(&*os::folded(name)).into_iter().chain(globbed).collect()
    }
}
