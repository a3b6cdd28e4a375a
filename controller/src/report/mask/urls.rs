//! Finds the credentials in URLs: `user:PASSWORD@host` and `TOKEN@host`.

use std::ops::Range;

use super::line::{Line, Stop};

/// With these schemes, a user without a password is a token. With `ssh` or `postgres`, it is a login name.
const TOKEN_SCHEMES: &[&str] = &["http", "https", "ws", "wss", "redis", "rediss", "nats"];
/// With any scheme, a user of this length is a token if it has no password.
const MIN_TOKEN_LEN_ALONE: usize = 16;
/// A user of this length is a token even if it has a password.
const MIN_TOKEN_LEN_WITH_PASSWORD: usize = 20;
/// These passwords say that the user is the token.
const PLACEHOLDER_PASSWORDS: &[&str] = &["", "x-oauth-basic"];

/// Finds the credentials of each URL in a command line, where a space or a quote ends a URL.
pub fn find(line: &Line) -> Vec<Range<usize>> {
    let starts = line.text.match_indices("://").map(|(offset, separator)| offset + separator.len());
    starts.filter_map(|start| in_command_line(line, start)).collect()
}

/// `start` is the offset after the `://`.
fn in_command_line(line: &Line, start: usize) -> Option<Range<usize>> {
    let url = start..line.find(start, Stop::AnyOf(&[' ', '\t', '\n', '"', '\'']));
    let authority = authority(&line.text[url.clone()]);
    let at_sign = match authority.rfind('@') {
        Some(offset) => start + offset,
        // People leave the slashes in a password unescaped, which cuts the authority short.
        None if after_colon(authority).is_some_and(|text| !is_port(text)) => line.find_in(url, &['@'])?,
        None => return None,
    };
    // The shell may have filled in the variables already, so a password such as `$ECRET1` is masked.
    secret_part(line.text, start..at_sign)
}

/// Finds the credentials in a text that is one URL, so that the password may hold any character.
pub fn find_in_single(url: &str) -> Option<Range<usize>> {
    let start = url.find("://").map_or(0, |offset| offset + "://".len());
    let authority = authority(&url[start..]);
    let last_at_sign = start + url[start..].rfind('@')?;
    let at_sign = match after_colon(authority) {
        // This is a port and a path, as in `http://localhost:4873/@scope/name`.
        Some(text) if is_port(text) && !text.is_empty() && url[..last_at_sign].ends_with('/') => return None,
        Some(_) => last_at_sign,
        None => start + authority.rfind('@')?,
    };
    secret_part(url, start..at_sign).filter(|secret| !is_variable(&url[secret.clone()]))
}

fn authority(after_scheme: &str) -> &str {
    after_scheme.split('/').next().unwrap_or_default()
}

/// Returns what follows the first colon, unless that colon is part of an IPv6 address.
fn after_colon(authority: &str) -> Option<&str> {
    if authority.starts_with('[') {
        return None;
    }
    authority.split_once(':').map(|(_, after)| after)
}

fn is_port(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns the secret part of `user_info`, which is the range between the `://` and the `@`.
fn secret_part(text: &str, user_info: Range<usize>) -> Option<Range<usize>> {
    let credentials = &text[user_info.clone()];
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let has_password = !PLACEHOLDER_PASSWORDS.contains(&password);
    if has_password && (user.len() < MIN_TOKEN_LEN_WITH_PASSWORD || is_variable(user)) {
        return Some(user_info.end - password.len()..user_info.end);
    }
    if !has_password && is_variable(user) {
        return None;
    }
    // In `https://host?to=ada@example.com`, the `@` belongs to the query.
    let is_token = has_token_scheme(&text[..user_info.start]) && !user.contains(['?', '#']);
    (is_token || credentials.len() >= MIN_TOKEN_LEN_ALONE).then_some(user_info)
}

/// `before` ends with the scheme and its `://`. Only the last part of `git+https` counts.
fn has_token_scheme(before: &str) -> bool {
    let before = before.strip_suffix("://").unwrap_or_default();
    let scheme = before.rsplit(|character: char| !character.is_ascii_alphabetic()).next().unwrap_or_default();
    TOKEN_SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(scheme))
}

/// Whether this is all one `${name}` or `$NAME`. A bare name with small letters is more likely a password.
pub fn is_variable(text: &str) -> bool {
    let Some(reference) = text.strip_prefix('$') else { return false };
    let name = match reference.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        Some(name) => name,
        None => reference,
    };
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name && (reference.starts_with('{') || !name.contains(char::is_lowercase))
}
