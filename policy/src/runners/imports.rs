//! Tells from a Node.js script's text whether it is a runner's own program.

use super::Runner;

/// Imports come first, so this much of a script shows whether it has tests.
pub const SCRIPT_HEAD_LEN: usize = 16 * 1024;

impl Runner {
    /// A script that only starts the runner's program has its name too, so the name alone is not enough.
    pub fn is_imported_by(&self, code: &[u8]) -> bool {
        let ways: [&[u8]; 3] = [b"require(", b"import(", b"from"];
        self.before_mentions(code).any(|before| ways.iter().any(|way| before.ends_with(way)))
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
