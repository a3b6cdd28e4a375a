//! Hides what looks like a secret in a command line, since reports get pasted into public logs.

const MASK: &str = "***";
const SECRET_NAMES: [&str; 6] = ["token", "secret", "passw", "key", "auth", "credential"];

fn names_secret(name: &str) -> bool {
    SECRET_NAMES.iter().any(|secret| name.to_lowercase().contains(secret))
}

pub fn command_line(argv: Vec<String>) -> Vec<String> {
    let mut is_value = false;
    let mask = |word: String| {
        let was_value =
            std::mem::replace(&mut is_value, word.starts_with('-') && !word.contains('=') && names_secret(&word));
        match word.split_once('=') {
            _ if was_value => MASK.to_owned(),
            Some((name, _)) if names_secret(name) => format!("{name}={MASK}"),
            _ => word,
        }
    };
    argv.into_iter().map(mask).collect()
}
