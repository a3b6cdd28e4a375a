//! Holds the controller's source to the layers that `docs/architecture.md` describes.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::repository;

/// A module may import only from the rows before its own.
const LAYERS: &[&[&str]] = &[
    &["text"],
    &["os"],
    &["error"],
    &["model"],
    &["config"],
    &["rules"],
    &["state"],
    &["judge", "report"],
    &["blame", "trace", "runners", "env_contract", "isolate"],
    &["shadow"],
    &["guard"],
    &["gates"],
    &["lanes"],
    &["run"],
    &["cli"],
    &["main"],
];

struct SourceFile {
    /// From `controller/src`.
    path: String,
    text: String,
}

fn source_files() -> Vec<SourceFile> {
    let root = repository("controller/src");
    let paths = ignore::Walk::new(&root).map(|entry| entry.unwrap().into_path());
    let read = |path: &Path| SourceFile {
        path: path.strip_prefix(&root).unwrap().display().to_string(),
        text: fs::read_to_string(path).unwrap(),
    };
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).map(|path| read(&path)).collect()
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

fn layer_of(module: &str) -> usize {
    let row = LAYERS.iter().position(|row| row.contains(&module));
    row.unwrap_or_else(|| panic!("give `{module}` a layer, here and in docs/architecture.md"))
}

/// The top-level modules that a file names, as in `crate::os::Pid` or `crate::{os, text}`.
fn imports(source: &str) -> BTreeSet<&str> {
    let mut modules = BTreeSet::new();
    for rest in source.split("crate::").skip(1) {
        match rest.strip_prefix('{') {
            Some(list) => modules.extend(list.split('}').next().unwrap().split(',').map(first_word)),
            None => modules.extend([first_word(rest)]),
        }
    }
    modules.remove("");
    modules
}

#[test]
fn a_module_imports_only_from_the_layers_before_its_own() {
    assert_eq!(imports("use crate::{os, text};\ncrate::run::go();"), BTreeSet::from(["os", "run", "text"]));
    let mut wrong = Vec::new();
    for file in source_files() {
        let own = first_word(&file.path);
        let is_wrong = |module: &&str| *module != own && layer_of(module) >= layer_of(own);
        wrong.extend(imports(&file.text).into_iter().filter(is_wrong).map(|module| format!("{}: {module}", file.path)));
    }
    assert!(wrong.is_empty(), "these imports go the wrong way: {wrong:#?}");
}

#[test]
fn only_one_file_reads_the_environment() {
    let reads_it = |file: &SourceFile| ["env::var", "env::temp_dir"].iter().any(|call| file.text.contains(call));
    let readers = Vec::from_iter(source_files().into_iter().filter(reads_it).map(|file| file.path));
    assert_eq!(readers, ["config/environment.rs"]);
}
