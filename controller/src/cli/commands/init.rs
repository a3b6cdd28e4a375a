//! `testfence init`

use std::fs::{self, File};
use std::io::Write;

use crate::config::project::Project;
use crate::config::{Environment, FILE_NAME};
use crate::error::{Context, Error, Result};
use crate::{report, text};

const TEMPLATE: &str = include_str!("init.toml");

pub fn run(environment: &Environment) -> Result<u8> {
    let project = Project::find(environment)?;
    let mut candidates = project.search_path().map(|directory| directory.join(FILE_NAME));
    if let Some(existing) = candidates.find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::own(format!("{} is already there, and was left as it is", text::of(existing))));
    }
    let path = project.root.join(FILE_NAME);
    let written = File::create_new(&path).and_then(|mut file| {
        // Remove a partly written file, which would make the next `init` refuse.
        file.write_all(TEMPLATE.as_bytes()).inspect_err(|_| drop(fs::remove_file(&path)))
    });
    written.context(format_args!("write {}", text::of(&path)))?;
    let name = text::of(path.strip_prefix(&project.cwd).unwrap_or(&path));
    report::say(&format!("wrote {name}; now run: testfence -- YOUR TEST COMMAND"));
    Ok(0)
}
