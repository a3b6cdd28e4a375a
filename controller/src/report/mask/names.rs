//! Tells from its name whether a variable, a flag or a header holds a secret.

/// These count anywhere in a name, and at the end of a word, as in `PGPASSWORD`.
const SECRET_WORDS: &[&str] =
    &["token", "secret", "password", "passwd", "passphrase", "apikey", "credential", "credentials", "authorization"];
/// These count only as the last word.
const SECRET_LAST_WORDS: &[&str] =
    &["key", "pass", "pwd", "pw", "auth", "pat", "sig", "signature", "cookie", "requirepass", "bearer"];
/// Before `key`, these make it a secret anywhere in a name, as in `API_KEY_PROD`.
const SECRET_KEYS: &[&str] = &["api", "access", "private", "signing", "encryption"];
/// Before a final `key`, these make it no secret, as in `--sort-key`.
const PLAIN_KEYS: &[&str] =
    &["sort", "cache", "primary", "foreign", "public", "pub", "partition", "routing", "project", "by"];
/// A name that ends in one of these holds a fact about a secret, as `--token-file` does.
const METADATA_WORDS: &[&str] = &[
    "file", "path", "dir", "url", "uri", "endpoint", "name", "type", "stdin", "env", "length", "limit", "count", "ttl",
    "timeout", "prefix", "helper", "store", "backend", "enabled", "required", "tests",
];
/// A name that starts with one of these is a switch, as `--no-auth` is.
const SWITCH_WORDS: &[&str] = &["no", "skip", "use", "with", "without", "enable", "disable", "ask", "show", "run"];

pub fn is_secret(name: &str) -> bool {
    let words = words(name);
    let words: Vec<_> = words.split_whitespace().collect();
    match words[..] {
        [] | ["pwd"] => false,
        [first, ..] if SWITCH_WORDS.contains(&first) => false,
        [.., last] if METADATA_WORDS.contains(&last) => false,
        _ if words.iter().any(|word| SECRET_WORDS.iter().any(|secret| word.ends_with(secret))) => true,
        _ if words.windows(2).any(|pair| SECRET_KEYS.contains(&pair[0]) && pair[1] == "key") => true,
        [.., kind, "key"] => !PLAIN_KEYS.contains(&kind),
        [.., last] => SECRET_LAST_WORDS.contains(&last),
    }
}

/// Splits a name into lower-case words: `npm_authToken` becomes `npm auth token`.
fn words(name: &str) -> String {
    let mut words = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            words.push(' ');
        }
        words.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    words
}
