//! The path syntax of rules: `~`, `$VAR`, `${VAR:-default}`, globs and backslash escapes.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder};

use super::Environment;
use crate::text;

/// The variables that hold a list of paths.
const LISTS: &[&[u8]] = &[b"KUBECONFIG", b"GOPATH", b"XDG_CONFIG_DIRS", b"XDG_DATA_DIRS"];
const GLOB_LETTERS: &[u8] = b"*?[]{}";
const ESCAPABLE: &[u8] = b"*?[]{}$~\\";

/// A rule's text with its variables filled in. Each byte knows whether it may be part of a glob,
/// so that a home with a bracket in its name is just a home.
#[derive(Default)]
pub struct Expanded {
    letters: Vec<(u8, bool)>,
    /// The paths that a leading variable holds, if it is a list, and where its value ends.
    list: Option<(Vec<PathBuf>, usize)>,
}

pub struct Pattern {
    /// Absolute: all that comes before the first component with a glob in it.
    pub base: PathBuf,
    /// The rest, relative to `base`.
    pub glob: Option<Glob>,
}

pub enum Unexpanded {
    /// The entry is skipped.
    Unset,
    Wrong(String),
}

impl Expanded {
    pub fn new(text: &[u8], home: Option<&Path>, environment: &Environment) -> Result<Self, Unexpanded> {
        if text.trim_ascii().is_empty() {
            return Err(Unexpanded::Wrong("an entry is empty".into()));
        }
        let mut expanded = Self::default();
        expanded.append(text, home, environment)?;
        Ok(expanded)
    }

    fn literal(&mut self, bytes: &[u8]) {
        self.letters.extend(bytes.iter().map(|&byte| (byte, false)));
    }

    fn append(&mut self, mut text: &[u8], home: Option<&Path>, environment: &Environment) -> Result<(), Unexpanded> {
        if let [b'~'] | [b'~', b'/', ..] = text {
            self.literal(text::bytes(home.ok_or(Unexpanded::Unset)?));
            text = &text[1..];
        } else if text.starts_with(b"~") {
            return Err(Unexpanded::Wrong(
                "`~name` is not supported; write `~/` for your home, or the full path".into(),
            ));
        }
        loop {
            text = match text {
                [] => return Ok(()),
                [b'\\', byte, rest @ ..] if ESCAPABLE.contains(byte) => {
                    self.literal(&[*byte]);
                    rest
                }
                [b'$', b'{', rest @ ..] => {
                    let end = rest.iter().position(|&byte| byte == b'}');
                    let end = end.ok_or_else(|| Unexpanded::Wrong("`${` has no closing `}`".into()))?;
                    let (name, more) = split_name(&rest[..end]);
                    let default = more.strip_prefix(b":-");
                    if name.is_empty() || !more.is_empty() && default.is_none() {
                        return Err(Unexpanded::Wrong("write a variable as `${NAME}` or `${NAME:-default}`".into()));
                    }
                    self.variable(name, default, home, environment)?;
                    &rest[end + 1..]
                }
                [b'$', rest @ ..] if !split_name(rest).0.is_empty() => {
                    let (name, rest) = split_name(rest);
                    self.variable(name, None, home, environment)?;
                    rest
                }
                [byte, rest @ ..] => {
                    self.letters.push((*byte, *byte != b'\\'));
                    rest
                }
            }
        }
    }

    fn variable(
        &mut self,
        name: &[u8],
        default: Option<&[u8]>,
        home: Option<&Path>,
        environment: &Environment,
    ) -> Result<(), Unexpanded> {
        match environment.non_empty(text::path(name)) {
            Some(value) => {
                if self.letters.is_empty() && LISTS.contains(&name) {
                    self.list = Some((std::env::split_paths(&value).collect(), value.len()));
                }
                self.literal(text::bytes(&value));
            }
            None => self.append(default.ok_or(Unexpanded::Unset)?, home, environment)?,
        }
        Ok(())
    }

    /// With no letter taken as a glob.
    pub fn bytes(&self) -> Vec<u8> {
        self.letters.iter().map(|&(byte, _)| byte).collect()
    }

    /// One for each path in the variable, if that is a list.
    pub fn items(self) -> Vec<Self> {
        let Some((paths, end)) = &self.list else { return vec![self] };
        let item = |path: &PathBuf| {
            let mut item = Self::default();
            item.literal(text::bytes(path));
            item.letters.extend(&self.letters[*end..]);
            item
        };
        paths.iter().filter(|path| !path.as_os_str().is_empty()).map(item).collect()
    }

    pub fn pattern(&self, directory: &Path) -> Result<Pattern, String> {
        let is_glob = |&(byte, free): &(u8, bool)| free && b"*?[{".contains(&byte);
        let bytes = self.bytes();
        let Some(first) = self.letters.iter().position(is_glob) else {
            return Ok(Pattern { base: directory.join(text::path(&bytes)), glob: None });
        };
        let start = bytes[..first].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        let mut glob = Vec::new();
        for &(byte, free) in &self.letters[start..] {
            if !free && (byte == b'\\' || GLOB_LETTERS.contains(&byte)) {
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

fn split_name(text: &[u8]) -> (&[u8], &[u8]) {
    let len = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    text.split_at(if text.first().is_some_and(u8::is_ascii_digit) { 0 } else { len })
}

/// The rule text that means exactly this path. A leading `~` stays the home.
pub fn escape(path: &Path) -> Vec<u8> {
    let special = |byte: u8| byte != b'~' && ESCAPABLE.contains(&byte);
    text::bytes(path).iter().flat_map(|&byte| special(byte).then_some(b'\\').into_iter().chain([byte])).collect()
}
