//! ctest, which tells a test nothing of its name. The command line is looked up in ctest's own files.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::only;
use crate::os::{self, Pid, threads};
use crate::text;

const LIST: &str = "CTestTestfile.cmake";
/// Deeper than any real project, in case files include each other.
const DEEPEST: usize = 64;

pub struct Test {
    pub name: String,
    command: Vec<String>,
    directory: PathBuf,
    properties: HashMap<String, String>,
}

impl Test {
    /// Whether an exit status is sure to fail it.
    pub fn heeds_status(&self) -> bool {
        let excuses = ["WILL_FAIL", "PASS_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION", "SKIP_RETURN_CODE"];
        !excuses.iter().any(|name| self.properties.contains_key(*name))
    }

    /// An interpreter may have come before the command, or a wrapper have given way to the rest of it.
    fn may_have_become(&self, argv: &[String]) -> bool {
        let script = match &self.command[..] {
            [_, flag, script] if flag == "-c" => shlex::split(script).unwrap_or_default(),
            _ => Vec::new(),
        };
        ends_with(argv, &self.command) || ends_with(&self.command, argv) || ends_with(&script, argv)
    }
}

/// Whether one command line ends with another, wherever that one's program is.
fn ends_with(whole: &[String], end: &[String]) -> bool {
    let Some(tail) = whole.len().checked_sub(end.len()).filter(|_| !end.is_empty()).map(|start| &whole[start..]) else {
        return false;
    };
    let is_short_for = |short: &str, full: &str| Path::new(full).ends_with(short.trim_start_matches("./"));
    (is_short_for(&tail[0], &end[0]) || is_short_for(&end[0], &tail[0])) && tail[1..] == end[1..]
}

/// The top of the build tree, where ctest has a log open while it runs tests.
fn build_tree(ctest: Pid) -> Option<PathBuf> {
    let is_log = |path: &PathBuf| text::of(path).contains("/Testing/Temporary/LastTest");
    Some(threads::open_files(ctest).into_iter().find(is_log)?.ancestors().nth(3)?.to_owned())
}

pub fn is_testing(ctest: Pid) -> bool {
    build_tree(ctest).is_some()
}

/// The test that a child of ctest is, if only one fits.
pub fn test_of(ctest: Pid, child: Pid) -> Option<Test> {
    let (top, mut tests) = (build_tree(ctest)?, Vec::new());
    read(&top.join(LIST), &top, 0, &mut tests);
    let (argv, environment) = (os::argv(child).unwrap_or_default(), os::environment(child).unwrap_or_default());
    let variables = |test: &Test| -> Vec<Vec<u8>> {
        let entries = test.properties.get("ENVIRONMENT").into_iter().flat_map(|list| list.split(';'));
        entries.filter(|entry| entry.contains('=')).map(Into::into).collect()
    };
    tests.retain(|test| test.may_have_become(&argv) && variables(test).iter().all(|entry| environment.contains(entry)));
    // A test may have changed its directory since, so that only settles a tie.
    if tests.len() > 1 {
        let directory = threads::working_directory(child);
        tests.retain(|test| {
            let given = test.properties.get("WORKING_DIRECTORY").map_or("", String::as_str);
            test.directory.join(given).canonicalize().ok() == directory
        });
    }
    let most = tests.iter().map(|test| variables(test).len()).max()?;
    // A generator with several configurations lists a test once for each.
    tests.dedup_by(|one, other| one.name == other.name);
    only(tests.into_iter().filter(|test| variables(test).len() == most))
}

fn read(file: &Path, directory: &Path, depth: usize, tests: &mut Vec<Test>) {
    let source = fs::read(file).ok().filter(|_| depth < DEEPEST).unwrap_or_default();
    for (command, words) in commands(&String::from_utf8_lossy(&source)) {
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
            ("include", [included, ..]) => read(&directory.join(included), directory, depth + 1, tests),
            ("subdirs" | "add_subdirectory", names) => {
                for below in names.iter().map(|name| directory.join(name)) {
                    read(&below.join(LIST), &below, depth + 1, tests);
                }
            }
            _ => {}
        }
    }
}

/// The commands of a file that CMake has generated, each with its arguments. None is evaluated.
fn commands(mut source: &str) -> Vec<(String, Vec<String>)> {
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
                (word, rest) = bracketed(source).unwrap_or_else(|| escaped(source));
                words.push(word);
            }
        }
        source = rest;
    }
    commands
}

/// `[=[text]=]`, and what follows.
fn bracketed(source: &str) -> Option<(String, &str)> {
    let (signs, rest) =
        source.strip_prefix('[')?.split_once('[').filter(|(signs, _)| signs.bytes().all(|sign| sign == b'='))?;
    rest.split_once(&format!("]{signs}]")).map(|(word, rest)| (word.to_owned(), rest))
}

/// A word, in quotes or not, and what follows.
fn escaped(source: &str) -> (String, &str) {
    let is_quoted = source.starts_with('"');
    let (mut word, mut letters) = (String::new(), source.char_indices().skip(is_quoted.into()));
    while let Some((at, letter)) = letters.next() {
        match letter {
            '"' if is_quoted => return (word, &source[at + 1..]),
            _ if !is_quoted && (letter.is_whitespace() || "()".contains(letter)) => return (word, &source[at..]),
            '\\' => word.extend(letters.next().map(|(_, letter)| match letter {
                'n' => '\n',
                't' => '\t',
                other => other,
            })),
            _ => word.push(letter),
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
        assert_eq!(commands(source), [("add_test".to_owned(), words)]);
    }
}
