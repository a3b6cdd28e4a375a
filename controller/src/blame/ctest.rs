//! Names a ctest test. ctest does not give a test its name, so the test's command line is looked up in the files that
//! CMake generated for ctest.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::exactly_one;
use crate::os::{self, Pid, threads};
use crate::text;

const TEST_FILE: &str = "CTestTestfile.cmake";
/// Stops the recursion if files include each other. No real project is this deep.
const MAX_DEPTH: usize = 64;

pub struct Test {
    pub name: String,
    command: Vec<String>,
    directory: PathBuf,
    properties: HashMap<String, String>,
}

impl Test {
    /// Whether a non-zero exit status is sure to fail the test. Some properties make ctest ignore or invert it.
    pub fn fails_by_status(&self) -> bool {
        let overriding = ["WILL_FAIL", "PASS_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION", "SKIP_RETURN_CODE"];
        !overriding.iter().any(|name| self.properties.contains_key(*name))
    }

    /// Whether a process with this `argv` could be the test. A script's interpreter adds words before the command, and
    /// a wrapper that calls `exec` drops its own words from the start.
    fn matches_argv(&self, argv: &[String]) -> bool {
        let script = match &self.command[..] {
            [_, flag, script] if flag == "-c" => shlex::split(script).unwrap_or_default(),
            _ => Vec::new(),
        };
        ends_with(argv, &self.command) || ends_with(&self.command, argv) || ends_with(&script, argv)
    }
}

/// Whether the command line `whole` ends with `end`. The program may be spelled with a longer path in either.
fn ends_with(whole: &[String], end: &[String]) -> bool {
    if end.is_empty() || end.len() > whole.len() {
        return false;
    }
    let tail = &whole[whole.len() - end.len()..];
    let is_short_for = |short: &str, full: &str| Path::new(full).ends_with(short.trim_start_matches("./"));
    (is_short_for(&tail[0], &end[0]) || is_short_for(&end[0], &tail[0])) && tail[1..] == end[1..]
}

/// The top of the build tree, where ctest has a log open while it runs tests.
fn build_tree(ctest: Pid) -> Option<PathBuf> {
    let is_log = |path: &PathBuf| text::of(path).contains("/Testing/Temporary/LastTest");
    let log = threads::open_files(ctest).into_iter().find(is_log)?;
    log.ancestors().nth(3).map(Path::to_owned)
}

/// The top of the source tree, which CMake notes in a comment.
pub fn source_tree(ctest: Pid) -> Option<PathBuf> {
    let source = fs::read_to_string(build_tree(ctest)?.join(TEST_FILE)).ok()?;
    source.lines().find_map(|line| line.strip_prefix("# Source directory: ")).map(PathBuf::from)
}

pub fn is_testing(ctest: Pid) -> bool {
    build_tree(ctest).is_some()
}

/// Finds the test that a child of ctest is running, if exactly one test matches.
pub fn test_of(ctest: Pid, child: Pid) -> Option<Test> {
    let top = build_tree(ctest)?;
    let mut tests = Vec::new();
    read_tests(&top.join(TEST_FILE), &top, 0, &mut tests);
    let argv = os::argv(child).unwrap_or_default();
    let environment = os::environment(child).unwrap_or_default();
    let variables = |test: &Test| -> Vec<Vec<u8>> {
        let entries = test.properties.get("ENVIRONMENT").into_iter().flat_map(|list| list.split(';'));
        entries.filter(|entry| entry.contains('=')).map(Into::into).collect()
    };
    tests.retain(|test| test.matches_argv(&argv) && variables(test).iter().all(|entry| environment.contains(entry)));
    // A test may have changed its directory since it started, so the directory is used only to break a tie.
    if tests.len() > 1 {
        let directory = threads::working_directory(child);
        tests.retain(|test| {
            let given = test.properties.get("WORKING_DIRECTORY").map_or("", String::as_str);
            test.directory.join(given).canonicalize().ok() == directory
        });
    }
    // Prefer the test that matches on the most variables.
    let most_variables = tests.iter().map(|test| variables(test).len()).max()?;
    // A generator with several configurations lists a test once for each.
    tests.dedup_by(|one, other| one.name == other.name);
    exactly_one(tests.into_iter().filter(|test| variables(test).len() == most_variables))
}

