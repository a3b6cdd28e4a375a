//! Joins the files of Bun's or Deno's adapter into the one script that the runtime is told to preload.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::runners::Launch;
use crate::state::install::{make_directory, publish};
use crate::text;

const LOADER: &str = "bundled/loader.cjs";
/// The files that both adapters have.
const SHARED: &[&str] = &[
    "node/binding.cjs",
    "node/pool.cjs",
    "node/protocol.cjs",
    "node/running.cjs",
    "node/safety.cjs",
    "node/span.cjs",
    "bundled/body.cjs",
    "bundled/calls.cjs",
    "bundled/follow.cjs",
    "bundled/sync-calls.cjs",
];

pub struct Bundle {
    /// Where it goes, among the installed adapters.
    pub name: &'static str,
    /// Its files, besides the shared ones.
    pub files: &'static [&'static str],
}

impl Bundle {
    /// Writes the script, and returns its path.
    pub fn install(&self, launch: &Launch) -> Result<String, String> {
        let adapters = PathBuf::from(launch.adapter("")?);
        let path = adapters.join(self.name);
        self.write(&adapters, &path).map_err(|cause| format!("can't write {}: {cause}", text::of(&path)))?;
        Ok(text::of(path))
    }

    fn write(&self, adapters: &Path, path: &Path) -> io::Result<()> {
        let read = |file: &str| fs::read_to_string(adapters.join(file));
        let mut sources = BTreeMap::new();
        for file in SHARED.iter().chain(self.files) {
            sources.insert(file.rsplit('/').next().unwrap_or(file), read(file)?);
        }
        // The last line keeps the script out of Deno's coverage.
        let script = format!(
            "// @ts-nocheck\nconst loader = {{}};\n((module) => {{\n{}}})(loader);\nloader.exports({});\n\
             //# sourceURL=ext:testfence/preload.js\n",
            read(LOADER)?,
            serde_json::to_string(&sources)?,
        );
        // Writing it again would wake a runner that is watching its files.
        if fs::read_to_string(path).is_ok_and(|found| found == script) {
            return Ok(());
        }
        let folder = path.parent().unwrap_or(adapters);
        make_directory(folder, 0o755).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
        publish(path, script.as_bytes(), 0o644)
    }
}

/// Whether the command preloads this bundle already, as a runner's own workers do.
pub fn is_preloaded(launch: &Launch, bundle: &str) -> bool {
    launch.words.iter().any(|word| word.ends_with(bundle))
}

/// The command's words, with these options just after the subcommand `test`.
pub fn with_options(launch: &Launch, options: Vec<String>) -> Vec<OsString> {
    let mut words = launch.exact_words.clone();
    let after = 1 + launch.words.iter().skip(1).take_while(|word| *word != "test").count() + 1;
    words.splice(after..after, options.into_iter().map(OsString::from));
    words
}
