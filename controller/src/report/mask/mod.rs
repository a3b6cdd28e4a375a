//! Hides what looks like a secret, since reports get pasted into public logs.
//!
//! The fuzz crate includes this folder, so it must use nothing else of the controller.

mod line;
mod names;
mod settings;
mod shapes;
mod syntax;
#[cfg(test)]
mod tests;
mod urls;
mod values;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::Range;
use std::path::{Path, PathBuf};

use self::line::{Line, WORD_SEPARATOR};

const MASK: &str = "***";

/// Shorter values turn up in ordinary text by chance.
const MIN_VALUE_LEN: usize = 6;
/// A value of this length does not turn up by chance, even if it is all letters.
const MIN_DISTINCTIVE_LEN: usize = 20;
/// Each value costs one search of every text that is masked.
const MAX_VALUES: usize = 256;

/// The values of the secret-looking variables seen so far.
#[derive(Default)]
pub struct Secrets {
    /// The values that no ordinary text would hold.
    distinct: BTreeSet<String>,
    /// Values such as `testing`, which may as well be part of a test's name.
    wordlike: BTreeSet<String>,
}

impl Secrets {
    pub fn of_variables(variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        let mut secrets = Self::default();
        for (name, value) in variables {
            secrets.learn(&name.as_ref().to_string_lossy(), &value.as_ref().to_string_lossy());
        }
        secrets
    }

    /// Remembers a variable's value, if its name says that it is a secret.
    pub fn learn(&mut self, name: &str, value: &str) {
        let value = value.trim();
        let is_full = self.distinct.len() + self.wordlike.len() >= MAX_VALUES;
        if is_full || value.len() < MIN_VALUE_LEN || !names::is_secret(name) || is_path(value) {
            return;
        }
        let is_mixed = value.bytes().any(|byte| byte.is_ascii_digit()) && value.contains(char::is_alphabetic);
        if is_mixed || value.len() >= MIN_DISTINCTIVE_LEN {
            self.distinct.insert(value.to_owned());
        } else {
            self.wordlike.insert(value.to_owned());
        }
    }

    /// Masks a command's words. A NUL in a word, which no real command has, splits it in two.
    pub fn command_line(&self, argv: &[String]) -> Vec<String> {
        if argv.is_empty() {
            return Vec::new();
        }
        let text = argv.join(&WORD_SEPARATOR.to_string());
        let line = Line::new(&text);
        let secrets = occurrences(&self.distinct, &text)
            .chain(occurrences(&self.wordlike, &text).filter(|range| is_whole_word(&text, range)))
            .chain(shapes::find(&line))
            .chain(urls::find(&line))
            .chain(syntax::find(&line));
        hide(&text, secrets).split(WORD_SEPARATOR).map(str::to_owned).collect()
    }

    /// Masks a line of the debug log. No script reads that, so a value is masked even where it could be any word.
    pub fn log_line(&self, line: String) -> String {
        let line = self.command_line(&[line]).join(" ");
        hide(&line, occurrences(&self.wordlike, &line)).into_owned()
    }

    /// Masks a line of a file, where a setting may also be written as `name = value` or `name value`.
    pub fn file_line(&self, line: &str) -> String {
        let by_setting = hide(line, settings::find(line).into_iter()).into_owned();
        self.command_line(&[by_setting]).join(" ")
    }

    /// Masks a path or a key, where `token=` is no sign of a secret.
    pub fn target<'a>(&self, text: &'a str) -> Cow<'a, str> {
        hide(text, occurrences(&self.distinct, text).chain(shapes::find(&Line::new(text))))
    }

    /// Masks only variables' values. A name must stay the runner's own id, even with a made-up token in it.
    pub fn test_name<'a>(&self, text: &'a str) -> Cow<'a, str> {
        hide(text, occurrences(&self.distinct, text))
    }
}

/// Masks the credentials of a text that is one URL, whatever characters its password holds, and the
/// secrets in its query. A `$VARIABLE` that is yet to be filled in stays.
pub fn url(text: &str) -> Cow<'_, str> {
    let mut secrets = shapes::find(&Line::new(text));
    secrets.extend(urls::find_in_single(text));
    if let Some(query_start) = text.find('?') {
        let query = &text[query_start..];
        for secret in syntax::find(&Line::new(query)) {
            if !urls::is_variable(&query[secret.clone()]) {
                secrets.push(query_start + secret.start..query_start + secret.end);
            }
        }
    }
    hide(text, secrets.into_iter())
}

/// Whether a variable looks as if it holds a secret: by its name, by a password in its URL, or by its value's shape.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let line = Line::new(value);
    let is_by_name = names::is_secret(name) && !value.is_empty() && !values::is_harmless(value);
    is_by_name || !shapes::find(&line).is_empty() || !urls::find(&line).is_empty()
}

/// A secret may start with a slash too, so an absolute path counts only if its first directory exists.
fn is_path(value: &str) -> bool {
    if value.starts_with('/') {
        let first_directory: PathBuf = Path::new(value).iter().take(2).collect();
        return first_directory.is_dir();
    }
    value.starts_with("~/") || value.starts_with("./")
}

fn is_whole_word(text: &str, range: &Range<usize>) -> bool {
    let is_edge = |character: char| "\0 \t\n'\"=:@;&".contains(character);
    let before = &text[..range.start];
    let after = &text[range.end..];
    // What follows `::` is part of a test's id.
    let starts_word = before.is_empty() || before.ends_with(is_edge) && !before.ends_with("::");
    starts_word && (after.is_empty() || after.starts_with(is_edge))
}

fn occurrences(values: &BTreeSet<String>, text: &str) -> impl Iterator<Item = Range<usize>> {
    // Setting up a search reads the whole value, which would dwarf the search of a short text.
    let candidates = values.iter().filter(|value| value.len() <= text.len());
    let matches = candidates.flat_map(|value| text.match_indices(value.as_str()));
    matches.map(|(start, value)| start..start + value.len())
}

/// Replaces each range with a mask. Ranges that touch or overlap share one.
fn hide(text: &str, secrets: impl Iterator<Item = Range<usize>>) -> Cow<'_, str> {
    let mut secrets: Vec<_> = secrets.filter(|secret| !secret.is_empty()).collect();
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_by_key(|secret| secret.start);
    let mut masked = String::new();
    let mut hidden_until = 0;
    for secret in secrets {
        if secret.start > hidden_until || masked.is_empty() {
            masked.push_str(&text[hidden_until..secret.start]);
            masked.push_str(MASK);
        }
        hidden_until = hidden_until.max(secret.end);
    }
    masked.push_str(&text[hidden_until..]);
    masked.into()
}
