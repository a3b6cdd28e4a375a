//! Reads a `.env` file as people write them.
//!
//! dotenvy is not used: it refuses `NAME=two words`, ends `$MY_NAME` at the underscore, and lets the
//! developer's shell beat the file in a substitution, which is the very drift that `[env]` is against.

use std::collections::BTreeMap;

use super::Source;
use crate::error::{Error, Result};
use crate::text;

/// Gives a variable that the file itself does not define.
pub type Outside<'a> = &'a dyn Fn(&str) -> Option<String>;
type Failure = &'static str;

pub fn read(source: &Source, outside: Outside) -> Result<BTreeMap<String, String>> {
    // The line is not shown, since its value may be a secret.
    parse(&source.text, outside)
        .map_err(|(line, cause)| Error::own(format!("{}:{line}: {cause}", text::of(&source.path))))
}

fn parse(text: &str, outside: Outside) -> std::result::Result<BTreeMap<String, String>, (usize, Failure)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut variables, mut rest) = (BTreeMap::new(), text.trim_start());
    while !rest.is_empty() {
        let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
        if rest.starts_with('#') {
            rest = split_line(rest).1;
        } else {
            let known = |name: &str| variables.get(name).cloned().or_else(|| outside(name));
            let (name, value, after) = assignment(rest, &known).map_err(|cause| (line, cause))?;
            variables.insert(name.to_owned(), value);
            rest = after;
        }
        rest = rest.trim_start();
    }
    Ok(variables)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn is_blank(letter: char) -> bool {
    letter != '\n' && letter.is_whitespace()
}

/// A name, its value, and the text that follows.
fn assignment<'a>(text: &'a str, known: Outside) -> std::result::Result<(&'a str, String, &'a str), Failure> {
    let (name, rest) = text.split_once('=').ok_or("expected NAME=value")?;
    let name =
        name.strip_prefix("export").filter(|name| name.starts_with(is_blank)).unwrap_or(name).trim_matches(is_blank);
    if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.-".contains(letter)) {
        return Err("expected NAME=value");
    }
    let start = rest.trim_start_matches(is_blank);
    let (value, after) = match start.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let mut escaped = false;
            let end = start[1..].find(|letter| {
                !std::mem::replace(&mut escaped, false) && {
                    escaped = letter == '\\' && quote == '"';
                    letter == quote
                }
            });
            let (inside, after) = start[1..].split_at(end.ok_or("this quote is never closed")?);
            let (trailing, after) = split_line(&after[1..]);
            if !trailing.trim().is_empty() && !trailing.trim().starts_with('#') {
                return Err("there is text after the closing quote");
            }
            (if quote == '"' { expand(inside, true, known)? } else { inside.to_owned() }, after)
        }
        _ => {
            let (line, after) = split_line(rest);
            let comment = line.match_indices('#').find(|(at, _)| line[..*at].ends_with(is_blank));
            (expand(line[..comment.map_or(line.len(), |(at, _)| at)].trim(), false, known)?, after)
        }
    };
    if value.contains('\0') { Err("a value can't have a NUL in it") } else { Ok((name, value, after)) }
}

/// Fills in `${NAME}`, `${NAME:-default}` and `$NAME`, from the file first. A bare `$NAME` that
/// nothing defines stays as it is, since it is more often part of a password.
fn expand(mut text: &str, has_escapes: bool, value_of: Outside) -> std::result::Result<String, Failure> {
    let mut value = String::new();
    while let Some(letter) = text.chars().next() {
        text = &text[letter.len_utf8()..];
        let name_len = text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
        match (letter, text.chars().next()) {
            ('\\', Some(next)) if next == '$' || has_escapes && "nrt\"\\".contains(next) => {
                value.push(
                    [('n', '\n'), ('r', '\r'), ('t', '\t')]
                        .iter()
                        .find(|pair| pair.0 == next)
                        .map_or(next, |pair| pair.1),
                );
                text = &text[1..];
            }
            ('$', Some('{')) => {
                let mut depth = 0;
                let end = text.find(|letter| {
                    depth += i32::from(letter == '{') - i32::from(letter == '}');
                    depth == 0
                });
                let (inside, after) = text.split_at(end.ok_or("a `${` is never closed")?);
                value += &substitute(&inside[1..], value_of)?;
                text = &after[1..];
            }
            ('$', _) if value_of(&text[..name_len]).is_some() => {
                value.extend(value_of(&text[..name_len]));
                text = &text[name_len..];
            }
            _ => value.push(letter),
        }
    }
    Ok(value)
}

/// What stands between `${` and `}`, as the shell reads it.
fn substitute(inside: &str, value_of: Outside) -> std::result::Result<String, Failure> {
    let (name, form) = inside.split_at(inside.find([':', '-', '=', '?', '+']).unwrap_or(inside.len()));
    let found = value_of(name).filter(|found| !found.is_empty() || !form.starts_with(':'));
    match (form.strip_prefix(':').unwrap_or(form).split_at_checked(1), found) {
        (Some(("-" | "=", other)), None) | (Some(("+", other)), Some(_)) => expand(other, false, value_of),
        (Some(("?", _)), None) => Err("a variable that this line requires is not set"),
        (None | Some(("-" | "=" | "?" | "+", _)), found) => Ok(found.unwrap_or_default()),
        _ => Err("this form of `${…}` is not supported"),
    }
}

#[cfg(test)]
mod tests {
    fn parse(text: &str) -> Result<super::BTreeMap<String, String>, (usize, &str)> {
        super::parse(text, &|name| (name == "HOME").then(|| "/home/ada".to_owned()))
    }

    #[test]
    fn values_are_read_as_people_write_them() {
        let cases = [
            ("export  A = two words  # why\r\n", "two words"),
            ("# why\n\nA=a#b", "a#b"),
            ("A= # nothing", ""),
            ("A='$B \\n' # why", "$B \\n"),
            ("A=\"one\r\ntwo\\t\\\"three\\\"\"", "one\ntwo\t\"three\""),
            ("MY_B=b\nA=$MY_B/${MY_B}/${NO_SUCH_NAME:-c}", "b/b/c"),
            ("A=pa$$no_such_name", "pa$$no_such_name"),
            ("B=\nA=${NO-a}${NO:=b}${B-c}${B:-d}${HOME:+e}${NO:-${HOME}/f}", "abde/home/ada/f"),
            ("A=C:\\new", "C:\\new"),
            ("A=1\rA=x=y", "x=y"),
        ];
        for (text, expected) in cases {
            assert_eq!(parse(text).unwrap()["A"], expected, "{text:?}");
        }
    }

    #[test]
    fn a_wrong_line_is_named() {
        for (text, line) in
            [("A=1\nwords\nB=2", 2), ("\n\nA=\"open", 3), ("A='x' y", 1), ("A: 1", 1), ("A=${NO:?needed}", 1)]
        {
            assert_eq!(parse(text).unwrap_err().0, line, "{text:?}");
        }
    }
}
