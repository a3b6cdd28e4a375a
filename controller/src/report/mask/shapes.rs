//! Finds the secrets that their issuers make easy to recognise.

use std::ops::Range;

use super::line::{Line, Stop};

const PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "glrt-",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xoxs-",
    "xapp-",
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "whsec_",
    "AIza",
    "ya29.",
    "npm_",
    "pypi-",
    "hf_",
    "dop_v1_",
    "dckr_pat_",
    "hvs.",
    "SG.",
    "AGE-SECRET-KEY-",
];
const MIN_TOKEN_LEN: usize = 20;

pub fn find(line: &Line) -> Vec<Range<usize>> {
    let mut secrets: Vec<_> = line.identifiers().filter(|range| is_token(&line.text[range.clone()])).collect();
    secrets.extend(after_marker(line, "PRIVATE KEY-----", Stop::WordEnd));
    secrets.extend(after_marker(line, "hooks.slack.com/services/", Stop::AnyOf(&[' ', '\n', '"', '\''])));
    secrets
}

/// Returns the text between each `marker` and the next `stop`.
fn after_marker(line: &Line, marker: &str, stop: Stop) -> impl Iterator<Item = Range<usize>> {
    let starts = line.text.match_indices(marker).map(|(offset, marker)| offset + marker.len());
    starts.map(move |start| start..line.find(start, stop))
}

fn is_token(word: &str) -> bool {
    if word.len() < MIN_TOKEN_LEN {
        return false;
    }
    let is_aws = (word.starts_with("AKIA") || word.starts_with("ASIA"))
        && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    let is_jwt = word.starts_with("eyJ") && word.matches('.').count() >= 2;
    is_aws || is_jwt || PREFIXES.iter().filter_map(|prefix| word.strip_prefix(prefix)).any(looks_random)
}

/// Tells the rest of a token from the rest of a name such as `npm_config_cache_directory`.
fn looks_random(text: &str) -> bool {
    let has_both_cases = text.contains(char::is_uppercase) && text.contains(char::is_lowercase);
    text.split(['_', '-', '.']).any(|piece| piece.len() >= 16) || has_both_cases && text.contains(char::is_numeric)
}
