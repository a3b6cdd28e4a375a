//! Secrets that their issuers make easy to recognise.

use std::ops::Range;

use super::{BETWEEN_WORDS, runs};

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
const SHORTEST: usize = 20;

pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let to_end = |start: usize, ends: &[char]| start..text[start..].find(ends).map_or(text.len(), |len| start + len);
    let keys = text.match_indices("PRIVATE KEY-----").map(move |(at, mark)| to_end(at + mark.len(), &[BETWEEN_WORDS]));
    let hooks = text
        .match_indices("hooks.slack.com/services/")
        .map(move |(at, mark)| to_end(at + mark.len(), &[BETWEEN_WORDS, ' ', '\n', '"', '\'']));
    runs(text).filter(|run| run.len() >= SHORTEST && is_token(&text[run.clone()])).chain(keys).chain(hooks)
}

fn is_token(word: &str) -> bool {
    let is_aws = (word.starts_with("AKIA") || word.starts_with("ASIA"))
        && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    let is_jwt = word.starts_with("eyJ") && word.matches('.').count() >= 2;
    is_aws || is_jwt || PREFIXES.iter().filter_map(|prefix| word.strip_prefix(prefix)).any(is_noise)
}

/// As opposed to the rest of `npm_config_cache_directory`.
fn is_noise(text: &str) -> bool {
    let has_both_cases = text.contains(char::is_uppercase) && text.contains(char::is_lowercase);
    text.split(['_', '-', '.']).any(|piece| piece.len() >= 16) || has_both_cases && text.contains(char::is_numeric)
}
