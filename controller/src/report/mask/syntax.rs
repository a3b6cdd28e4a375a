//! Finds the secrets that follow a flag, a name or a label, in a command's words or in a script.

use std::ops::Range;

use super::line::{BLANKS, Line, QUOTES, Stop, WORD_SEPARATOR};
use super::{names, values};

/// A flag that takes a password, but is too short to say so.
struct ShortFlag {
    programs: &'static [&'static str],
    flag: &'static str,
    /// Whether the password follows with no space, as in `-pPASSWORD`.
    is_joined: bool,
}

const SHORT_FLAGS: &[ShortFlag] = &[
    ShortFlag { programs: &["mysql", "mysqldump", "mysqladmin", "mariadb"], flag: "-p", is_joined: true },
    ShortFlag { programs: &["sshpass", "mongosh", "login"], flag: "-p", is_joined: false },
    ShortFlag { programs: &["redis-cli", "valkey-cli"], flag: "-a", is_joined: false },
];

/// The words that follow "bearer" in a sentence, such as a test's title or a filter.
const PROSE_AFTER_BEARER: &[&str] = &["token", "tokens", "auth", "authentication", "header", "scheme", "and", "or"];

pub fn find(line: &Line) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let mut previous = "";
    let mut short_flag = None;
    for range in line.identifiers() {
        let name = &line.text[range.clone()];
        short_flag = SHORT_FLAGS.iter().find(|row| row.programs.contains(&name)).or(short_flag);
        let secret = match short_flag {
            Some(row) if row.is_joined && name.starts_with(row.flag) => {
                Some(values::in_script(line, range.start + row.flag.len()))
            }
            Some(row) if name == row.flag => values::next_word(line, range.end),
            _ => after_name(line, &range, previous),
        };
        secrets.extend(secret.filter(|secret| !values::is_harmless(&line.text[secret.clone()])));
        previous = name;
    }
    secrets
}

/// Returns the secret that the identifier at `range` announces. `previous` is the identifier before it.
fn after_name(line: &Line, range: &Range<usize>, previous: &str) -> Option<Range<usize>> {
    let name = &line.text[range.clone()];
    let named_value = || {
        let value = assigned(line, range).or_else(|| labelled(line, range));
        // The second form is `aws configure set NAME VALUE`.
        let takes_next_word = name.starts_with('-') || previous == "set";
        if value.is_none() && takes_next_word { values::next_word(line, range.end) } else { value }
    };
    if matches!(name, "-u" | "--user" | "--proxy-user") {
        user_password(line, range.end)
    } else if name.eq_ignore_ascii_case("bearer") {
        named_value().or_else(|| bearer_token(line, range))
    } else if name.eq_ignore_ascii_case("basic") {
        values::next_word(line, range.end).filter(|word| is_base64(&line.text[word.clone()]))
    } else if name.trim_start_matches('-').eq_ignore_ascii_case("pwd") {
        // This is a password in a connection string, but the working directory in a shell.
        let is_field = is_password_field(line, range);
        named_value().filter(|value| is_field || !is_directory(&line.text[value.clone()]))
    } else if names::is_secret(name) {
        named_value()
    } else {
        None
    }
}

fn is_directory(value: &str) -> bool {
    value == "." || ["/", "./", "../", "~/", "$(", "`"].iter().any(|prefix| value.starts_with(prefix))
}

/// Whether this looks like the encoded `user:password` of HTTP's Basic scheme, and not like a word.
fn is_base64(word: &str) -> bool {
    if word.len() < 8 || !word.len().is_multiple_of(4) {
        return false;
    }
    let digits = word.strip_suffix("==").or(word.strip_suffix('=')).unwrap_or(word);
    digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
        && digits.contains(char::is_lowercase)
        && digits.matches(char::is_uppercase).count() >= 2
}

/// Finds the token in `Bearer TOKEN`.
fn bearer_token(line: &Line, name: &Range<usize>) -> Option<Range<usize>> {
    let before = &line.text[..name.start];
    // The word ends a path or a test's id, as in `tests/bearer`.
    if before.ends_with('/') || before.ends_with("::") {
        return None;
    }
    let token = values::next_word(line, name.end)?;
    let text = &line.text[token.clone()];
    let is_short_flag = text.starts_with('-') && text.len() == 2;
    (!is_short_flag && !PROSE_AFTER_BEARER.contains(&text)).then_some(token)
}

