//! Reads `builtin.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::{Effect, Role, Rule};
use crate::config::Origin;

/// `builtin.toml`, as `build.rs` has converted it.
const RULES: &str = include_str!(concat!(env!("OUT_DIR"), "/builtin.json"));

pub static BUILT_IN: LazyLock<BuiltIn> =
    LazyLock::new(|| serde_json::from_str(RULES).expect("every run reads builtin.toml"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BuiltIn {
    pub write: Vec<Group>,
    pub read: Vec<Group>,
    pub exec: Vec<Group>,
    pub connect: Vec<Group>,
    daemon: Vec<Daemon>,
}

/// A condition under which a group of rules applies.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum When {
    Macos,
    LiveCheckout,
    Strict,
    Online,
}

/// Rules that share a reason, a role and a condition.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    when: Option<When>,
    #[serde(default)]
    pub role: Role,
    because: String,
    #[serde(default)]
    live: Vec<String>,
    #[serde(default)]
    allow: Vec<String>,
}

/// The rules of the groups whose condition holds.
pub fn applying(groups: &'static [Group], conditions: &[When]) -> impl Iterator<Item = Rule> {
    groups.iter().filter(|group| group.when.is_none_or(|when| conditions.contains(&when))).flat_map(Group::rules)
}

impl Group {
    fn rules(&'static self) -> impl Iterator<Item = Rule> {
        let live = self.live.iter().map(|text| (Effect::Live, text));
        live.chain(self.allow.iter().map(|text| (Effect::Allow, text))).map(|(effect, text)| Rule {
            effect,
            text: text.clone(),
            origin: Origin::BuiltIn,
            role: self.role,
            because: &self.because,
            fix: None,
        })
    }
}

/// A build daemon, recognised by a word of its command line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Daemon {
    pub word: String,
    #[serde(default)]
    pub runs_tests: bool,
    /// A client with this argument connects only to stop the daemon, and does the work itself.
    pub stopped_by: Option<String>,
}

impl BuiltIn {
    /// The names of the variables that point a tool at its state.
    pub fn steering_variables(&self) -> impl Iterator<Item = &str> {
        let steered = self.write.iter().filter(|group| group.role == Role::Steered).flat_map(|group| &group.live);
        steered.filter_map(|entry| entry.strip_prefix('$'))
    }

    /// The build daemon that has this command line.
    pub fn daemon(&self, argv: &[String]) -> Option<&Daemon> {
        // A word with no dot counts only as the program's name: `sccache gcc` matches, but `make sccache` does not.
        let is_match = |daemon: &Daemon, index: usize, word: &String| {
            word.rsplit('/').next() == Some(&daemon.word) && (index == 0 || daemon.word.contains('.'))
        };
        self.daemon.iter().find(|daemon| argv.iter().enumerate().any(|(index, word)| is_match(daemon, index, word)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Without `--strict` or a user's rule about reads, `for_reads` is not called, so any other group would be skipped.
    #[test]
    fn every_rule_about_reads_waits_for_strict() {
        assert!(BUILT_IN.read.iter().all(|group| group.when == Some(When::Strict)));
    }
}
