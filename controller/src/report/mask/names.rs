//! Which variables, flags and headers hold a secret, by their names.

/// These count anywhere in a name, and at the end of a word, as in `PGPASSWORD`.
const TELLING: &[&str] =
    &["token", "secret", "password", "passwd", "passphrase", "apikey", "credential", "credentials", "authorization"];
/// These count only as the last word.
const ENDINGS: &[&str] = &["key", "pass", "pwd", "pw", "auth", "pat", "sig", "signature", "cookie", "requirepass"];
const SECRET_KEYS: &[&str] = &["api", "access", "private", "signing", "encryption"];
const PLAIN_KEYS: &[&str] =
    &["sort", "cache", "primary", "foreign", "public", "pub", "partition", "routing", "project", "by"];
/// A last word that makes it a fact about the secret.
const ABOUT: &[&str] = &[
    "file", "path", "dir", "url", "uri", "endpoint", "name", "type", "stdin", "env", "length", "limit", "count", "ttl",
    "timeout", "prefix", "helper", "store", "backend", "enabled", "required", "tests",
];
/// A first word that makes it a switch.
const SWITCHES: &[&str] = &["no", "skip", "use", "with", "without", "enable", "disable", "ask", "show", "run"];

pub fn is_secret(name: &str) -> bool {
    let words = words(name);
    let words: Vec<_> = words.split_whitespace().collect();
    match words[..] {
        [] | ["pwd"] => false,
        [first, ..] if SWITCHES.contains(&first) => false,
        [.., last] if ABOUT.contains(&last) => false,
        _ if words.iter().any(|word| TELLING.iter().any(|telling| word.ends_with(telling))) => true,
        _ if words.windows(2).any(|pair| SECRET_KEYS.contains(&pair[0]) && pair[1] == "key") => true,
        [.., kind, "key"] => !PLAIN_KEYS.contains(&kind),
        [.., last] => ENDINGS.contains(&last),
    }
}

/// `npm_authToken` is `npm auth token`.
fn words(name: &str) -> String {
    let (mut words, mut previous) = (String::new(), ' ');
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            words.push(' ');
        }
        words.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    words
}
