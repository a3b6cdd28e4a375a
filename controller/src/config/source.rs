//! Reads a file that a user wrote, and points at what is wrong in it.

use std::fmt::Display;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};
use crate::text;

/// How many characters of a line an error shows on each side of the mistake.
const CONTEXT_CHARS: usize = 60;

/// A text file that a user wrote, kept so that an error can show the line at fault.
#[derive(Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    /// Whether it is the user's own policy, which holds in every project.
    pub(super) is_personal: bool,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn read(path: &Path, max_len: u64) -> Result<Self> {
        let name = text::of(path);
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(max_len + 1).read_to_end(&mut bytes));
        if read.context(format_args!("read {name}"))? as u64 > max_len {
            return Err(Error::own(format!("{name} is too large: the limit is {} MiB", max_len >> 20)));
        }
        if bytes.iter().take(4).any(|&byte| byte == 0) {
            return Err(Error::own(format!("{name} is UTF-16 or not text; save it as UTF-8")));
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let text = String::from_utf8_lossy(bytes).into_owned();
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let source = Self { path: path.to_owned(), text, is_personal: false, line_starts };
        match str::from_utf8(bytes) {
            Ok(_) => Ok(source),
            Err(error) => Err(source.error(error.valid_up_to(), "this is not UTF-8; save the file as UTF-8")),
        }
    }

    /// Parses the file as TOML. The error for a misspelled key or value suggests the nearest valid one.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.parse_with(|_| None)
    }

    /// `place_of` says where a key belongs, if it is valid in another table.
    pub(super) fn parse_with<T: DeserializeOwned>(&self, place_of: impl Fn(&str) -> Option<String>) -> Result<T> {
        toml::from_str(&self.text).map_err(|error: toml::de::Error| {
            let message =
                error.message().replace("unknown field", "unknown key").replace("unknown variant", "unknown value");
            // serde puts the unknown name and then the known ones in backquotes.
            let mut names = message.split('`').skip(1).step_by(2);
            let unknown = if message.starts_with("unknown") { names.next() } else { None };
            let hint = unknown.and_then(|name| text::nearest(name, names));
            let hint = hint.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            let place = unknown.filter(|_| message.starts_with("unknown key")).and_then(place_of);
            let hint = place.map_or(hint, |place| format!("; it belongs {place}"));
            self.error(error.span().map_or(0, |span| span.start), format_args!("{message}{hint}"))
        })
    }

    /// The number of the line that has this offset.
    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// An error that quotes the line, with a caret under `offset`.
    pub fn error(&self, offset: usize, cause: impl Display) -> Error {
        let number = self.line(offset);
        let start = self.line_starts[number - 1];
        let line = self.text[start..].lines().next().unwrap_or_default().replace('\t', " ");
        let column = line.char_indices().take_while(|(at, _)| start + at < offset).count();
        let skipped = column.saturating_sub(CONTEXT_CHARS);
        let shown: String = line.chars().skip(skipped).take(2 * CONTEXT_CHARS).collect();
        let (name, caret) = (text::of(&self.path), column - skipped + 1);
        Error::own(format!("{name}:{number}: {cause}\n{number:>5} | {shown}\n      | {:>caret$}", "^"))
    }
}
