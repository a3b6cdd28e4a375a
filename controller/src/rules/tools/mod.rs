//! Reads the table of tools. `README.md` in this folder says what each key means.

mod process;
mod uncached;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

pub use self::process::Command;
pub use self::uncached::Uncached;
use super::{Effect, Role, Rule};

/// The TOML files of this folder, as `build.rs` has converted them.
const TABLE: &str = include_str!(concat!(env!("OUT_DIR"), "/tools.json"));

/// Each tool, by its name.
pub static TOOLS: LazyLock<BTreeMap<String, Tool>> =
    LazyLock::new(|| serde_json::from_str(TABLE).expect("every run reads the table of tools"));

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Tool {
    pub programs: Vec<String>,
    signs: Vec<String>,
    unless: Vec<String>,
    helpers: Vec<String>,
    pub installs: bool,
    caches: Vec<String>,
    live: Vec<String>,
    housekeeping: Vec<String>,
    except: Vec<String>,
    creates: Vec<String>,
    adds_to: Vec<String>,
    does_without: Vec<String>,
    pub within_tests: bool,
    pub credentials: Vec<String>,
    pub pins: BTreeMap<String, String>,
    pub pins_if_present: BTreeMap<String, String>,
    pub pins_on_macos: BTreeMap<String, Vec<String>>,
    pub evidence: BTreeMap<String, String>,
    pub links: Vec<String>,
    pub links_on_macos: Vec<String>,
    pub no_update_check: BTreeMap<String, String>,
    pub uncached: Vec<Uncached>,
}

impl Tool {
    /// Whether a process with this command is the tool.
    pub fn is(&self, command: &Command) -> bool {
        let is_named = self.programs.iter().any(|name| command.is_called(name));
        let is_like_it = is_named || self.signs.iter().any(|sign| command.has(sign));
        is_like_it && !self.unless.iter().any(|word| command.has_argument(word))
    }

    /// Whether a process with this command works for the tool, if the tool has started it.
    pub fn is_helped_by(&self, command: &Command) -> bool {
        self.helpers.iter().any(|name| command.is_called(name))
            || TOOLS.values().any(|other| other.installs && other.is(command))
    }

    /// A library has no process of its own.
    pub fn is_library(&self) -> bool {
        self.programs.is_empty() && self.signs.is_empty()
    }

    /// The rules that hold for every process.
    pub fn rules(&self) -> impl Iterator<Item = Rule> {
        let caches = rules(&self.caches, Effect::Allow, "is a toolchain's cache");
        caches.chain(rules(&self.live, Effect::Live, "holds a toolchain's programs or settings"))
    }

    /// The rules that hold only for the tool itself.
    pub fn housekeeping_rules(&self) -> impl Iterator<Item = Rule> {
        let own = rules(&self.housekeeping, Effect::Allow, "is for a tool's own housekeeping");
        own.chain(rules(&self.except, Effect::Live, "holds a tool's programs or settings"))
    }

    pub fn creation_rules(&self) -> impl Iterator<Item = Rule> {
        rules(&self.creates, Effect::Allow, "is made by a tool where it is missing")
    }

    pub fn addition_rules(&self) -> impl Iterator<Item = Rule> {
        rules(&self.adds_to, Effect::Allow, "is where a tool adds what it needs")
    }

    pub fn rules_for_doing_without(&self) -> impl Iterator<Item = Rule> {
        rules(&self.does_without, Effect::Live, "is something that a tool does without")
    }
}

fn rules(paths: &[String], effect: Effect, because: &'static str) -> impl Iterator<Item = Rule> {
    let paths = paths.iter().filter(|path| cfg!(target_os = "macos") || !is_only_for_macos(path));
    paths.map(move |path| Rule::built_in(effect, path, Role::Plain, because))
}

pub fn is_only_for_macos(path: &str) -> bool {
    path.starts_with("~/Library/")
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::config::Environment;
    use crate::config::pattern::{ExpandError, Expanded};

    /// A run leaves out a built-in entry that it can't read, so only this test would show a mistake in one.
    #[test]
    fn every_path_in_the_table_can_be_read() {
        let (home, environment) = (Path::new("/home/ada"), Environment::new([]));
        for (name, tool) in TOOLS.iter() {
            let lists = [
                &tool.caches,
                &tool.live,
                &tool.housekeeping,
                &tool.except,
                &tool.creates,
                &tool.adds_to,
                &tool.does_without,
                &tool.links,
                &tool.links_on_macos,
            ];
            let lists = lists.into_iter().chain(tool.pins_on_macos.values());
            for path in lists.flatten().chain(tool.pins.values()).chain(tool.pins_if_present.values()) {
                match Expanded::new(path.as_bytes(), Some(home), &environment) {
                    Ok(expanded) => assert!(expanded.pattern(home).is_ok(), "{name}: {path}"),
                    Err(ExpandError::Unset) => {}
                    Err(ExpandError::Invalid(cause)) => panic!("{name}: {path}: {cause}"),
                }
            }
            for glob in &tool.credentials {
                assert!(globset::Glob::new(glob).is_ok(), "{name}: {glob}");
            }
        }
    }

    #[test]
    fn a_library_has_no_key_that_needs_a_process() {
        for (name, tool) in TOOLS.iter().filter(|(_, tool)| tool.is_library()) {
            assert!(!tool.installs && tool.helpers.is_empty() && tool.does_without.is_empty(), "{name}");
        }
    }
}