/// Finds the password in `-u user:PASSWORD`, but not in `-u 1000:1000` or `-u tests/a.py::b`.
fn user_password(line: &Line, flag_end: usize) -> Option<Range<usize>> {
    let pair = if line.text[flag_end..].starts_with('=') {
        values::in_script(line, flag_end + 1)
    } else {
        values::next_word(line, flag_end)?
    };
    let colon = line.find_in(pair.clone(), &[':'])?;
    let user = pair.start..colon;
    let password = colon + 1..pair.end;

    let is_user_id = line.text[user.clone()].parse::<u32>().is_ok();
    let is_path = line.find_in(user.clone(), &['/', '.']).is_some() && line.find_in(user, &['@']).is_none();
    if is_user_id || is_path || line.text[password.clone()].starts_with([':', '/']) {
        return None;
    }
    Some(password)
}

/// Finds the value in `NAME=VALUE` or `name = "VALUE"`.
fn assigned(line: &Line, name: &Range<usize>) -> Option<Range<usize>> {
    let before = &line.text[..name.start];
    let after = &line.text[name.end..];
    // A bare `key` is a secret only in a URL's query, and not in `sorted(names, key=len)`.
    if &line.text[name.clone()] == "key" && !before.ends_with(['?', '&']) {
        return None;
    }
    // The name may be a subscript, as in `environ['NAME'] = …`.
    let operator = after.trim_start_matches(QUOTES).trim_start_matches(']').trim_start_matches(BLANKS);
    let mut rest = operator.strip_prefix('=')?;
    if !after.starts_with('=') {
        rest = rest.trim_start_matches(BLANKS);
    }
    let is_comparison = rest.starts_with('=');
    let start = line.offset_of(rest);
    if is_comparison {
        None
    } else if starts_plain_argument(before) {
        Some(values::rest_of_word(line, start))
    } else if is_password_field(line, name) {
        Some(values::in_connection_string(line, line.offset_of(rest.trim_start_matches(BLANKS))))
    } else {
        Some(values::in_script(line, start))
    }
}

/// Whether what follows `before` starts an argument, other than the script of `sh -c` or `bash -euc`.
fn starts_plain_argument(before: &str) -> bool {
    let Some(earlier_words) = before.strip_suffix(WORD_SEPARATOR) else { return false };
    let previous = earlier_words.rsplit(WORD_SEPARATOR).next().unwrap_or_default();
    let is_script_flag = previous.starts_with('-') && previous.ends_with('c') && previous.len() <= 5;
    !is_script_flag
}

/// Whether the name is that of a connection string's password, as in `Server=db;Pwd=…;`.
fn is_password_field(line: &Line, name: &Range<usize>) -> bool {
    let follows_field = line.text[..name.start].ends_with(';');
    let name = &line.text[name.clone()];
    let is_password = name.eq_ignore_ascii_case("pwd") || name.eq_ignore_ascii_case("password");
    matches!(name, "Pwd" | "Password") || is_password && follows_field
}

/// Finds the value in `X-Api-Key: VALUE` or `"password": "VALUE"`, but not in `token::tests` or `test:auth:unit`.
fn labelled(line: &Line, name: &Range<usize>) -> Option<Range<usize>> {
    let label = &line.text[name.clone()];
    let after = &line.text[name.end..];
    let after_quotes = after.trim_start_matches(['\\', '"', '\'']);
    let rest = after_quotes.strip_prefix(':')?;
    if rest.starts_with(':') {
        return None;
    }
    let start = line.offset_of(rest.trim_start_matches(BLANKS));

    let is_json_key = after_quotes.len() < after.len();
    if is_json_key {
        return (label != "key").then(|| values::in_script(line, start));
    }
    let label = label.to_lowercase();
    let is_known_header = matches!(label.as_str(), "authorization" | "cookie" | "apikey" | "password");
    let looks_like_header = label.starts_with("x-") || label.contains('-') && rest.starts_with(' ');
    if !is_known_header && !looks_like_header {
        return None;
    }
    let end = line.find(start, Stop::AnyOf(&['\n', '"', '\'']));
    Some(if end == start { values::in_script(line, start) } else { start..end })
}
