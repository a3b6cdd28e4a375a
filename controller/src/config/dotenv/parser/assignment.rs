//! Finds the name and the value in one `NAME=value`.

use super::Cause;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    None,
    Single,
    Double,
}

pub struct Assignment<'a> {
    pub name: &'a str,
    /// The value without its quotes or comment. Its escapes and variables are still as written.
    pub raw_value: &'a str,
    pub quoting: Quoting,
    /// The lines that follow the assignment.
    pub rest: &'a str,
}

impl<'a> Assignment<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Cause> {
        let (before_equals, after_equals) = text.split_once('=').ok_or(Cause::NotAnAssignment)?;
        let name = parse_name(before_equals)?;
        let value = after_equals.trim_start_matches(is_blank);
        let quoting = match value.chars().next() {
            Some('\'') => Quoting::Single,
            Some('"') => Quoting::Double,
            _ => {
                let (line, rest) = split_line(after_equals);
                return Ok(Self { name, raw_value: strip_comment(line).trim(), quoting: Quoting::None, rest });
            }
        };

        let after_quote = &value[1..];
        let len = find_closing_quote(after_quote, quoting).ok_or(Cause::UnclosedQuote)?;
        let (trailing, rest) = split_line(&after_quote[len + 1..]);
        let trailing = trailing.trim();
        if !trailing.is_empty() && !trailing.starts_with('#') {
            return Err(Cause::TextAfterQuote);
        }
        Ok(Self { name, raw_value: &after_quote[..len], quoting, rest })
    }
}

/// Returns the first line, and the text after its line break.
pub fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn is_blank(character: char) -> bool {
    character != '\n' && character.is_whitespace()
}

fn parse_name(text: &str) -> Result<&str, Cause> {
    let name = match text.strip_prefix("export") {
        Some(name) if name.starts_with(is_blank) => name,
        _ => text,
    };
    let name = name.trim_matches(is_blank);
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "_.-".contains(character);
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err(Cause::NotAnAssignment);
    }
    Ok(name)
}

/// A `#` starts a comment only after a blank, so `a#b` is a value.
fn strip_comment(line: &str) -> &str {
    let mut prefixes = line.match_indices('#').map(|(offset, _)| &line[..offset]);
    prefixes.find(|prefix| prefix.ends_with(is_blank)).unwrap_or(line)
}

fn find_closing_quote(text: &str, quoting: Quoting) -> Option<usize> {
    if quoting == Quoting::Single {
        return text.find('\'');
    }
    let mut bytes = text.bytes().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        if byte == b'"' {
            return Some(offset);
        }
        if byte == b'\\' {
            bytes.next();
        }
    }
    None
}
