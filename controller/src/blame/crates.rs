//! Finds the crate that a Rust test belongs to.
//!
//! Each of a crate's test binaries names its tests by itself, so two of them can have a test of one name. Only then is the
//! binary told apart, by its root source file. The sources decide this, because they are the same whichever tests are run.

use std::fs;
use std::path::{Path, PathBuf};

use super::variable;
use crate::model::Origin;
use crate::os::{self, Pid};
use crate::text;

/// The folders in which cargo finds targets by itself, besides the library and the main program.
const TARGET_FOLDERS: [&str; 4] = ["tests", "src/bin", "examples", "benches"];
const HASH_LEN: usize = 16;

/// The name of the target that cargo built as this executable, which it calls `NAME-HASH` in any layout of its folders.
pub fn target_name(executable: &Path) -> Option<&str> {
    let (name, hash) = executable.file_name()?.to_str()?.rsplit_once('-')?;
    (hash.len() == HASH_LEN && hash.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(name)
}

/// `pid` runs the test, or is a process that the test started.
pub fn origin(pid: Pid, test: &str) -> Option<Origin> {
    let folder = PathBuf::from(variable(b"", &os::environment(pid).ok()?, "CARGO_MANIFEST_DIR")?);
    let executable = os::executable(pid).ok().flatten().unwrap_or_default();
    let root = target_name(&executable).and_then(|target| root_if_ambiguous(&folder, target, test));
    Some(Origin::Package(root.unwrap_or(folder).into()))
}

/// Returns the root source file of `target`, if another of the crate's targets has a test of the same name.
fn root_if_ambiguous(folder: &Path, target: &str, test: &str) -> Option<PathBuf> {
    let path: Vec<_> = test.split("::").collect();
    let has_test = |root: &Path| {
        let source = fs::read_to_string(root).unwrap_or_default();
        defines(&source, root.parent().unwrap_or(folder), &path)
    };
    let (mut own, mut others) = (None, vec![folder.join("src/lib.rs"), folder.join("src/main.rs")]);
    for entry in TARGET_FOLDERS.iter().flat_map(|name| fs::read_dir(folder.join(name))).flatten().flatten() {
        let name = text::of(entry.file_name());
        let (name, root) = match name.strip_suffix(".rs") {
            Some(stem) => (stem, entry.path()),
            None => (&*name, entry.path().join("main.rs")),
        };
        if name.replace('-', "_") == target && own.is_none() && has_test(&root) {
            own = Some(root);
        } else {
            others.push(root);
        }
    }
    own.filter(|_| others.iter().any(|root| has_test(root)))
}

/// Whether a module seems to have the function at this path. `folder` has the files of its own modules.
fn defines(source: &str, folder: &Path, path: &[&str]) -> bool {
    match path {
        [] => false,
        [function] => after_item(source, "fn", function).is_some(),
        [module, rest @ ..] => {
            let Some(body) = after_item(source, "mod", module) else { return false };
            let inner = folder.join(module);
            if !body.trim_start().starts_with(';') {
                return defines(body, &inner, rest);
            }
            let files = [inner.with_extension("rs"), inner.join("mod.rs")];
            files.iter().flat_map(fs::read_to_string).any(|source| defines(&source, &inner, rest))
        }
    }
}

/// The text that follows `KEYWORD NAME`.
fn after_item<'a>(source: &'a str, keyword: &str, name: &str) -> Option<&'a str> {
    let item = format!("{keyword} {name}");
    let mut rests = source.match_indices(&item).map(|(start, _)| &source[start + item.len()..]);
    rests.find(|rest| !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_'))
}
