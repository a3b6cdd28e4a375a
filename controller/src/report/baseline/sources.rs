//! Looks for the tests of baseline entries in the project's source. It goes by text, and so errs towards finding them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::project::Project;
use crate::config::wildcards;
use crate::model::BaselineEntry;

/// The files that tests are written in. Others, such as the baseline itself and reports, name deleted tests too.
const EXTENSIONS: &[&str] = &[
    "bats", "c", "cc", "cjs", "cmake", "cpp", "cts", "go", "groovy", "java", "js", "jsx", "kt", "mjs", "mts", "php",
    "py", "rb", "rs", "scala", "sh", "ts", "tsx",
];

/// Divides entries into those whose test seems to be still there, and the rest.
pub fn partition_by_presence<'a>(
    entries: Vec<&'a BaselineEntry>,
    project: &Project,
) -> (Vec<&'a BaselineEntry>, Vec<&'a BaselineEntry>) {
    let (mut present, mut gone) = (Vec::new(), Vec::new());
    let mut searches = BTreeMap::<PathBuf, Vec<_>>::new();
    for entry in entries {
        match clue(entry, project) {
            Some((place, name)) => searches.entry(place).or_default().push((entry, name)),
            None => gone.push(entry),
        }
    }
    for (place, mut sought) in searches {
        for text in source_texts(&place) {
            present.extend(sought.extract_if(.., |(_, name)| name.is_in(&text)).map(|(entry, _)| entry));
            if sought.is_empty() {
                break;
            }
        }
        gone.extend(sought.into_iter().map(|(entry, _)| entry));
    }
    (present, gone)
}

/// A test's own name, without its file, class and parameters.
struct Name {
    text: String,
    /// False for the start of a name, which is all that a glob gives.
    is_whole: bool,
}

impl Name {
    fn is_in(&self, source: &str) -> bool {
        let goes_on = |rest: &str| rest.starts_with(|next: char| next.is_alphanumeric() || next == '_');
        source.match_indices(&self.text).any(|(at, found)| !self.is_whole || !goes_on(&source[at + found.len()..]))
    }
}

/// The file or folder in which to look for an entry's test, and the name to look for. `None` if its file is gone.
fn clue(entry: &BaselineEntry, project: &Project) -> Option<(PathBuf, Name)> {
    let pattern = entry.test.as_deref()?;
    let literal = if pattern.contains('*') { wildcards::literal(pattern) } else { Some(pattern.to_owned()) };
    let id = literal.as_deref().unwrap_or(wildcards::fixed_start(pattern));
    let without_parameters = id.split('[').next().unwrap_or(id);
    let is_whole = literal.is_some() || without_parameters != id;
    let suite = project.root.join(entry.suite.as_deref().unwrap_or_default());
    let found = |path: &str| [&suite, &project.cwd].map(|base| base.join(path)).into_iter().find(|path| path.exists());
    let after_last = |text: &str, separator: &str| text.rsplit(separator).next().unwrap_or(text).to_owned();

    let file = without_parameters.split("::").next()?.split(" > ").next()?;
    if is_source(Path::new(file)) {
        let rest = &without_parameters[file.len()..];
        return Some((found(file)?, Name { text: after_last(&after_last(rest, "::"), " > "), is_whole }));
    }
    if !is_whole && let Some(folder) = file.rsplit_once('/').and_then(|(folder, _)| found(folder)) {
        return Some((folder, Name { text: String::new(), is_whole }));
    }
    // The id has no file. Go puts a subtest after a slash, and JUnit puts brackets after a method.
    let function = without_parameters.split(['/', '(']).next()?.rsplit([':', '.', '#', '>']).next()?.trim();
    // A suite may be one of a crate's test files, whose modules are beside it.
    let folder = if suite.is_file() { suite.parent()?.to_owned() } else { suite };
    Some((folder, Name { text: function.to_owned(), is_whole }))
}

fn is_source(path: &Path) -> bool {
    path.ends_with("CMakeLists.txt") || path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own == *known))
}

/// The text of this source file, or of each one below this folder that git does not ignore.
fn source_texts(place: &Path) -> impl Iterator<Item = String> {
    let files = ignore::Walk::new(place).flatten().filter(|found| is_source(found.path()) && found.path().is_file());
    files.filter_map(|file| Some(String::from_utf8_lossy(&std::fs::read(file.path()).ok()?).into_owned()))
}
