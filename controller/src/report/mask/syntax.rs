//! Secrets that give themselves away by what stands before them, in a command's words or in a script.

use std::ops::Range;

use super::{BETWEEN_WORDS, names, runs};

const QUOTES: [char; 2] = ['\'', '"'];
const BLANKS: [char; 2] = [' ', '\t'];

/// Programs whose password goes with a flag too short to say so, and whether it is joined to the flag.
const SHORT_FLAGS: &[(&str, &str, bool)] = &[
    ("mysql", "-p", true),
    ("mysqldump", "-p", true),
    ("mysqladmin", "-p", true),
    ("mariadb", "-p", true),
    ("sshpass", "-p", false),
    ("mongosh", "-p", false),
    ("login", "-p", false),
    ("redis-cli", "-a", false),
    ("valkey-cli", "-a", false),
];

pub fn find(line: &str) -> Vec<Range<usize>> {
    let mut found: Vec<_> = line.match_indices("://").filter_map(|(at, mark)| in_url(line, at + mark.len())).collect();
    let (mut previous, mut short_flag) = ("", None);
    for run in runs(line) {
        let name = &line[run.clone()];
        if let Some(&(_, flag, is_joined)) = SHORT_FLAGS.iter().find(|row| row.0 == name) {
            short_flag = Some((flag, is_joined));
        }
        let secret = match (name, short_flag) {
            (_, Some((flag, true))) if name.starts_with(flag) => Some(value(line, run.start + flag.len(), false)),
            (_, Some((flag, false))) if name == flag => next_word(line, run.end),
            ("-u" | "--user" | "--proxy-user", _) => after_user(line, run.end),
            ("Bearer", _) => next_word(line, run.end).filter(|token| token.len() >= 12),
            _ if !names::is_secret(name) => None,
            _ => assigned(line, &run).or_else(|| labelled(line, &run)).or_else(|| {
                let takes_value = name.starts_with('-') || previous == "set";
                next_word(line, run.end).filter(|_| takes_value)
            }),
        };
        found.extend(secret.filter(|secret| !is_harmless(&line[secret.clone()])));
        previous = name;
    }
    found
}

/// A switch's setting, or a variable that the shell has yet to fill in.
fn is_harmless(value: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|letter: char| !letter.is_ascii_digit())
            && name.chars().all(|letter| letter.is_ascii_uppercase() || "_{}".contains(letter))
    };
    matches!(value, "0" | "1" | "true" | "false" | "none") || value.strip_prefix('$').is_some_and(is_name)
}

/// `user:PASSWORD@host` or `TOKEN@host`
fn in_url(line: &str, start: usize) -> Option<Range<usize>> {
    let url = line[start..].split([BETWEEN_WORDS, ' ', '\t', '\n', '"', '\'']).next()?;
    let authority = url.split('/').next()?;
    let colon = authority.find(':').filter(|_| !authority.starts_with('['));
    let is_port = |colon: usize| authority[colon + 1..].bytes().all(|byte| byte.is_ascii_digit());
    // People leave the slashes in a password unescaped.
    let at = authority.rfind('@').or_else(|| colon.filter(|&colon| !is_port(colon)).and(url.find('@')))?;
    match colon.filter(|&colon| colon < at) {
        Some(colon) if colon < 20 && colon + 1 < at => Some(start + colon + 1..start + at),
        _ => (at >= 16).then_some(start..start + at),
    }
}

/// `-u user:PASSWORD`, but not `-u 1000:1000`
fn after_user(line: &str, end: usize) -> Option<Range<usize>> {
    let pair = if line[end..].starts_with('=') { value(line, end + 1, false) } else { next_word(line, end)? };
    let (user, password) = line[pair.clone()].split_once(':')?;
    let is_other = user.parse::<u32>().is_ok() || user.contains(['/', '.']) && !user.contains('@');
    (!is_other && !password.starts_with([':', '/'])).then(|| pair.end - password.len()..pair.end)
}

/// `NAME=VALUE` or `name = "VALUE"`
fn assigned(line: &str, name: &Range<usize>) -> Option<Range<usize>> {
    let (before, after) = (&line[..name.start], &line[name.end..]);
    // As in `sorted(names, key=len)`.
    if &line[name.clone()] == "key" && !before.ends_with(['?', '&']) {
        return None;
    }
    let rest = after.trim_start_matches(QUOTES).trim_start_matches(']').trim_start_matches(BLANKS).strip_prefix('=')?;
    let rest = if after.starts_with('=') { rest } else { rest.trim_start_matches(BLANKS) };
    // A word that begins so is all value, unless it is a script.
    let word_before = before.strip_suffix(BETWEEN_WORDS).and_then(|before| before.rsplit(BETWEEN_WORDS).next());
    let is_whole = word_before.is_some_and(|word| !(word.starts_with('-') && word.ends_with('c') && word.len() <= 5));
    (!rest.starts_with('=')).then(|| value(line, line.len() - rest.len(), is_whole))
}

/// `X-Api-Key: VALUE` or `"password": "VALUE"`, but not `token::tests` or `test:auth:unit`
fn labelled(line: &str, name: &Range<usize>) -> Option<Range<usize>> {
    let after = &line[name.end..];
    let unquoted = after.trim_start_matches(['\\', '"', '\'']);
    let rest = unquoted.strip_prefix(':').filter(|rest| !rest.starts_with(':'))?.trim_start_matches(BLANKS);
    let start = line.len() - rest.len();
    if unquoted.len() < after.len() {
        return (&line[name.clone()] != "key").then(|| value(line, start, false));
    }
    let label = line[name.clone()].to_lowercase();
    let is_header = ["authorization", "cookie", "apikey", "password"].contains(&&*label)
        || label.contains('-') && (label.starts_with("x-") || unquoted.starts_with(": "));
    let len = rest.find([BETWEEN_WORDS, '\n', '"', '\'']).unwrap_or(rest.len());
    is_header.then(|| if len == 0 { value(line, start, false) } else { start..start + len })
}

/// What follows a flag, in a command, a script or a list such as `["--token", "VALUE"]`.
fn next_word(line: &str, end: usize) -> Option<Range<usize>> {
    let after = &line[end..];
    let in_list = after.strip_prefix(QUOTES).and_then(|rest| rest.strip_prefix(','));
    let rest = match after.strip_prefix(BETWEEN_WORDS) {
        Some(rest) => rest,
        None => {
            in_list.or(after.strip_prefix(BLANKS))?.trim_start_matches(BLANKS).trim_start_matches("\\\n").trim_start()
        }
    };
    (!rest.starts_with("--")).then(|| value(line, line.len() - rest.len(), after.starts_with(BETWEEN_WORDS)))
}

/// The value that begins here, without its quotes.
fn value(line: &str, start: usize, is_whole_word: bool) -> Range<usize> {
    let word = line[start..].split(BETWEEN_WORDS).next().unwrap_or_default();
    if is_whole_word {
        return start..start + word.len();
    }
    let quote = ["'", "\"", "\\\"", "$'"].into_iter().find(|quote| word.starts_with(quote));
    let inside = quote.map_or(0, str::len);
    let mut letters = word.char_indices().skip(inside);
    let end = loop {
        let Some((at, letter)) = letters.next() else { break word.len() };
        let is_over = match quote {
            Some(quote) => word[at..].starts_with(quote.trim_start_matches('$')),
            None => letter.is_whitespace() || ";&|'\"".contains(letter) || word[at..].starts_with("\\\""),
        };
        if is_over {
            break at;
        }
        if letter == '\\' {
            letters.next();
        }
    };
    start + inside..start + end
}
