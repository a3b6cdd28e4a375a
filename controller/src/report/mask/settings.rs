//! Finds the secret in one line of a settings file: INI, TOML, YAML, JSON, XML, or a name and a value.

use std::ops::Range;

use super::{names, values};

/// The value of the line's first name, if that name says that it is a secret. Such a value may hold any character, so it
/// is taken to reach to the end of the line.
pub fn find(line: &str) -> Option<Range<usize>> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    let from_name = line.trim_start_matches(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let from_name = from_name.strip_prefix("export ").unwrap_or(from_name);
    let after_name = from_name.trim_start_matches(is_in_name);
    let name = &from_name[..from_name.len() - after_name.len()];
    let from_value = after_name.trim_start_matches(['"', '\'']).trim_start_matches([' ', '\t', '=', ':', '>']);
    let value = from_value.trim_end().trim_end_matches(',');
    let start = line.len() - from_value.len();
    let is_secret = names::is_secret(name) && from_value.len() < after_name.len() && !values::is_harmless(value);
    is_secret.then_some(start..start + value.len())
}
