//! The line of the project that made a call.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// It is shown and stored as one string, such as `src/acme/store.py:41 in save`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct SourceLine {
    /// The path from the project root.
    pub file: String,
    /// `None` only for a stored report whose text has no line number.
    pub line: Option<u32>,
    pub function: Option<String>,
}

impl SourceLine {
    pub fn new(file: &str, line: u32, function: Option<&str>) -> Self {
        Self { file: file.to_owned(), line: Some(line), function: function.map(str::to_owned) }
    }
}

/// All the project's frames that led to a call, innermost first. Stacks that differ still share their equal lines.
pub type Stack = Vec<Arc<SourceLine>>;

impl fmt::Display for SourceLine {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(out, ":{line}")?;
        }
        if let Some(function) = &self.function {
            write!(out, " in {function}")?;
        }
        Ok(())
    }
}

impl From<SourceLine> for String {
    fn from(at: SourceLine) -> Self {
        at.to_string()
    }
}

impl From<String> for SourceLine {
    fn from(stored: String) -> Self {
        let (place, function) = match stored.split_once(" in ") {
            Some((place, function)) => (place, Some(function.to_owned())),
            None => (stored.as_str(), None),
        };
        match place.rsplit_once(':').map(|(file, line)| (file, line.parse())) {
            Some((file, Ok(line))) => Self { file: file.to_owned(), line: Some(line), function },
            _ => Self { file: place.to_owned(), line: None, function },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_line_is_shown_as_it_was_stored() {
        assert_eq!(SourceLine::from("a:b.rs:4 in c::d".to_owned()), SourceLine::new("a:b.rs", 4, Some("c::d")));
        for stored in ["a.py:4 in save", "a.c:4", "a.py", "built in 2020/a.py:4 in save", "a.py:x", ""] {
            assert_eq!(SourceLine::from(stored.to_owned()).to_string(), stored);
        }
    }
}
