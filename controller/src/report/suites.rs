//! Turns the place that a test comes from into its `suite`: its package, as a path from the project's root.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::project::MANIFESTS;
use crate::model::Origin;
use crate::text;

/// A folder with one of these names holds a package's tests, and is no package itself.
const TEST_FOLDERS: &[&str] = &["test", "tests", "testing", "__tests__", "spec", "src"];

#[derive(Default)]
pub struct Suites {
    /// `None` where there is no project.
    root: Option<PathBuf>,
    found: HashMap<Origin, Option<Arc<str>>>,
}

impl Suites {
    pub fn new(root: Option<PathBuf>) -> Self {
        Self { root, found: HashMap::new() }
    }

    /// `None` for the root itself, and for a place outside the project, whose path would differ on another machine.
    pub fn of(&mut self, origin: Option<&Origin>) -> Option<Arc<str>> {
        let (origin, root) = (origin?, self.root.as_deref()?);
        self.found.entry(origin.clone()).or_insert_with(|| find(origin, root)).clone()
    }

    /// The places that each suite's tests have come from.
    pub fn into_folders(self) -> HashMap<Option<Arc<str>>, Vec<Arc<Path>>> {
        let mut folders = HashMap::<_, Vec<_>>::new();
        for (Origin::Package(place) | Origin::Within(place), suite) in self.found {
            folders.entry(suite).or_default().push(place);
        }
        folders
    }
}

fn find(origin: &Origin, root: &Path) -> Option<Arc<str>> {
    let (Origin::Package(place) | Origin::Within(place)) = origin;
    let place = place.canonicalize().unwrap_or_else(|_| place.to_path_buf());
    let relative = place.strip_prefix(root).ok()?;
    let suite = match origin {
        Origin::Package(_) => text::of(relative),
        Origin::Within(_) => text::of(package_around(relative, root)),
    };
    if suite.is_empty() { None } else { Some(suite.into()) }
}

/// The nearest folder with a manifest. If the project has none there, it is the part of the path above any folder of tests.
fn package_around(folder: &Path, root: &Path) -> PathBuf {
    let has_manifest = |folder: &&Path| MANIFESTS.iter().any(|name| root.join(folder).join(name).exists());
    match folder.ancestors().find(has_manifest) {
        Some(package) => package.to_owned(),
        None => folder.iter().take_while(|name| !TEST_FOLDERS.iter().any(|tests| name == tests)).collect(),
    }
}
