//! Distinguishes the project's own source files from those of libraries.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::text;

/// Where package managers put other people's code. Hidden folders, such as `.venv`, count too.
const LIBRARIES: &[&str] =
    &["/site-packages/", "/dist-packages/", "/lib/python3", "/node_modules/", "/vendor/", "/pkg/mod/", "/."];
/// A Python environment has one of these, whatever it is called. Its scripts are outside `site-packages`.
const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];
/// An installation, such as `/usr` or a version manager's copy of Node.js, keeps its binaries in one of these.
const BINARY_FOLDERS: [&str; 4] = ["bin", "lib", "lib64", "libexec"];
/// It also has one of these beside them.
const INSTALLATION_MARKS: [&str; 2] = ["include", "share"];
const MAX_CACHED: usize = 10_000;

pub struct Sources {
    root: PathBuf,
    cache: HashMap<PathBuf, Option<String>>,
}

impl Sources {
    pub fn new(root: PathBuf) -> Self {
        Self { root, cache: HashMap::new() }
    }

    /// Returns the path relative to the project root, if the file is the project's own.
    pub fn project_path(&mut self, file: &Path) -> Option<String> {
        if let Some(cached) = self.cache.get(file) {
            return cached.clone();
        }
        if self.cache.len() >= MAX_CACHED {
            self.cache.clear();
        }
        let found = self.look_up(file);
        self.cache.insert(file.to_owned(), found.clone());
        found
    }

    /// Whether a binary is where installed software goes, as opposed to where a build puts its output.
    pub fn is_installed(&self, binary: &Path) -> bool {
        let is_installation = |prefix: &Path| {
            let is_build_tree = prefix == self.root || prefix.join("CMakeCache.txt").exists();
            !is_build_tree && INSTALLATION_MARKS.iter().any(|mark| prefix.join(mark).is_dir())
        };
        // There may be one more folder, as in `lib/x86_64-linux-gnu` or `lib/server`.
        let folders = binary.ancestors().skip(1).take(2);
        let mut prefixes = folders.filter(|folder| BINARY_FOLDERS.iter().any(|name| folder.ends_with(name)));
        prefixes.any(|folder| folder.parent().is_some_and(is_installation))
            || binary.strip_prefix(&self.root).unwrap_or(binary).iter().any(|name| name == "node_modules")
    }

    fn look_up(&self, file: &Path) -> Option<String> {
        // The directory that a relative path started from is unknown.
        if !file.is_absolute() {
            return None;
        }
        let real = file.canonicalize().ok()?;
        let relative = text::of(real.strip_prefix(&self.root).ok()?);
        let rooted = format!("/{relative}");
        let mut folders = real.ancestors().take_while(|folder| *folder != self.root);
        let is_library = LIBRARIES.iter().any(|folder| rooted.contains(folder))
            || folders.any(|folder| ENVIRONMENT_MARKS.iter().any(|mark| folder.join(mark).exists()));
        (!is_library).then_some(relative)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn an_installation_is_told_from_a_build() {
        let top = tempfile::tempdir().unwrap();
        for folder in ["node/include", "jdk/include", "project/include", "project/env/share", "out/include"] {
            fs::create_dir_all(top.path().join(folder)).unwrap();
        }
        fs::write(top.path().join("out/CMakeCache.txt"), "").unwrap();
        let sources = Sources::new(top.path().join("project"));
        let is_installed = |binary: &str| sources.is_installed(&top.path().join(binary));
        for binary in ["node/bin/node", "jdk/lib/server/libjvm.so", "project/env/bin/ruby", "project/node_modules/a/a"]
        {
            assert!(is_installed(binary), "{binary}");
        }
        let extension = "project/env/lib/python3.11/site-packages/acme.so";
        for binary in ["project/bin/tests", "out/bin/tests", "target/debug/deps/acme", "build/bin/tests", extension] {
            assert!(!is_installed(binary), "{binary}");
        }
    }
}
