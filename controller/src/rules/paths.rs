//! Rules about paths, as a tree by component, and the search for the most specific one.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use globset::{Glob, GlobMatcher};
use rustix::io::Errno;
use testfence_policy::call::MAX_LINKS;

use super::{Effect, Rule};
use crate::error::{Context, Result};
use crate::os::{self, IfPresent};
use crate::text;

#[derive(Clone, Default)]
pub struct PathRules {
    pub root: Node,
    /// Each rule and the place that it resolved to, in the order added.
    pub listed: Vec<(Arc<Rule>, PathBuf, Option<Glob>)>,
    /// A cache of `readlink` results, since many rules share their first components.
    links: HashMap<OsString, LinkStatus>,
}

#[derive(Clone)]
enum LinkStatus {
    Link(PathBuf),
    NotLink,
    Missing,
}

impl LinkStatus {
    fn at(path: &Path) -> io::Result<Self> {
        match path.read_link() {
            Ok(target) => Ok(Self::Link(target)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::Missing),
            // `InvalidInput` is how `readlink` reports that the file is not a symlink.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput || os::means_absent(&error) => Ok(Self::NotLink),
            Err(error) => Err(error),
        }
    }
}

/// One path component, with the rules that are anchored at it.
#[derive(Clone, Default)]
pub struct Node {
    pub children: BTreeMap<OsString, Node>,
    pub rule: Option<Arc<Rule>>,
    pub globs: Vec<GlobRule>,
    pub is_link: bool,
    /// Whether a live rule names something below this node.
    pub holds_live: bool,
    /// Whether an allowing rule names something below this node.
    pub holds_allowed: bool,
}

#[derive(Clone)]
pub struct GlobRule {
    pub rule: Arc<Rule>,
    pub glob: Glob,
    /// Compiled on first use, because most runs never need it.
    matcher: OnceLock<GlobMatcher>,
}

impl GlobRule {
    /// How many components a match has, or `None` if that is not fixed.
    pub fn reach(&self) -> Option<usize> {
        let text = self.glob.glob();
        (!text.contains("**") && !text.contains('{')).then(|| text.split('/').count())
    }

    /// The smallest number of leading `names` that the glob matches.
    fn depth_in(&self, names: &[&OsStr]) -> Option<usize> {
        let (mut path, last_name) = (PathBuf::new(), self.literal_last_name());
        let position = names.iter().position(|name| {
            path.push(name);
            // Matching every ancestor of a deep path takes quadratic time, and `**/__pycache__` applies to all paths.
            last_name.is_none_or(|last| name.eq_ignore_ascii_case(last))
                && self.matcher.get_or_init(|| self.glob.compile_matcher()).is_match(&path)
        });
        position.map(|position| position + 1)
    }

    /// The name that every match ends in, if the glob ends in plain text.
    fn literal_last_name(&self) -> Option<&str> {
        let last = self.glob.glob().rsplit('/').next()?;
        last.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)).then_some(last)
    }
}

/// The components of an absolute path, without the root.
fn names(path: &Path) -> Vec<&OsStr> {
    path.iter().skip(1).collect()
}

impl PathRules {
    /// Adds a rule under each spelling that its path takes while its symlinks are followed.
    pub(super) fn add(&mut self, rule: Rule, base: &Path, glob: Option<Glob>) -> Result<()> {
        let rule = Arc::new(rule);
        let mut spellings = self.spellings(base)?;
        for spelling in &spellings {
            let mut node = &mut self.root;
            for name in names(spelling) {
                node.mark_rule_below(rule.effect);
                node = node.children.entry(os::folded(name).into_owned()).or_default();
            }
            if let Some(glob) = &glob {
                node.holds_allowed |= rule.effect == Effect::Allow;
                node.globs.push(GlobRule { rule: rule.clone(), glob: glob.clone(), matcher: OnceLock::new() });
            } else {
                node.set_rule(&rule);
            }
        }
        for spelling in &spellings[..spellings.len() - 1] {
            self.mark_links(spelling);
        }
        self.listed.push((rule, spellings.pop().unwrap_or_default(), glob));
        Ok(())
    }

    /// Takes over what `other` has found out about symlinks, so that a rule that is added later resolves as it did there.
    pub(super) fn keep_links_of(&mut self, other: &Self) {
        self.links.clone_from(&other.links);
    }

