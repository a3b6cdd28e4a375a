//! Finds where a value starts and ends, and tells which values are no secrets.

use std::ops::Range;

use super::line::{BLANKS, Line, QUOTES, Stop, WORD_SEPARATOR};

/// Returns the rest of the command's word.
pub fn rest_of_word(line: &Line, start: usize) -> Range<usize> {
    start..line.find(start, Stop::WordEnd)
}

/// Returns the value that begins at `start` in a script, without its quotes.
pub fn in_script(line: &Line, start: usize) -> Range<usize> {
    quoted(line, start).unwrap_or_else(|| start..line.find(start, Stop::ShellWordEnd))
}

/// Returns the value that begins at `start` in a connection string, without its quotes.
pub fn in_connection_string(line: &Line, start: usize) -> Range<usize> {
    if line.text[start..].starts_with('{') {
        return start + 1..line.find(start + 1, Stop::FieldBrace);
    }
    quoted(line, start).unwrap_or_else(|| start..line.find(start, Stop::FieldEnd))
}

fn quoted(line: &Line, start: usize) -> Option<Range<usize>> {
    let opening = ["'", "\"", "\\\"", "$'"].into_iter().find(|quote| line.text[start..].starts_with(quote))?;
    let closing = opening.trim_start_matches('$');
    let start = start + opening.len();
    Some(start..line.find(start, Stop::Quote(closing)))
}

/// Returns the word after the flag that ends at `flag_end`. They may be in a command, in a script, or
/// in a list such as `["--token", "VALUE"]`.
pub fn next_word(line: &Line, flag_end: usize) -> Option<Range<usize>> {
    let after = &line.text[flag_end..];
    let word = if after.starts_with(WORD_SEPARATOR) {
        rest_of_word(line, flag_end + 1)
    } else {
        let in_list = after.strip_prefix(QUOTES).and_then(|rest| rest.strip_prefix(','));
        let rest = in_list.or(after.strip_prefix(BLANKS))?;
        let rest = rest.trim_start_matches(BLANKS).trim_start_matches("\\\n").trim_start();
        let start = line.offset_of(rest);
        if let Some(word) = quoted(line, start) {
            return Some(word);
        }
        in_script(line, start)
    };
    let is_another_flag = line.text[word.start..].starts_with("--");
    (!is_another_flag).then_some(word)
}

/// Whether this is a switch's setting, or a variable that the shell has yet to fill in.
pub fn is_harmless(value: &str) -> bool {
    match value.strip_prefix('$') {
        Some(name) => !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_uppercase() || b"_{}".contains(&byte)),
        None => matches!(value, "0" | "1" | "true" | "false" | "none"),
    }
}
