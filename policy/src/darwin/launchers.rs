//! How `testfence auto` gets past the programs that would drop its detector on macOS.
//!
//! Below `auto`, a program that is no runner must behave as ever. So only a launcher runs as a twin, and only for a
//! command that starts other commands.

use super::Image;
use crate::buffer::file_name;

/// Each launcher's name, and the arguments of which its command must have one. With none, every command counts.
const LAUNCHERS: [(&str, &[&str]); 17] = [
    ("sh", &[]),
    ("bash", &[]),
    ("dash", &[]),
    ("zsh", &[]),
    ("env", &[]),
    ("nice", &[]),
    ("nohup", &[]),
    ("time", &[]),
    ("xargs", &[]),
    ("uv", &["run", "uvx"]),
    ("uvx", &[]),
    ("turbo", &[]),
    ("pixi", &["run"]),
    ("mise", &["run", "r", "exec", "x", "test"]),
    ("pnpm", &["run", "exec", "test", "t"]),
    ("just", &[]),
    ("task", &[]),
];

/// How to start a program below `auto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passage {
    /// The detector will be in it.
    Direct,
    ByTwin,
    /// It runs as it is, without the detector, and so does all that it starts.
    Closed,
}

impl Passage {
    /// `path` is the program as the command, or its script's `#!` line, names it. `words` are the command's.
    pub fn of<'a>(image: Image, is_setuid: bool, path: &[u8], words: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        match image {
            Image::Other => Self::Direct,
            _ if is_setuid => Self::Closed,
            Image::Open => Self::Direct,
            Image::System(_) | Image::Hardened(_) if is_launcher(path, words.clone()) => Self::ByTwin,
            _ => Self::Closed,
        }
    }
}

fn is_launcher<'a>(path: &[u8], words: impl Iterator<Item = &'a [u8]>) -> bool {
    let row = LAUNCHERS.iter().find(|(name, _)| name.as_bytes() == file_name(path));
    row.is_some_and(|(_, needed)| needed.is_empty() || has_any(words, needed))
}

fn has_any<'a>(words: impl Iterator<Item = &'a [u8]>, wanted: &[&str]) -> bool {
    words.skip(1).any(|word| wanted.iter().any(|one| one.as_bytes() == word))
}

/// Whether a command that is [`Passage::Closed`] has tests run by make, so that the user must be warned.
pub fn is_make_for_tests<'a>(path: &[u8], words: impl Iterator<Item = &'a [u8]>) -> bool {
    matches!(file_name(path), b"make" | b"gnumake") && has_any(words, &["test", "tests", "check"])
}
