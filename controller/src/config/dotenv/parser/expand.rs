//! Replaces the escapes and the variables in one value.

use std::collections::HashMap;

use super::Cause;
use super::assignment::Quoting;
use super::limits::MAX_VARIABLE_LEN;
use super::variables::Variables;

/// Fills in `${NAME}`, `${NAME:-default}` and `$NAME`. A bare `$NAME` that nothing defines stays as
/// it is, since it is more often part of a password.
pub fn expand(text: &str, quoting: Quoting, variables: &mut Variables) -> Result<String, Cause> {
    let closing_braces = match_braces(text);
    // This stack takes the place of recursion. It holds the offset of the `}` of each
    // `${NAME:-word}` whose word is being expanded, with the innermost last.
    let mut word_ends = Vec::new();
    let mut value = String::new();
    let mut offset = 0;

    while let Some(character) = text[offset..].chars().next() {
        let rest = &text[offset + character.len_utf8()..];
        // The word in a substitution has no escapes except `\$`, even between double quotes.
        let has_escapes = quoting == Quoting::Double && word_ends.is_empty();

        if word_ends.last() == Some(&offset) {
            word_ends.pop();
            offset += "}".len();
        } else if let Some(escaped) = parse_escape(&text[offset..], has_escapes) {
            value.push(escaped);
            offset += 2;
        } else if character == '$' && rest.starts_with('{') {
            let closing = *closing_braces.get(&(offset + 1)).ok_or(Cause::UnclosedBrace)?;
            match substitute(&text[offset + "${".len()..closing], variables)? {
                Substitution::Value(found) => {
                    value.push_str(found);
                    offset = closing + 1;
                }
                Substitution::Word { len } => {
                    word_ends.push(closing);
                    offset = closing - len;
                }
            }
        } else if character == '$'
            && let Some(found) = variables.get(leading_name(rest))
        {
            value.push_str(found);
            offset += "$".len() + leading_name(rest).len();
        } else {
            value.push(character);
            offset += character.len_utf8();
        }

        // One line can repeat a long value many times, so the check can't wait for its end.
        if value.len() > MAX_VARIABLE_LEN {
            return Err(Cause::VariableTooLong);
        }
    }
    Ok(value)
}

/// Maps the offset of each `{` to that of its `}`. One pass serves every level of nesting.
fn match_braces(text: &str) -> HashMap<usize, usize> {
    let mut pairs = HashMap::new();
    let mut unclosed = Vec::new();
    for (offset, byte) in text.bytes().enumerate() {
        if byte == b'{' {
            unclosed.push(offset);
        } else if byte == b'}'
            && let Some(opening) = unclosed.pop()
        {
            pairs.insert(opening, offset);
        }
    }
    pairs
}

/// Returns the character that a two-byte escape at the start of `text` stands for.
fn parse_escape(text: &str, has_escapes: bool) -> Option<char> {
    match text.strip_prefix('\\')?.chars().next()? {
        '$' => Some('$'),
        _ if !has_escapes => None,
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        literal @ ('"' | '\\') => Some(literal),
        _ => None,
    }
}

fn leading_name(text: &str) -> &str {
    let len = text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    &text[..len]
}

/// What a `${…}` stands for.
enum Substitution<'a> {
    Value(&'a str),
    /// The word after the operator, which is the last `len` bytes in the braces. It needs expanding too.
    Word {
        len: usize,
    },
}

/// Reads the text between `${` and `}` as the shell does.
fn substitute<'a>(inside: &str, variables: &'a mut Variables) -> Result<Substitution<'a>, Cause> {
    let name_len = inside.find([':', '-', '=', '?', '+']).unwrap_or(inside.len());
    let (name, mut modifier) = inside.split_at(name_len);
    let mut found = variables.get(name);
    if let Some(after_colon) = modifier.strip_prefix(':') {
        modifier = after_colon;
        // With a colon, an empty variable counts as unset.
        found = found.filter(|value| !value.is_empty());
    }
    let Some((operator, word)) = modifier.split_at_checked(1) else {
        return Ok(Substitution::Value(found.unwrap_or_default()));
    };
    match (operator, found) {
        ("-" | "=", None) | ("+", Some(_)) => Ok(Substitution::Word { len: word.len() }),
        ("-" | "=" | "?", Some(value)) => Ok(Substitution::Value(value)),
        ("+", None) => Ok(Substitution::Value("")),
        ("?", None) => Err(Cause::RequiredVariableUnset),
        _ => Err(Cause::UnsupportedSubstitution),
    }
}
