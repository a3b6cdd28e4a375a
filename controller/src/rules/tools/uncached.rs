//! How a tool's cache of results is turned off. `README.md` in this folder says what each key means.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::Deserialize;

use crate::text;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Uncached {
    pub below_version: Option<[u32; 2]>,
    pub program: Option<String>,
    when: Vec<String>,
    unless: Vec<String>,
    pub set: BTreeMap<String, String>,
    pub unset: Vec<String>,
    pub node_preload: Option<String>,
    drop: Vec<String>,
    drop_with_value: Vec<String>,
    prepend: Vec<String>,
    append: Vec<String>,
}

/// A word less its `=VALUE`.
fn option_of(word: &str) -> &str {
    word.split('=').next().unwrap_or(word)
}

impl Uncached {
    pub fn applies_to(&self, words: &[String]) -> bool {
        let own = words.iter().take_while(|word| *word != "--");
        let has_any =
            |options: &[String]| own.clone().any(|word| options.iter().any(|option| option == option_of(word)));
        (self.when.is_empty() || has_any(&self.when)) && !has_any(&self.unless)
    }

    /// The command line to run instead. What follows `--` is for the tasks, and stays as it is.
    pub fn rewrite(&self, words: &[OsString], adapters: &str) -> Vec<OsString> {
        let (own, for_tasks) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
        let mut kept = Vec::new();
        let mut rest = own.iter().peekable();
        while let Some(word) = rest.next() {
            let spelled = text::of(word);
            let is_in = |options: &[String]| options.iter().any(|option| option == option_of(&spelled));
            let takes_value = is_in(&self.drop_with_value);
            if !takes_value && !is_in(&self.drop) {
                kept.push(word.clone());
            } else if !spelled.contains('=') {
                rest.next_if(|value| takes_value || *value == "true" || *value == "false");
            }
        }
        // A tool may start another copy of itself, whose words have been rewritten already.
        let missing = |added: &[String]| {
            let added = added.iter().map(|word| OsString::from(word.replace("{adapters}", adapters)));
            Vec::from_iter(added.filter(|word| !kept.contains(word)))
        };
        let (program, arguments) = kept.split_at(kept.len().min(1));
        [program, &missing(&self.prepend), arguments, &missing(&self.append), for_tasks].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tools_own_words_are_rewritten() {
        let table = "drop = ['--force']\ndrop-with-value = ['--cache']\nprepend = ['-Dx']\nappend = ['-I{adapters}/y']";
        let uncached: Uncached = toml::from_str(table).unwrap();
        let cases = [
            ("tool --force test", "tool -Dx test -I/a/y"),
            ("tool --force true --force=false --cache-dir d", "tool -Dx --cache-dir d -I/a/y"),
            ("tool --cache local:rw test --cache=remote:r lint", "tool -Dx test lint -I/a/y"),
            ("tool test -- --force", "tool -Dx test -I/a/y -- --force"),
            ("tool -Dx test -I/a/y", "tool -Dx test -I/a/y"),
        ];
        let words = |line: &str| Vec::from_iter(line.split(' ').map(OsString::from));
        for (given, expected) in cases {
            assert_eq!(uncached.rewrite(&words(given), "/a"), words(expected), "{given}");
        }
    }
}
