//! Hides what looks like a secret, since reports get pasted into public logs.

mod names;
mod shapes;
mod syntax;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::Range;
use std::path::Path;

const MASK: &str = "***";

/// Joins a command's words, none of which can hold it.
const BETWEEN_WORDS: char = '\0';

/// Shorter values turn up in ordinary text by chance.
const SHORTEST_VALUE: usize = 6;
const MOST_VALUES: usize = 256;

/// The values of the secret-looking variables seen so far.
#[derive(Default)]
pub struct Secrets {
    /// Those that no ordinary text would hold.
    distinct: BTreeSet<String>,
    /// Such as `testing`, which may as well be part of a test's name.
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

    pub fn learn(&mut self, name: &str, value: &str) {
        let value = value.trim();
        let is_full = self.distinct.len() + self.wordlike.len() >= MOST_VALUES;
        if is_full || value.len() < SHORTEST_VALUE || !names::is_secret(name) || is_path(value) {
            return;
        }
        let is_mixed = value.contains(|letter: char| letter.is_ascii_digit()) && value.contains(char::is_alphabetic);
        if is_mixed || value.len() >= 20 { &mut self.distinct } else { &mut self.wordlike }.insert(value.to_owned());
    }

    pub fn command_line(&self, argv: &[String]) -> Vec<String> {
        if argv.is_empty() {
            return Vec::new();
        }
        let line = argv.join(&BETWEEN_WORDS.to_string());
        let is_edge = |letter: Option<char>| letter.is_none_or(|letter| "\0 \t\n'\"=:@;&".contains(letter));
        let stands_alone = |found: &Range<usize>| {
            let (before, after) = (&line[..found.start], &line[found.end..]);
            is_edge(before.chars().next_back()) && is_edge(after.chars().next()) && !before.ends_with("::")
        };
        let found = occurrences(&self.distinct, &line)
            .chain(occurrences(&self.wordlike, &line).filter(stands_alone))
            .chain(shapes::find(&line))
            .chain(syntax::find(&line));
        hide(&line, found).split(BETWEEN_WORDS).map(str::to_owned).collect()
    }

    /// For a path or a key, where `token=` is no sign of anything.
    pub fn target<'a>(&self, text: &'a str) -> Cow<'a, str> {
        hide(text, occurrences(&self.distinct, text).chain(shapes::find(text)))
    }

    /// A name must stay the runner's own id, so a made-up token in its parameters stays too.
    pub fn test_name<'a>(&self, text: &'a str) -> Cow<'a, str> {
        hide(text, occurrences(&self.distinct, text))
    }
}

/// A key may begin with a slash too, but not with a directory that is there.
fn is_path(value: &str) -> bool {
    let top: std::path::PathBuf = Path::new(value).iter().take(2).collect();
    value.starts_with("~/") || value.starts_with("./") || value.starts_with('/') && top.is_dir()
}

fn occurrences(values: &BTreeSet<String>, text: &str) -> impl Iterator<Item = Range<usize>> {
    values.iter().flat_map(|value| text.match_indices(value.as_str()).map(|(at, found)| at..at + found.len()))
}

fn hide(text: &str, secrets: impl Iterator<Item = Range<usize>>) -> Cow<'_, str> {
    let mut secrets: Vec<_> = secrets.filter(|secret| !secret.is_empty()).collect();
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_by_key(|secret| secret.start);
    let (mut masked, mut done) = (String::new(), 0);
    for secret in secrets {
        if secret.start > done || masked.is_empty() {
            masked.extend([&text[done..secret.start], MASK]);
        }
        done = done.max(secret.end);
    }
    (masked + &text[done..]).into()
}

/// Each run of the letters that names and tokens are made of.
fn runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_inside = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text.as_bytes()[end..].iter().position(is_inside)?;
        end = start + text.as_bytes()[start..].iter().take_while(|byte| is_inside(byte)).count();
        Some(start..end)
    })
}

#[cfg(test)]
mod tests;
