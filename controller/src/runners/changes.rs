//! What must change in a command before it starts.

use std::ffi::{OsStr, OsString};

use testfence_policy::patch::{NEW_WORD_MARK, RESTORE_VARIABLE};

use crate::text;

#[derive(Default)]
pub struct Changes {
    /// Each variable's name, and its new value or `None` to remove it.
    pub variables: Vec<(String, Option<OsString>)>,
    /// The whole command line, if that changes.
    pub words: Option<Vec<OsString>>,
    /// The values of [`RESTORE_VARIABLE`].
    restored_at_start: Vec<OsString>,
    /// Whether an environment that lacks the guard's variables must get them back, even if nothing else changes.
    pub keeps_guard: bool,
    /// Whether the adapter is built into the test binaries, so that it can't fail to load.
    pub compiles_adapter_in: bool,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.variables.is_empty() && self.words.is_none() && !self.keeps_guard
    }

    pub fn set(&mut self, name: &str, value: Option<OsString>) {
        self.variables.retain(|(earlier, _)| earlier != name);
        self.variables.push((name.to_owned(), value));
    }

    /// Has the shim give a variable this value, or remove it, before the program's own code runs.
    pub fn restore_at_start(&mut self, name: &str, value: Option<&OsStr>) {
        self.restored_at_start.push(entry(name, value));
    }

    /// The form that the shim reads, which `testfence_policy::patch::EXEC_MESSAGE` describes.
    pub fn encode(&self) -> Vec<u8> {
        let variables = self.variables.iter().map(|(name, value)| entry(name, value.as_deref()));
        let restored = self.restored_at_start.iter().map(|value| entry(RESTORE_VARIABLE, Some(value)));
        let mut encoded = Vec::new();
        for entry in variables.chain(restored) {
            encoded.extend([text::bytes(&entry), b"\0"].concat());
        }
        for word in self.words.iter().flatten() {
            encoded.extend([&[NEW_WORD_MARK], text::bytes(word), b"\0"].concat());
        }
        // An empty entry ends the list.
        encoded.push(0);
        encoded
    }
}

fn entry(name: &str, value: Option<&OsStr>) -> OsString {
    let mut entry = OsString::from(name);
    if let Some(value) = value {
        entry.push("=");
        entry.push(value);
    }
    entry
}
