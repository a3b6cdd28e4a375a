//! Searches a command line for the ends of values, without reading the same text over and over.
//!
//! In `token=token=token=…` every name starts a value that runs to the end of the line. Searching
//! afresh for each would take quadratic time, so [`Line`] remembers its last search of each kind.
//! That keeps masking linear, as long as callers work from left to right.

use std::cell::RefCell;
use std::ops::{Range, RangeInclusive};

/// Joins a command's words into one line. No word can contain it.
pub const WORD_SEPARATOR: char = '\0';
pub const QUOTES: [char; 2] = ['\'', '"'];
pub const BLANKS: [char; 2] = [' ', '\t'];

/// What a search looks for. Every search also stops at the end of the word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    WordEnd,
    AnyOf(&'static [char]),
    /// This closing quote, unless a backslash escapes it.
    Quote(&'static str),
    /// Whatever ends an unquoted word in a shell script, unless a backslash escapes it.
    ShellWordEnd,
    /// The end of a value in a connection string, which may hold spaces and quotes.
    FieldEnd,
    /// The `}` that ends a connection string's value in braces.
    FieldBrace,
}

impl Stop {
    /// Whether `rest` starts with what is looked for.
    fn matches(self, rest: &str) -> bool {
        match self {
            Self::WordEnd => false,
            Self::AnyOf(characters) => rest.starts_with(characters),
            Self::Quote(quote) => rest.starts_with(quote),
            Self::ShellWordEnd => {
                rest.starts_with(char::is_whitespace)
                    || rest.starts_with([';', '&', '|', '\'', '"'])
                    || rest.starts_with("\\\"")
            }
            Self::FieldEnd => is_field_end(rest),
            Self::FieldBrace => rest.strip_prefix('}').is_some_and(is_field_end),
        }
    }

    fn skips_escapes(self) -> bool {
        matches!(self, Self::Quote(_) | Self::ShellWordEnd)
    }
}

/// A quote ends a field only where it seems to close the whole connection string.
fn is_field_end(rest: &str) -> bool {
    match rest.strip_prefix(QUOTES) {
        Some(after_quote) => !after_quote.starts_with(char::is_alphanumeric),
        None => rest.starts_with([';', '\n']),
    }
}

struct Search {
    stop: Stop,
    /// From where the search started to where it stopped.
    covered: RangeInclusive<usize>,
}

#[derive(Default)]
pub struct Line<'a> {
    pub text: &'a str,
    /// The last search for each kind of stop.
    searches: RefCell<Vec<Search>>,
    /// How many bytes all the searches have read.
    #[cfg(test)]
    pub scanned_len: std::cell::Cell<usize>,
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, ..Self::default() }
    }

    /// Returns the offset of the first `stop` from `start` on, or else that of the word's end.
    pub fn find(&self, start: usize, stop: Stop) -> usize {
        let mut searches = self.searches.borrow_mut();
        if let Some(search) = searches.iter().find(|search| search.stop == stop && search.covered.contains(&start)) {
            return *search.covered.end();
        }
        let end = self.scan(start, stop);
        #[cfg(test)]
        self.scanned_len.set(self.scanned_len.get() + end - start);
        searches.retain(|search| search.stop != stop);
        searches.push(Search { stop, covered: start..=end });
        end
    }

    /// Returns the offset of the first of these characters in `range`, which must lie within one word.
    pub fn find_in(&self, range: Range<usize>, characters: &'static [char]) -> Option<usize> {
        let offset = self.find(range.start, Stop::AnyOf(characters));
        range.contains(&offset).then_some(offset)
    }

    /// Returns the offset of `rest`, which must be a tail of the line.
    pub fn offset_of(&self, rest: &str) -> usize {
        self.text.len() - rest.len()
    }

    fn scan(&self, start: usize, stop: Stop) -> usize {
        let text = &self.text[start..];
        let mut is_escaped = false;
        for (offset, character) in text.char_indices() {
            if character == WORD_SEPARATOR || !is_escaped && stop.matches(&text[offset..]) {
                return start + offset;
            }
            is_escaped = !is_escaped && character == '\\' && stop.skips_escapes();
        }
        self.text.len()
    }

    /// Returns the range of each run of the characters that names and tokens are made of.
    pub fn identifiers(&self) -> impl Iterator<Item = Range<usize>> {
        let is_inside = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
        let bytes = self.text.as_bytes();
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = end + bytes[end..].iter().position(is_inside)?;
            end = start + bytes[start..].iter().take_while(|byte| is_inside(byte)).count();
            Some(start..end)
        })
    }
}