/// Adds the tests that `file` declares to `tests`, following its includes and subdirectories.
fn read_tests(file: &Path, directory: &Path, depth: usize, tests: &mut Vec<Test>) {
    if depth >= MAX_DEPTH {
        return;
    }
    let source = fs::read(file).unwrap_or_default();
    for (command, words) in parse_commands(&String::from_utf8_lossy(&source)) {
        match (&*command, &words[..]) {
            ("add_test", [name, command @ ..]) => tests.push(Test {
                name: name.clone(),
                command: command.to_vec(),
                directory: directory.to_owned(),
                properties: HashMap::new(),
            }),
            ("set_tests_properties", [name, _, properties @ ..]) => {
                if let Some(test) = tests.iter_mut().rfind(|test| test.name == *name) {
                    test.properties.extend(properties.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())));
                }
            }
            ("include", [included, ..]) => read_tests(&directory.join(included), directory, depth + 1, tests),
            ("subdirs" | "add_subdirectory", names) => {
                for subdirectory in names.iter().map(|name| directory.join(name)) {
                    read_tests(&subdirectory.join(TEST_FILE), &subdirectory, depth + 1, tests);
                }
            }
            _ => {}
        }
    }
}

/// Parses a file that CMake generated into commands and their arguments, without evaluating any.
fn parse_commands(mut source: &str) -> Vec<(String, Vec<String>)> {
    let (mut commands, mut words, mut depth) = (Vec::new(), Vec::<String>::new(), 0_usize);
    while let Some(first) = source.chars().next() {
        let mut rest = &source[first.len_utf8()..];
        match first {
            '#' => rest = rest.split_once('\n').map_or("", |(_, rest)| rest),
            '(' => depth += 1,
            ')' => {
                depth = depth.saturating_sub(1);
                if depth == 0 && !words.is_empty() {
                    commands.push((words.remove(0).to_lowercase(), std::mem::take(&mut words)));
                }
            }
            _ if first.is_whitespace() => {}
            _ => {
                let word;
                (word, rest) = parse_bracketed(source).unwrap_or_else(|| parse_word(source));
                words.push(word);
            }
        }
        source = rest;
    }
    commands
}

/// Parses a bracket argument, `[=[text]=]`. Returns its text and the remaining input.
fn parse_bracketed(source: &str) -> Option<(String, &str)> {
    let (signs, rest) = source.strip_prefix('[')?.split_once('[')?;
    if !signs.bytes().all(|sign| sign == b'=') {
        return None;
    }
    rest.split_once(&format!("]{signs}]")).map(|(word, rest)| (word.to_owned(), rest))
}

/// Parses a quoted or unquoted argument with backslash escapes. Returns its text and the remaining input.
fn parse_word(source: &str) -> (String, &str) {
    let is_quoted = source.starts_with('"');
    let (mut word, mut chars) = (String::new(), source.char_indices().skip(is_quoted.into()));
    while let Some((at, character)) = chars.next() {
        match character {
            '"' if is_quoted => return (word, &source[at + 1..]),
            _ if !is_quoted && (character.is_whitespace() || "()".contains(character)) => return (word, &source[at..]),
            '\\' => word.extend(chars.next().map(|(_, character)| match character {
                'n' => '\n',
                't' => '\t',
                other => other,
            })),
            _ => word.push(character),
        }
    }
    (word, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_quoting_an_argument_is_read() {
        let source = "# (a note\nADD_TEST([=[a ]] b]=] /bin/x \"say \\\"hi\\\" (now)\" \"\")\nsubdirs(\"unended";
        let words = ["a ]] b", "/bin/x", "say \"hi\" (now)", ""].map(String::from).to_vec();
        assert_eq!(parse_commands(source), [("add_test".to_owned(), words)]);
    }
}
