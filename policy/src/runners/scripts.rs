//! Tells from a script's name and text whether it runs tests.

use super::Runner;
use super::command::matches_path;

/// Imports come first, so this much of a script shows whether it has tests.
pub const SCRIPT_HEAD_LEN: usize = 16 * 1024;

impl Runner {
    pub fn has_test_files_like(&self, path: &[u8]) -> bool {
        self.test_files.0.iter().any(|pattern| matches_path(pattern.as_bytes(), path))
    }

    /// People also name scripts that are meant to reach live things like tests, as in `test_connection.py`.
    pub fn is_used_by(&self, code: &[u8]) -> bool {
        self.test_files.1.iter().any(|mark| code.windows(mark.len()).any(|text| text == mark.as_bytes()))
    }

    /// A script that only starts the runner's program has its name too, so the name alone is not enough.
    pub fn is_imported_by(&self, code: &[u8]) -> bool {
        let ways: [&[u8]; 3] = [b"require(", b"import(", b"from"];
        self.before_mentions(code).any(|before| ways.iter().any(|way| before.ends_with(way)) && ends_in_code(before))
    }

    pub fn is_mentioned_by(&self, code: &[u8]) -> bool {
        self.before_mentions(code).next().is_some()
    }

    /// For each string in the code that is the name of one of the runner's modules, returns the code before it.
    fn before_mentions<'a>(&self, code: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.modules.iter().flat_map(move |module| {
            let is_mention =
                |text: &[u8]| matches!(text, [b'"' | b'\'', name @ .., b'"' | b'\''] if name == module.as_bytes());
            let mentions = code.windows(module.len() + 2).enumerate().filter(move |(_, text)| is_mention(text));
            mentions.map(|(start, _)| code[..start].trim_ascii_end())
        })
    }
}

/// Whether the text's last line is neither a comment nor in the middle of a string.
fn ends_in_code(text: &[u8]) -> bool {
    let line = text.rsplit(|&byte| byte == b'\n').next().unwrap_or(text).trim_ascii_start();
    let is_comment = [&b"//"[..], b"/*", b"*"].iter().any(|start| line.starts_with(start));
    !is_comment && line.iter().filter(|byte| b"\"'`".contains(byte)).count() % 2 == 0
}
