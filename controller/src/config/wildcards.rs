//! Patterns for a baseline's targets and for tests' ids. Their only wildcard is the star, and `\*` is a star itself.
//!
//! globset would compile a regex for each entry, and give a meaning to the brackets in a file's name or a test's id.

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Literal(char),
    Star,
    DoubleStar,
}

fn tokens(pattern: &str) -> impl Iterator<Item = Token> {
    let mut chars = pattern.chars().peekable();
    std::iter::from_fn(move || {
        Some(match chars.next()? {
            '\\' => Token::Literal(chars.next_if(|next| matches!(next, '*' | '\\')).unwrap_or('\\')),
            '*' if chars.next_if_eq(&'*').is_some() => Token::DoubleStar,
            '*' => Token::Star,
            character => Token::Literal(character),
        })
    })
}

pub fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('*', r"\*")
}

/// The one text that a pattern matches, if it has no wildcard.
pub fn literal(pattern: &str) -> Option<String> {
    tokens(pattern).map(|token| if let Token::Literal(character) = token { Some(character) } else { None }).collect()
}

/// The start of a pattern, up to its first star or backslash. Every text that the pattern matches begins with it.
pub fn fixed_start(pattern: &str) -> &str {
    &pattern[..pattern.bytes().position(is_special).unwrap_or(pattern.len())]
}

fn is_special(byte: u8) -> bool {
    matches!(byte, b'*' | b'\\')
}

/// For a path or a name: `*` stands for any part of one name, and `**` crosses slashes too.
pub fn matches(pattern: &str, text: &str) -> bool {
    match without_fixed_ends(pattern, text) {
        None => false,
        Some(("", text)) => text.is_empty(),
        Some(("*", text)) => !text.contains('/'),
        Some(("**", _)) => true,
        Some((pattern, text)) => matches_tokens(tokens(pattern), text),
    }
}

/// For a test's id, in which a slash means nothing special: `*` stands for any text.
pub fn matches_test(pattern: &str, id: &str) -> bool {
    // An id may have backslashes of its own, and must still match when it is pasted as it is.
    if pattern == id {
        return true;
    }
    let widen = |token| if token == Token::Star { Token::DoubleStar } else { token };
    match without_fixed_ends(pattern, id) {
        None => false,
        Some(("*", _)) => true,
        Some((pattern, id)) => matches_tokens(tokens(pattern).map(widen), id),
    }
}

/// Removes the plain text at both ends of a pattern, from the pattern and from the text. Returns `None` if the text has
/// other ends. This settles most comparisons, at a fraction of the cost of a full match.
fn without_fixed_ends<'a>(pattern: &'a str, text: &'a str) -> Option<(&'a str, &'a str)> {
    let (start, rest) = pattern.split_at(fixed_start(pattern).len());
    let (middle, end) = rest.split_at(rest.bytes().rposition(is_special).map_or(0, |at| at + 1));
    Some((middle, text.strip_prefix(start)?.strip_suffix(end)?))
}

fn matches_tokens(tokens: impl Iterator<Item = Token>, text: &str) -> bool {
    let chars: Vec<_> = text.chars().collect();
    // `reached[n]` says whether the tokens so far can match the first `n` characters of the text.
    let mut reached = vec![false; chars.len() + 1];
    reached[0] = true;
    for token in tokens {
        if let Token::Literal(wanted) = token {
            for at in (0..chars.len()).rev() {
                reached[at + 1] = reached[at] && chars[at] == wanted;
            }
            reached[0] = false;
        } else {
            let is_covered = |character| token == Token::DoubleStar || character != '/';
            for (at, &character) in chars.iter().enumerate() {
                reached[at + 1] |= reached[at] && is_covered(character);
            }
        }
        if !reached.contains(&true) {
            return false;
        }
    }
    reached[chars.len()]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn one_star_stays_in_a_name_and_two_cross_slashes() {
        assert!(matches("~/tmp*.json", "~/tmp.a.json") && matches("~/a*", "~/a") && matches("~/**/c", "~/a/b/c"));
        assert!(!matches("~/*", "~/a/b") && !matches("~/a*", "~/b") && !matches(r"~/\*", "~/a"));
    }

    #[test]
    fn in_a_tests_id_a_star_crosses_slashes_and_brackets_are_text() {
        assert!(matches_test("tests/*::test_a[*]", "tests/api/b.py::test_a[x/y]") && matches_test(r"a\\b", r"a\\b"));
        assert!(!matches_test("test_a[xy]", "test_ax") && !matches_test("tests/a.py::*", "tests/b.py::test"));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(23), ..Config::default() })]

        #[test]
        fn an_escaped_text_matches_only_itself(text in r"[a*\\/é]{0,6}", other in r"[a*\\/é]{0,6}") {
            prop_assert_eq!(literal(&escape(&text)), Some(text.clone()));
            prop_assert!(matches(&escape(&text), &text));
            prop_assert_eq!(matches(&escape(&text), &other), text == other);
        }

        #[test]
        fn the_shortcuts_agree_with_a_full_match(pattern in r"[a*\\/é]{0,5}", text in r"[a*\\/é]{0,4}") {
            prop_assert_eq!(matches(&pattern, &text), matches_tokens(tokens(&pattern), &text));
        }
    }
}
