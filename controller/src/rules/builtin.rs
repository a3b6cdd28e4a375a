//! Reads `builtin.toml`.

use std::collections::BTreeMap;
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
    pub desktop: Vec<Group>,
    pub remote: Remote,
    pub data: Data,
    pub advice: Advice,
    pub socket: Vec<KnownSocket>,
}

// `builtin.toml` describes the fields of the next five.

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Remote {
    pub mail_ports: Vec<u16>,
    pub virtual_displays: Vec<String>,
    pub publishers: Vec<Publisher>,
    pub schemes: BTreeMap<String, u16>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Publisher {
    pub command: String,
    #[serde(default)]
    pub dry_run: Vec<String>,
    #[serde(default)]
    pub hides_options: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Data {
    pub scratch: Vec<String>,
    pub output: Vec<String>,
    pub in_temp: Vec<String>,
    pub credentials: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Advice {
    pub never_offered: Vec<Group>,
    pub harmful_words: Vec<String>,
    pub last_words: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct KnownSocket {
    pub name: String,
    pub paths: Vec<String>,
    pub variable: Option<String>,
    pub advice: String,
    #[serde(default)]
    pub hidden_by_isolate: bool,
    #[serde(default)]
    pub is_safe_to_allow: bool,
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

impl Publisher {
    pub fn program(&self) -> &str {
        self.command.split(' ').next().unwrap_or_default()
    }

    /// Whether these arguments of the program make it publish, or would but for a dry run.
    pub fn is_asked_by<'a>(&self, mut arguments: impl Iterator<Item = &'a str>) -> bool {
        self.command.split(' ').skip(1).all(|word| arguments.any(|argument| argument == word))
    }

    pub fn is_dry_run<'a>(&self, mut arguments: impl Iterator<Item = &'a str>) -> bool {
        arguments.any(|argument| {
            // Short options may be run together, as in `rsync -avn`.
            let letters = argument.strip_prefix('-').filter(|rest| rest.bytes().all(|byte| byte.is_ascii_alphabetic()));
            let has_letter = |option: &str| option.len() == 2 && letters.is_some_and(|all| all.contains(&option[1..]));
            self.dry_run.iter().any(|option| argument.trim_end_matches("=true") == option || has_letter(option))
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