    pub fn has_live(&self) -> bool {
        self.listed.iter().any(|(rule, ..)| rule.is_live())
    }

    /// Where a path leads now, even if its end does not exist yet.
    pub(super) fn resolve(&mut self, path: &Path) -> Result<PathBuf> {
        Ok(self.spellings(path)?.pop().unwrap_or_default())
    }

    /// Follows the path's symlinks one at a time. Returns its spelling before each is followed, and last the fully
    /// resolved path, so the list is never empty.
    fn spellings(&mut self, path: &Path) -> Result<Vec<PathBuf>> {
        let mut spellings = Vec::new();
        let mut resolved = PathBuf::from("/");
        let mut rest = path.to_owned();
        'again: loop {
            let (mut components, mut is_missing) = (rest.components(), false);
            while let Some(component) = components.next() {
                push_lexically(&mut resolved, component);
                // Nothing exists below a missing component, so skip `readlink` until a `..` leads back out.
                is_missing &= matches!(component, Component::Normal(_));
                if is_missing {
                    continue;
                }
                let found = match self.links.entry(resolved.clone().into()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        new.insert(LinkStatus::at(&resolved).context(format_args!("look at {}", text::of(&resolved)))?)
                    }
                };
                is_missing = matches!(found, LinkStatus::Missing);
                if let LinkStatus::Link(target) = found
                    && spellings.len() < MAX_LINKS
                {
                    let mut spelling = resolved.clone();
                    for component in components.clone() {
                        push_lexically(&mut spelling, component);
                    }
                    spellings.push(spelling);
                    resolved.pop();
                    rest = target.join(components.as_path());
                    continue 'again;
                }
            }
            spellings.push(resolved);
            return Ok(spellings);
        }
    }

    fn mark_links(&mut self, spelling: &Path) {
        let (mut node, mut path) = (&mut self.root, PathBuf::from("/"));
        for name in names(spelling) {
            path.push(name);
            node = node.children.entry(os::folded(name).into_owned()).or_default();
            node.is_link |= matches!(self.links.get(path.as_os_str()), Some(LinkStatus::Link(_)));
        }
    }

    /// The nodes from the root towards a path, ending where the tree does.
    fn nodes_along<'a>(&'a self, names: &[&OsStr]) -> impl Iterator<Item = &'a Node> {
        let mut names = names.iter();
        std::iter::successors(Some(&self.root), move |node| node.children.get(&*os::folded(names.next()?)))
    }

    /// The most specific rule for a resolved path.
    pub fn find(&self, path: &Path) -> Option<&Rule> {
        self.find_among(path, |_| true)
    }

    /// Whether the most specific of the user's own rules for a path allows it, whatever built-in ones lie between.
    pub fn is_allowed_by_user(&self, path: &Path) -> bool {
        self.find_among(path, |rule| rule.origin.is_user()).is_some_and(|rule| !rule.is_live())
    }

    /// The highest folder down from which a path's own rule holds without a break.
    pub fn top_of_rule<'a>(&self, path: &'a Path) -> &'a Path {
        let rule = self.find(path).map(std::ptr::from_ref);
        path.ancestors().take_while(|above| self.find(above).map(std::ptr::from_ref) == rule).last().unwrap_or(path)
    }

    fn find_among(&self, path: &Path, counts: impl Fn(&Rule) -> bool) -> Option<&Rule> {
        let names = names(path);
        let mut matches = Vec::new();
        for (depth, node) in self.nodes_along(&names).enumerate() {
            matches.extend(node.rule.iter().map(|rule| (depth, rule)));
            let globs = node.globs.iter();
            matches.extend(globs.filter_map(|glob| Some((depth + glob.depth_in(&names[depth..])?, &glob.rule))));
        }
        matches.retain(|(_, rule)| counts(rule));
        // Among equal rules the first wins, which is the built-in one. `max_by_key` picks the last, hence `rev`.
        matches.into_iter().rev().max_by_key(|(depth, rule)| (*depth, rule.rank())).map(|(_, rule)| &**rule)
    }

    fn node(&self, path: &Path) -> Option<&Node> {
        let names = names(path);
        self.nodes_along(&names).nth(names.len())
    }

    pub fn leads_to_allowed(&self, path: &Path) -> bool {
        self.node(path).is_some_and(|node| node.holds_allowed)
    }

    /// A live rule for something below this path, which would move along with it.
    pub fn live_below(&self, path: &Path) -> io::Result<Option<&Rule>> {
        match self.node(path).and_then(Node::first_live_below) {
            Some(named) => Ok(Some(named)),
            None => Ok(self.first_live_among(path, path, |_| true)?.map(|(_, rule)| rule)),
        }
    }

    /// Finds the first entry under `directory` that would be live if the directory were moved to `place`. Only the
    /// rules that `counts` accepts are considered.
    pub fn first_live_among(
        &self,
        directory: &Path,
        place: &Path,
        counts: impl Fn(&Rule) -> bool,
    ) -> io::Result<Option<(PathBuf, &Rule)>> {
        let has_live_glob = |node: &Node| node.globs.iter().any(|glob| glob.rule.is_live());
        let may_hold_live = self.nodes_along(&names(place)).any(has_live_glob)
            || self.node(place).is_some_and(|node| node.holds_live || node.any_below(&has_live_glob));
        if !may_hold_live || !directory.symlink_metadata().if_present()?.is_some_and(|entry| entry.is_dir()) {
            return Ok(None);
        }
        for entry in walkdir::WalkDir::new(directory) {
            let Some(entry) =
                entry.map_err(|error| error.into_io_error().unwrap_or(Errno::LOOP.into())).if_present()?
            else {
                continue;
            };
            let path: PathBuf = place.iter().chain(entry.path().iter().skip(directory.iter().count())).collect();
            if let Some(rule) = self.find(&path).filter(|rule| rule.is_live() && counts(rule)) {
                return Ok(Some((path, rule)));
            }
        }
        Ok(None)
    }
}

