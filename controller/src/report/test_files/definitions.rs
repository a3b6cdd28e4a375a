//! Finds the lines on which a source file defines its tests. It goes by how such lines look in any language.

use std::collections::HashMap;

/// The word after one of these is the name of a function, or of what holds functions.
const KEYWORDS: &[&str] = &["def", "fn", "fun", "func", "function", "void", "class", "mod", "object"];
/// A line that begins with one of these has a test's or a group's title as its first string.
const TITLED: &[&str] =
    &["it", "test", "specify", "example", "scenario", "describe", "context", "suite", "TEST_CASE", "Deno", "t"];
const GOOGLETEST_MACROS: &[&str] = &["TEST", "TEST_F"];

/// The lines on which each name is defined, in order.
type Lines = HashMap<String, Vec<u32>>;

#[derive(Default)]
pub struct Definitions {
    pub identifiers: Lines,
    /// The names that are no identifiers: those in strings, in CMake's `add_test` and in GoogleTest's macros.
    pub titles: Lines,
}

impl Definitions {
    pub fn of(source: &str) -> Self {
        let mut found = Self::default();
        let mut rest = source;
        for (line, number) in source.split_inclusive('\n').zip(1..) {
            if let Some(name) = title(line.trim(), rest) {
                found.titles.entry(name).or_default().push(number);
            } else if let Some(name) = identifier(line.trim()) {
                found.identifiers.entry(name.to_owned()).or_default().push(number);
            }
            rest = &rest[line.len()..];
        }
        found
    }

    pub fn has(&self, name: &str) -> bool {
        !self.lines(name).is_empty()
    }

    fn lines(&self, name: &str) -> &[u32] {
        self.titles.get(name).or_else(|| self.identifiers.get(name)).map_or(&[], Vec::as_slice)
    }

    /// The line of a test. `outer` is its class, module or group, which decides between tests of one name.
    pub fn line_of(&self, outer: Option<&str>, name: &str) -> Option<u32> {
        match (self.lines(name), outer.map_or(&[][..], |outer| self.lines(outer))) {
            (&[only], _) => Some(only),
            (several, &[start]) => several.iter().copied().find(|&line| line > start),
            _ => None,
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

fn is_comment(line: &str) -> bool {
    line.starts_with(['/', '*']) || line.starts_with('#') && !line.starts_with("#[")
}

fn identifier(line: &str) -> Option<&str> {
    let head = line.split(['(', '{', '=', '"', '\'']).next().filter(|_| !is_comment(line))?;
    words(head).skip_while(|word| !KEYWORDS.contains(word)).nth(1)
}

/// `source` is the file from this line on, since CMake's arguments often begin on the next.
fn title(line: &str, source: &str) -> Option<String> {
    if is_comment(line) {
        return None;
    }
    let first = words(line).find(|&word| word != "await")?;
    if first.eq_ignore_ascii_case("add_test") {
        let (_, arguments) = source.split_once('(')?;
        let name = arguments.split_whitespace().find(|&word| word != "NAME")?;
        return Some(name.trim_matches('"').to_owned());
    }
    if GOOGLETEST_MACROS.contains(&first) {
        let mut names = words(line).skip(1);
        return Some(format!("{}.{}", names.next()?, names.next()?));
    }
    let start = line.find(['"', '\'', '`']).filter(|_| TITLED.contains(&first))?;
    // These are calls such as `t.Error("…")` and `context.set("…")`, and assignments.
    let head = &line[..start];
    if head.contains('=') || matches!(first, "t" | "Deno" | "context") && words(head).skip(1).any(|word| word != "test")
    {
        return None;
    }
    let (quote, text) = line[start..].split_at(1);
    Some(text.split_once(quote)?.0.to_owned())
}
