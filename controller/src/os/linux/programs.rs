//! What a program's file says about how it will run.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use testfence_policy::program::{self, HEAD_LEN, Program, is_bun};

use crate::os::IfPresent;
use crate::text;

/// Passes `inspect` a function that reads from the file. `None` if the file may be run, but not read.
fn with_reader<T>(path: &Path, inspect: impl FnOnce(&dyn Fn(u64, &mut [u8]) -> usize) -> T) -> io::Result<Option<T>> {
    let Some(file) = File::open(path).if_present()? else { return Ok(None) };
    let failure = Cell::new(None);
    let found = inspect(&|offset, buffer| {
        file.read_at(buffer, offset).unwrap_or_else(|error| {
            // A damaged file can point past the largest offset, which only means that nothing is there.
            if error.kind() != io::ErrorKind::InvalidInput {
                failure.set(Some(error));
            }
            0
        })
    });
    failure.take().map_or(Ok(Some(found)), Err)
}

/// The program that a script's `#!` line names.
pub fn interpreter_of(path: &Path) -> io::Result<Option<PathBuf>> {
    let interpreter = with_reader(path, |read_at| {
        let mut head = [0; HEAD_LEN];
        let len = read_at(0, &mut head);
        program::interpreter(&head[..len]).map(|interpreter| text::path(interpreter).to_owned())
    });
    Ok(interpreter?.flatten())
}

/// Why the shim will not see the calls of a program that is no script, if that is so.
pub fn beyond_the_shim(path: &Path) -> io::Result<Option<&'static str>> {
    let why = with_reader(path, |read_at| match Program::read(&mut [0; HEAD_LEN], read_at) {
        Program::Dynamic if is_bun(read_at) => Some("it is Bun, or was compiled by Bun, whose calls go round the shim"),
        Program::Dynamic | Program::Unknown | Program::Script(_) => None,
        Program::Static => Some("it is statically linked, so the shim can't enter it"),
        Program::Go => Some("it is a Go program, whose calls go round the shim"),
        Program::Foreign => Some("it is for another architecture, so the shim can't enter it"),
    });
    Ok(why?.flatten())
}