impl Node {
    fn mark_rule_below(&mut self, effect: Effect) {
        match effect {
            Effect::Live => self.holds_live = true,
            Effect::Allow => self.holds_allowed = true,
        }
    }

    /// Sets this node's rule, unless it has one of at least the same rank. A user's rule that only repeats a built-in
    /// one takes over its role.
    fn set_rule(&mut self, rule: &Arc<Rule>) {
        self.rule = Some(match self.rule.take() {
            Some(old) if old.rank() >= rule.rank() => old,
            Some(old) if old.effect == rule.effect => Arc::new(Rule { role: old.role, ..Rule::clone(rule) }),
            _ => rule.clone(),
        });
    }

    fn first_live_below(&self) -> Option<&Rule> {
        if !self.holds_live {
            return None;
        }
        let mut children = self.children.values();
        children
            .find_map(|child| child.rule.as_deref().filter(|rule| rule.is_live()).or_else(|| child.first_live_below()))
    }

    fn any_below(&self, predicate: &impl Fn(&Self) -> bool) -> bool {
        self.children.values().any(|child| predicate(child) || child.any_below(predicate))
    }
}

/// Appends a component, resolving `.` and `..` without looking at the file system.
pub fn push_lexically(path: &mut PathBuf, component: Component) {
    match component {
        Component::ParentDir => drop(path.pop()),
        Component::CurDir => {}
        other => path.push(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Role;

    #[test]
    fn a_glob_matches_the_shallowest_ancestor_whatever_it_ends_in() {
        let cases = [
            ("**/cache", "a/cache/b/cache", Some(2)),
            ("**/cache", "a/Cache/cached", None),
            ("*/b.c", "a/b.c/d", Some(2)),
            ("{a/b,c}", "a/b/c", Some(2)),
            ("{a/b,c}/d", "c/d", Some(2)),
            ("a/**", "a/b/c", Some(2)),
            ("*/[bc]", "a/c", Some(2)),
        ];
        for (glob, path, depth) in cases {
            let rule = Arc::new(Rule::built_in(Effect::Live, glob, Role::Plain, ""));
            let built = globset::GlobBuilder::new(glob).literal_separator(true).build().unwrap();
            let rule = GlobRule { rule, glob: built, matcher: OnceLock::new() };
            assert_eq!(rule.depth_in(&Vec::from_iter(Path::new(path))), depth, "{glob} in {path}");
        }
    }
}
