//! Names that a Mac's file system takes for the same.

use std::borrow::Cow;
use std::ffi::OsStr;

use unicode_normalization::UnicodeNormalization;

/// The form in which names are compared: without case, and with each accent a letter of its own.
pub fn folded(name: &OsStr) -> Cow<'_, OsStr> {
    match name.to_str().filter(|name| !name.is_ascii()) {
        // By way of upper case, the two small sigmas meet, and so do `ß` and `ss`.
        Some(name) => {
            let letters = name.nfd().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
            Cow::Owned(letters.nfd().collect::<String>().into())
        }
        None => Cow::Owned(name.to_ascii_lowercase()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_case_or_composition_are_one() {
        for (one, other) in [(".SSH", ".ssh"), ("Jos\u{e9}", "JOSE\u{301}"), ("ΟΔΟΣ", "οδος"), ("\u{212a}ube", "kube")]
        {
            assert_eq!(folded(one.as_ref()), folded(other.as_ref()));
        }
    }

    #[test]
    fn an_accent_still_tells_names_apart() {
        assert_ne!(folded("jos\u{e9}".as_ref()), folded("jose".as_ref()));
    }
}
