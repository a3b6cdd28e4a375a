//! What the guard needs in a child's environment, and how to put it back without disturbing the rest.

use serde::{Deserialize, Serialize};

/// Lists the directories of the runs that a process belongs to, outermost first.
pub const RUNS_VARIABLE: &str = "TESTFENCE_RUNS";
/// Every guarded command has it, whichever lanes the run has.
pub const RUN_ID_VARIABLE: &str = "TESTFENCE_RUN_ID";
pub const MAX_RUNS: usize = 8;
pub const MAX_RUNS_LEN: usize = 1024;

/// How the shim asks what must change in a command that it is about to start. The command's words and variables
/// follow, each as a tag and a C string. The answer is a file of C strings that ends with an empty one: `NAME=value`
/// to set a variable, and `NAME` to remove it. Strings that start with [`NEW_WORD_MARK`] replace all of the words.
pub const EXEC_MESSAGE: &[u8] = b"exec/";
pub const WORD_TAG: u8 = b'w';
pub const ENTRY_TAG: u8 = b'e';
/// Says that the command's environment lacks the guard's variables, and gets them back only if there is an answer.
pub const FILTERED_TAG: u8 = b'f';
pub const NEW_WORD_MARK: u8 = b'=';
/// How many words of a command are searched for a runner. It is enough for `python -m coverage run -m pytest`.
pub const RUNNER_WORDS: usize = 8;
/// Marks an environment that holds something meant only for a launcher. The shim then asks at each exec, so that
/// the controller can take it out again.
pub const LENT_VARIABLE: &str = "TESTFENCE_LENT";
/// Its value is `NAME=value` or `NAME`, and an environment may have it many times. As a program starts, the shim gives
/// each such variable that value or removes it, and removes this one too. The program is thus guarded, but sees
/// the environment that its parent meant it to have.
pub const RESTORE_VARIABLE: &str = "TESTFENCE_RESTORE";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    /// The whole value, unless the variable has one already.
    Default,
    /// Somewhere in a list with this separator; in front, if it has to be added.
    Front(u8),
    /// Somewhere in a list with this separator; at the end, if it has to be added.
    Back(u8),
    /// At the very end of a list with this separator.
    Last(u8),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Patch<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
    pub place: Place,
}

impl Patch<'_> {
    /// Returns the pieces of the variable's new value, or `None` if `current` needs no change.
    pub fn mend<'a>(&'a self, current: Option<&'a [u8]>) -> Option<[&'a [u8]; 4]> {
        let (current, separator) = match (current, &self.place) {
            (Some(_), Place::Default) => return None,
            (None | Some([]), _) => return Some([self.value, b"", b"", b""]),
            (Some(current), Place::Front(byte) | Place::Back(byte) | Place::Last(byte)) => {
                (current, core::slice::from_ref(byte))
            }
        };
        match (self.position_in(current, separator[0]), self.place) {
            (None, Place::Front(_)) => Some([self.value, separator, current, b""]),
            (None, _) => Some([current, separator, self.value, b""]),
            (Some(start), Place::Last(_)) => {
                let after = current.get(start + self.value.len() + 1..)?;
                Some([current.get(..start)?, after, separator, self.value])
            }
            (Some(_), _) => None,
        }
    }

    fn position_in(&self, list: &[u8], separator: u8) -> Option<usize> {
        // The loader takes a space for a separator too.
        let ends = |byte: Option<&u8>| byte.is_none_or(|&byte| byte == separator || byte == b' ');
        (0..list.len()).find(|&start| {
            list[start..].starts_with(self.value)
                && ends(list[..start].last())
                && ends(list.get(start + self.value.len()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_changes_only_a_value_that_lacks_it() {
        let cases = [
            (Place::Default, None, Some("ours")),
            (Place::Default, Some("theirs"), None),
            (Place::Front(b':'), Some(""), Some("ours")),
            (Place::Front(b':'), Some("a:hours"), Some("ours:a:hours")),
            (Place::Front(b':'), Some("a:ours:b"), None),
            (Place::Back(b' '), Some("-x"), Some("-x ours")),
            (Place::Last(b':'), Some("a ours"), None),
            (Place::Last(b':'), Some("ours:a"), Some("a:ours")),
            (Place::Last(b':'), Some("a:ours b"), Some("a:b:ours")),
        ];
        for (place, current, expected) in cases {
            let patch = Patch { name: b"X", value: b"ours", place };
            let patched = patch.mend(current.map(str::as_bytes)).map(|parts| parts.concat());
            assert_eq!(patched.as_deref(), expected.map(str::as_bytes), "{place:?} {current:?}");
        }
    }
}
