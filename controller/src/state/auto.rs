//! The directory of one use of `testfence auto`. `testfence_policy::auto` lists its files.
//!
//! It is named by what it holds, so shells that start alike share one, and nothing has to remove it when they end.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use testfence_policy::auto::{DETECTOR_FILE, OPTIONS_FILE, PROGRAM_FILE};

use super::install::{Installed, make_directory, publish};
use crate::{os, text};

const DETECTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/detector.so"));

/// Makes the directory for this program and these options, and returns it.
pub fn prepare(installed: &Installed, options: &[OsString]) -> io::Result<PathBuf> {
    let program = std::env::current_exe()?;
    let mut hasher = DefaultHasher::new();
    (DETECTOR, &program, options).hash(&mut hasher);
    // Here a test that clears the temp directories can't remove it.
    let directory = installed.directory.join(format!("auto-{:016x}", hasher.finish()));
    let unless_there = |made: io::Result<()>| {
        made.or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
    };
    unless_there(make_directory(&directory, 0o755))?;
    unless_there(std::os::unix::fs::symlink(program, directory.join(PROGRAM_FILE)))?;
    let options = Vec::from_iter(options.iter().flat_map(|word| [text::bytes(word), b"\0"].concat()));
    // An option may hold a password, as in a database's URL.
    let mode_of_options = if options.is_empty() { 0o644 } else { 0o600 };
    for (name, content, mode) in [(OPTIONS_FILE, &*options, mode_of_options), (DETECTOR_FILE, DETECTOR, 0o755)] {
        if os::read_file(directory.join(name))?.is_none_or(|found| found != content) {
            publish(&directory.join(name), content, mode)?;
        }
    }
    Ok(directory)
}

pub fn options_in(directory: &Path) -> io::Result<Vec<OsString>> {
    let content = std::fs::read(directory.join(OPTIONS_FILE))?;
    Ok(content.split(|&byte| byte == 0).filter(|word| !word.is_empty()).map(|word| text::path(word).into()).collect())
}
