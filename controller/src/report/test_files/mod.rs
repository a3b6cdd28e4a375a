//! Finds each test's file, and its line where that is clear, from the test's name, its suite and its leak's stack.
//!
//! This goes by the project's text, once the run is over. Where several files fit and the stack does not decide
//! between them, the test gets none.

mod definitions;
mod names;
mod tree;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::tree::Tree;
use crate::config::project::Project;
use crate::model::{Leak, Report, SourceLine};
use crate::text;

/// A file, as a path from the project's root, and a line in it.
type Place = (PathBuf, Option<u32>);

/// What is known of the test that is being looked for.
struct Sought<'a> {
    name: &'a str,
    /// A path from the project's root. It is empty for the root itself.
    suite: &'a Path,
    /// The absolute paths from which the runners of this suite named their tests. A stored report has none.
    folders: &'a [Arc<Path>],
    stack: &'a [Arc<SourceLine>],
}

/// Gives a file to each test and leak that has none yet.
pub fn fill_in(report: &mut Report, project: &Project) {
    if !project.exists() {
        return;
    }
    let (mut tree, mut paths) = (Tree::new(project), HashMap::<PathBuf, Arc<String>>::new());
    let folders = std::mem::take(&mut report.test_folders);
    let mut find = |name: &str, suite: &Option<Arc<str>>, stack: &[Arc<SourceLine>]| {
        let folders = folders.get(suite).map_or(&[][..], Vec::as_slice);
        let suite = Path::new(suite.as_deref().unwrap_or_default());
        let (file, line) = names::find(&Sought { name, suite, folders, stack }, &mut tree)?;
        let file = paths.entry(file).or_insert_with_key(|file| text::of(file).into());
        Some((Some(file.clone()), line.and_then(NonZeroU32::new)))
    };
    for leak in report.leaks.iter_mut().filter(|leak| leak.test_file.is_none()) {
        let Leak { test: Some(name), suite, stack, .. } = &*leak else { continue };
        let stack = stack.as_deref().map_or(&[][..], Vec::as_slice);
        (leak.test_file, leak.test_line) = find(name, suite, stack).unwrap_or_default();
    }
    let tests = report.tests.iter_mut().chain(&mut report.slowest_tests).chain(&mut report.unfinished_tests);
    for test in tests.filter(|test| test.file.is_none()) {
        (test.file, test.line) = find(&test.name, &test.suite, &[]).unwrap_or_default();
    }
}
