//! The names of the project and of its packages. A folder in the cache directory that has one of them is the project's
//! own, and not another tool's.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use serde_json::Value;

use super::tools::TOOLS;
use crate::config::project::Project;
use crate::os::{self, IfPresent};
use crate::text;

/// Deep enough for `packages/group/name/src/name/__init__.py`.
const DEPTH: usize = 6;
/// Ends the search where the project root is a huge folder that is no project.
const MOST_FOLDERS: usize = 5000;
/// These hold other people's packages, or made-up ones.
const FOREIGN_FOLDERS: &[&str] = &[
    "node_modules",
    "site-packages",
    "target",
    "vendor",
    "third_party",
    "test",
    "tests",
    "testdata",
    "fixtures",
    "__fixtures__",
    "examples",
];
/// Where TOML and JSON manifests have a name, or a table or list of programs.
const NAME_KEYS: &[&str] = &[
    "/name",
    "/bin",
    "/project/name",
    "/project/scripts",
    "/tool/poetry/name",
    "/tool/poetry/scripts",
    "/package/name",
];

pub struct PackageNames(HashSet<String>);

impl PackageNames {
    pub fn find(project: &Project) -> io::Result<Self> {
        let mut names = Vec::new();
        if project.exists() && !project.real_homes.contains(&project.root) {
            names.extend(project.root.file_name().map(text::of));
            // Breadth first, so that the limit cuts off only the deepest folders.
            let mut folders = vec![(project.root.clone(), 1)];
            let mut next = 0;
            while let Some((folder, depth)) = folders.get(next).cloned().filter(|_| next < MOST_FOLDERS) {
                let below = read_folder(&folder, &mut names)?;
                folders.extend(below.into_iter().filter(|_| depth < DEPTH).map(|name| (folder.join(name), depth + 1)));
                next += 1;
            }
        }
        Ok(Self(names.iter().flat_map(|name| spellings(name)).filter(|name| !name.is_empty()).collect()))
    }

    /// Libraries for finding the cache directory add to a program's name, as in `acme-nodejs` or `com.example.acme`.
    pub fn has(&self, folder: &str) -> bool {
        let shorter = ["-nodejs", "-cache", "_cache"].iter().filter_map(|ending| folder.strip_suffix(ending));
        let mut candidates = [folder].into_iter().chain(shorter).chain(folder.rsplit('.').next());
        candidates.any(|name| self.0.contains(&normalised(name)))
    }
}

/// Adds the names that a folder's own files give, and returns the folders to search next.
fn read_folder(folder: &Path, names: &mut Vec<String>) -> io::Result<Vec<std::ffi::OsString>> {
    let Some(entries) = folder.read_dir().if_present()? else { return Ok(Vec::new()) };
    let entries = entries.collect::<io::Result<Vec<_>>>()?;
    let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
    if has("pyvenv.cfg") || has("conda-meta") {
        return Ok(Vec::new());
    }
    let mut below = Vec::new();
    for entry in &entries {
        let name = text::of(entry.file_name());
        let Some(kind) = entry.file_type().if_present()? else { continue };
        if kind.is_file() {
            names.extend(names_in_file(&entry.path(), &name)?);
        } else if kind.is_dir() && !name.starts_with('.') && !FOREIGN_FOLDERS.contains(&&*name) {
            below.push(entry.file_name());
        }
    }
    // A Python package, or a Go program, has the name of its folder. The folders in it are only its parts.
    if has("__init__.py") || has("main.go") && folder.parent().is_some_and(|parent| parent.ends_with("cmd")) {
        names.extend(folder.file_name().map(text::of));
        below.clear();
    }
    Ok(below)
}

/// A manifest that can't be parsed names nothing.
fn names_in_file(path: &Path, file_name: &str) -> io::Result<Vec<String>> {
    let content = || {
        let content = text::of_bytes(&os::read_file(path)?.unwrap_or_default());
        io::Result::Ok(content.trim_start_matches('\u{feff}').to_owned())
    };
    Ok(match file_name {
        "pyproject.toml" | "Cargo.toml" => names_in_manifest(&toml::from_str(&content()?).unwrap_or_default()),
        "package.json" | "composer.json" | "deno.json" => {
            names_in_manifest(&serde_json::from_str(&content()?).unwrap_or_default())
        }
        "setup.py" | "setup.cfg" => Vec::from_iter(word_after(&content()?, "name", "=")),
        "settings.gradle" | "settings.gradle.kts" => Vec::from_iter(word_after(&content()?, "rootProject.name", "=")),
        "go.mod" => Vec::from_iter(word_after(&content()?, "module", "").and_then(|module| name_of_go_module(&module))),
        "pom.xml" => {
            let content = content()?;
            let own_part = content.split_once("</parent>").map_or(&*content, |(_, rest)| rest);
            Vec::from_iter(word_after(own_part, "<artifactId>", ""))
        }
        _ => Vec::from_iter(file_name.strip_suffix(".gemspec").map(Into::into)),
    })
}

fn names_in_manifest(manifest: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for value in NAME_KEYS.iter().filter_map(|key| manifest.pointer(key)) {
        match value {
            Value::String(name) => names.push(name.clone()),
            Value::Object(programs) => names.extend(programs.keys().cloned()),
            Value::Array(programs) => names.extend(programs.iter().flat_map(names_in_manifest)),
            _ => {}
        }
    }
    names
}

/// The first value that a key has, as `acme` in `name = "acme"`.
fn word_after(content: &str, key: &str, separator: &str) -> Option<String> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "-_./".contains(letter);
    let mut keys = content.match_indices(key).filter(|&(start, _)| !content[..start].ends_with(is_in_word));
    keys.find_map(|(start, _)| {
        let value = content[start + key.len()..].trim_start().strip_prefix(separator)?;
        Some(
            value.trim_start_matches([' ', '\t', '"', '\'']).chars().take_while(|&letter| is_in_word(letter)).collect(),
        )
    })
}

/// `acme` for `example.com/tools/acme/v2`.
fn name_of_go_module(module: &str) -> Option<String> {
    let is_version = |part: &&str| part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    module.rsplit('/').find(|part| !is_version(part)).map(Into::into)
}

/// `@acme/store` may call its folder `acme-store`, `acme` or `store`. A package such as `@acme/vitest`, though, only
/// holds the project's settings for that tool.
fn spellings(name: &str) -> Vec<String> {
    let parts = name.split_once('/').filter(|(scope, _)| !scope.starts_with('.')).into_iter();
    let parts = parts.flat_map(|(scope, rest)| [scope, rest]).filter(|part| !TOOLS.contains_key(*part));
    [name].into_iter().chain(parts).map(normalised).collect()
}

/// `My_App` and `my-app` are one name.
fn normalised(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
