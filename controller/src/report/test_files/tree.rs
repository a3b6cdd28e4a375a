//! The project's files, as far as the search for tests needs them. Each is read at most once, when it is asked for.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::definitions::Definitions;
use crate::config::project::Project;

/// These hold other people's code, and git does not always ignore them.
const LIBRARY_FOLDERS: &[&str] = &["node_modules", "site-packages", "vendor"];
/// These limits keep a huge tree, or a generated file, from holding up the report.
const MAX_ENTRIES: usize = 200_000;
const MAX_FILE_LEN: u64 = 4 << 20;

/// The languages whose runners leave the file out of a test's name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Language {
    Python,
    Jvm,
    Go,
    Rust,
    /// CMake's own files, and C and C++.
    CMake,
}

impl Language {
    fn of(file: &Path) -> Option<Self> {
        match file.extension()?.to_str()? {
            "py" => Some(Self::Python),
            "java" | "kt" | "groovy" | "scala" => Some(Self::Jvm),
            "go" if file.to_str()?.ends_with("_test.go") => Some(Self::Go),
            "rs" => Some(Self::Rust),
            "c" | "cc" | "cpp" | "cxx" | "cmake" => Some(Self::CMake),
            _ => file.ends_with("CMakeLists.txt").then_some(Self::CMake),
        }
    }
}

type Listing = Rc<[(Language, PathBuf)]>;
/// The files that each word leads to.
type Index = HashMap<String, Vec<PathBuf>>;

/// Every path that it takes or gives is from the project's root, unless a method says otherwise.
pub struct Tree<'a> {
    pub project: &'a Project,
    resolved: HashMap<PathBuf, Option<PathBuf>>,
    definitions: HashMap<PathBuf, Rc<Definitions>>,
    /// The key is a folder, and how many levels of it were listed if not all.
    listings: HashMap<(PathBuf, Option<usize>), Listing>,
    by_stem: HashMap<(PathBuf, Language), Index>,
    by_definition: HashMap<(PathBuf, Language), Index>,
}

impl<'a> Tree<'a> {
    pub fn new(project: &'a Project) -> Self {
        let (resolved, definitions, listings, by_stem, by_definition) = Default::default();
        Self { project, resolved, definitions, listings, by_stem, by_definition }
    }

    /// The file at this path, which may be absolute. `None` unless it is a regular file in the project.
    pub fn file(&mut self, path: PathBuf) -> Option<PathBuf> {
        if self.resolved.len() >= 10_000 {
            self.resolved.clear();
        }
        let root = &self.project.root;
        let resolve = |path: &PathBuf| {
            let real = root.join(path).canonicalize().ok().filter(|real| real.is_file())?;
            real.strip_prefix(root).ok().map(Path::to_owned)
        };
        self.resolved.entry(path).or_insert_with_key(resolve).clone()
    }

    pub fn definitions(&mut self, file: &Path) -> Rc<Definitions> {
        let read = |file: &PathBuf| {
            let path = self.project.root.join(file);
            let is_readable = path.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE_LEN);
            let bytes = if is_readable { fs::read(path).unwrap_or_default() } else { Vec::new() };
            Definitions::of(&String::from_utf8_lossy(&bytes)).into()
        };
        self.definitions.entry(file.to_owned()).or_insert_with_key(read).clone()
    }

    /// The files below a folder that have this name, less their extension.
    pub fn files_called(&mut self, folder: &Path, language: Language, stem: &str) -> Vec<PathBuf> {
        let key = (folder.to_owned(), language);
        if !self.by_stem.contains_key(&key) {
            let mut index = Index::new();
            for file in self.files_below(folder, language) {
                index.entry(file.file_stem().unwrap_or_default().to_string_lossy().into()).or_default().push(file);
            }
            self.by_stem.insert(key.clone(), index);
        }
        self.by_stem[&key].get(stem).cloned().unwrap_or_default()
    }

    /// The files below a folder that define this name.
    pub fn files_defining(&mut self, folder: &Path, language: Language, name: &str) -> Vec<PathBuf> {
        let key = (folder.to_owned(), language);
        if !self.by_definition.contains_key(&key) {
            let mut index = Index::new();
            for file in self.files_below(folder, language) {
                let definitions = self.definitions(&file);
                // A function of C's can have the name of a test of ctest's by chance.
                let names = if language == Language::CMake { &definitions.titles } else { &definitions.identifiers };
                for name in names.keys() {
                    index.entry(name.clone()).or_default().push(file.clone());
                }
            }
            self.by_definition.insert(key.clone(), index);
        }
        self.by_definition[&key].get(name).cloned().unwrap_or_default()
    }

    fn files_below(&mut self, folder: &Path, language: Language) -> Vec<PathBuf> {
        let root = &self.project.root;
        // A Go package is one folder.
        let depth = if language == Language::Go { Some(1) } else { None };
        let list = || {
            // A stored report's suite could be any path.
            let start = root.join(folder).canonicalize().ok().filter(|start| start.starts_with(root));
            let Some(start) = start else { return Rc::default() };
            let mut walk = ignore::WalkBuilder::new(start);
            walk.max_depth(depth).filter_entry(|entry| !LIBRARY_FOLDERS.iter().any(|name| entry.file_name() == *name));
            let entries = walk.build().take(MAX_ENTRIES).flatten();
            let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
            files
                .filter_map(|file| Some((Language::of(file.path())?, file.path().strip_prefix(root).ok()?.to_owned())))
                .collect()
        };
        let listing = self.listings.entry((folder.to_owned(), depth)).or_insert_with(list);
        listing.iter().filter(|(own, _)| *own == language).map(|(_, file)| file.clone()).collect()
    }
}
