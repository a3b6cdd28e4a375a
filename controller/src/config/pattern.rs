//! The path syntax of rules: `~`, `$VAR`, `${VAR:-default}`, globs and backslash escapes.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder};

use super::Environment;
use crate::text;

/// The variables that hold a list of paths.
const LIST_VARIABLES: &[&[u8]] = &[b"KUBECONFIG", b"GOPATH", b"XDG_CONFIG_DIRS", b"XDG_DATA_DIRS"];
const GLOB_BYTES: &[u8] = b"*?[]{}";
const ESCAPABLE: &[u8] = b"*?[]{}$~\\";

/// A rule's text with its variables filled in. Each byte records whether it may act as glob syntax, so that a bracket
/// in the name of the home is taken literally.
#[derive(Default)]
pub struct Expanded {
    marked_bytes: Vec<(u8, bool)>,
    /// The paths that a leading variable holds, if it is a list, and where its value ends.
    list: Option<(Vec<PathBuf>, usize)>,
}

pub struct Pattern {
    /// The absolute path up to the first component that has a glob in it.
    pub base: PathBuf,
    /// The rest, relative to `base`.
    pub glob: Option<Glob>,
}

/// Why a rule's text could not be expanded.
pub enum ExpandError {
    /// A variable is unset, so the entry is skipped.
    Unset,
    Invalid(String),
}

impl Expanded {
    pub fn new(text: &[u8], home: Option<&Path>, environment: &Environment) -> Result<Self, ExpandError> {
        if text.trim_ascii().is_empty() {
            return Err(ExpandError::Invalid("an entry is empty".into()));
        }
        let mut expanded = Self::default();
        expanded.append(text, home, environment)?;
        Ok(expanded)
    }

    fn push_literal(&mut self, bytes: &[u8]) {
        self.marked_bytes.extend(bytes.iter().map(|&byte| (byte, false)));
    }

    fn append(&mut self, mut text: &[u8], home: Option<&Path>, environment: &Environment) -> Result<(), ExpandError> {
        if let [b'~'] | [b'~', b'/', ..] = text {
            self.push_literal(text::bytes(home.ok_or(ExpandError::Unset)?));
            text = &text[1..];
        } else if text.starts_with(b"~") {
            return Err(ExpandError::Invalid(
                "`~name` is not supported; write `~/` for your home, or the full path".into(),
            ));
        }
        loop {
            text = match text {
                [] => return Ok(()),
                [b'\\', byte, rest @ ..] if ESCAPABLE.contains(byte) => {
                    self.push_literal(&[*byte]);
                    rest
                }
                [b'$', b'{', rest @ ..] => {
                    let end = rest.iter().position(|&byte| byte == b'}');
                    let end = end.ok_or_else(|| ExpandError::Invalid("`${` has no closing `}`".into()))?;
                    let (name, more) = split_name(&rest[..end]);
                    let default = more.strip_prefix(b":-");
                    if name.is_empty() || !more.is_empty() && default.is_none() {
                        return Err(ExpandError::Invalid("write a variable as `${NAME}` or `${NAME:-default}`".into()));
                    }
                    self.push_variable(name, default, home, environment)?;
                    &rest[end + 1..]
                }
                [b'$', rest @ ..] if !split_name(rest).0.is_empty() => {
                    let (name, rest) = split_name(rest);
                    self.push_variable(name, None, home, environment)?;
                    rest
                }
                [byte, rest @ ..] => {
                    self.marked_bytes.push((*byte, *byte != b'\\'));
                    rest
                }
            }
        }
    }

    fn push_variable(
        &mut self,
        name: &[u8],
        default: Option<&[u8]>,
        home: Option<&Path>,
        environment: &Environment,
    ) -> Result<(), ExpandError> {
        match environment.non_empty(text::path(name)) {
            Some(value) => {
                if self.marked_bytes.is_empty() && LIST_VARIABLES.contains(&name) {
                    self.list = Some((std::env::split_paths(&value).collect(), value.len()));
                }
                self.push_literal(text::bytes(&value));
            }
            None => self.append(default.ok_or(ExpandError::Unset)?, home, environment)?,
        }
        Ok(())
    }

    /// The expanded text, with no character taken as a glob.
    pub fn bytes(&self) -> Vec<u8> {
        self.marked_bytes.iter().map(|&(byte, _)| byte).collect()
    }

    /// Splits this into one text for each path in its leading variable, if that variable is a list such as
    /// `KUBECONFIG`.
    pub fn items(self) -> Vec<Self> {
        let Some((paths, end)) = &self.list else { return vec![self] };
        let item = |path: &PathBuf| {
            let mut item = Self::default();
            item.push_literal(text::bytes(path));
            item.marked_bytes.extend(&self.marked_bytes[*end..]);
            item
        };
        paths.iter().filter(|path| !path.as_os_str().is_empty()).map(item).collect()
    }

    /// Splits the text into a literal base and a glob. A relative path starts from `directory`.
    pub fn pattern(&self, directory: &Path) -> Result<Pattern, String> {
        let is_glob = |&(byte, may_be_glob): &(u8, bool)| may_be_glob && b"*?[{".contains(&byte);
        let bytes = self.bytes();
        let Some(first) = self.marked_bytes.iter().position(is_glob) else {
            return Ok(Pattern { base: directory.join(text::path(&bytes)), glob: None });
        };
        let start = bytes[..first].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        let mut glob = Vec::new();
        for &(byte, may_be_glob) in &self.marked_bytes[start..] {
            if !may_be_glob && (byte == b'\\' || GLOB_BYTES.contains(&byte)) {
                glob.push(b'\\');
            }
            glob.push(byte);
        }
        let glob = String::from_utf8(glob).map_err(|_| "a glob must be UTF-8".to_owned())?;
        let built = GlobBuilder::new(glob.trim_end_matches('/'))
            .literal_separator(true)
            .backslash_escape(true)
            .case_insensitive(crate::os::IGNORES_CASE)
            .build();
        Ok(Pattern {
            base: directory.join(text::path(&bytes[..start])),
            glob: Some(built.map_err(|error| error.to_string())?),
        })
    }
}

/// Splits a variable's name, which may be empty, off the start of the text.
fn split_name(text: &[u8]) -> (&[u8], &[u8]) {
    let len = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    text.split_at(if text.first().is_some_and(u8::is_ascii_digit) { 0 } else { len })
}

/// The rule text that means exactly this path. A leading `~` stays the home.
pub fn escape(path: &Path) -> Vec<u8> {
    let mut escaped = Vec::new();
    for &byte in text::bytes(path) {
        if byte != b'~' && ESCAPABLE.contains(&byte) {
            escaped.push(b'\\');
        }
        escaped.push(byte);
    }
    escaped
}
