//! An entry's target: `*` stands for any part of a name, `**` crosses slashes too, and `\*` is a star.
//!
//! globset would compile a regex for each entry, and give a meaning to the brackets in a file's name.

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Letter(char),
    InName,
    Anything,
}

fn pieces(pattern: &str) -> impl Iterator<Item = Piece> {
    let mut letters = pattern.chars().peekable();
    std::iter::from_fn(move || {
        Some(match letters.next()? {
            '\\' => Piece::Letter(letters.next_if(|next| matches!(next, '*' | '\\')).unwrap_or('\\')),
            '*' if letters.next_if_eq(&'*').is_some() => Piece::Anything,
            '*' => Piece::InName,
            letter => Piece::Letter(letter),
        })
    })
}

pub fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('*', r"\*")
}

/// The one text that a pattern matches, if it has no wildcard.
pub fn literal(pattern: &str) -> Option<String> {
    pieces(pattern).map(|piece| if let Piece::Letter(letter) = piece { Some(letter) } else { None }).collect()
}

pub fn matches(pattern: &str, text: &str) -> bool {
    let letters: Vec<_> = text.chars().collect();
    // Whether the pieces so far can match the text's first N letters.
    let mut reached = vec![false; letters.len() + 1];
    reached[0] = true;
    for piece in pieces(pattern) {
        if let Piece::Letter(wanted) = piece {
            (0..letters.len()).rev().for_each(|at| reached[at + 1] = reached[at] && letters[at] == wanted);
            reached[0] = false;
        } else {
            let is_covered = |letter| piece == Piece::Anything || letter != '/';
            (0..letters.len()).for_each(|at| reached[at + 1] |= reached[at] && is_covered(letters[at]));
        }
        if !reached.contains(&true) {
            return false;
        }
    }
    reached[letters.len()]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn one_star_stays_in_a_name_and_two_cross_slashes() {
        assert!(matches("~/tmp*.json", "~/tmp.a.json") && matches("~/a*", "~/a") && matches("~/**/c", "~/a/b/c"));
        assert!(!matches("~/*", "~/a/b") && !matches("~/a*", "~/b") && !matches(r"~/\*", "~/a"));
    }

    proptest! {
        #[test]
        fn an_escaped_text_matches_only_itself(text in r"[a*\\/é]{0,6}", other in r"[a*\\/é]{0,6}") {
            prop_assert_eq!(literal(&escape(&text)), Some(text.clone()));
            prop_assert!(matches(&escape(&text), &text));
            prop_assert_eq!(matches(&escape(&text), &other), text == other);
        }
    }
}
