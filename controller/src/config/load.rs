//! Finds and reads the policy file, and the files that it extends.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use toml::Spanned;

use super::file::{File, List, place_of_key};
use super::project::Project;
use super::{Entry, Origin, Source};
use crate::error::{Context, Error, Result};
use crate::os::{self, IfPresent};
use crate::text;

pub const FILE_NAME: &str = "testfence.toml";
pub const PYPROJECT: &str = "pyproject.toml";
pub const MAX_LEN: u64 = 1 << 20;

#[derive(Deserialize)]
struct Pyproject {
    tool: Option<Tools>,
}

#[derive(Deserialize)]
struct Tools {
    testfence: Option<File>,
}

/// The policy file and those that it extends. The one that all the others add to comes first.
pub struct Files(Vec<(Arc<Source>, File)>);

impl Files {
    /// Starts from the file that `--config` names, or else from the nearest one that has a policy.
    pub fn find(named: Option<&Path>, project: &Project) -> Result<Self> {
        let first = match named {
            Some(path) => Some(parse_named(Source::read(&project.cwd.join(path), MAX_LEN)?)?),
            None => nearest(project)?,
        };
        let mut files = Vec::from_iter(first);
        while let Some((source, File { extends: Some(name), .. })) = files.last() {
            let origin = Origin::File(source.clone(), name.span().start);
            let path = named_path(source, name, project, "the name of the file to extend")?;
            let real_path = |path: &Path| path.canonicalize().ok();
            if files
                .iter()
                .any(|(earlier, _)| real_path(&earlier.path).is_some_and(|real| Some(real) == real_path(&path)))
            {
                return Err(origin.error("these policy files extend each other in a circle"));
            }
            files.push(parse_named(Source::read(&path, MAX_LEN).map_err(|cause| origin.error(cause))?)?);
        }
        files.reverse();
        Ok(Self(files))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Arc<Source>, &File)> {
        self.0.iter().map(|(source, file)| (source, file))
    }

    /// A key's value, from the last file that has it.
    pub fn value<T>(&self, key: impl Fn(&File) -> Option<T>) -> Option<T> {
        self.iter().rev().find_map(|(_, file)| key(file))
    }

    /// The same, with the file that it is in.
    pub fn located<T>(&self, key: impl Fn(&File) -> &Option<T>) -> Option<(&Arc<Source>, &T)> {
        self.iter().rev().find_map(|(source, file)| Some((source, key(file).as_ref()?)))
    }

    /// A list's entries, from all the files.
    pub fn entries<const PORTS: bool>(&self, key: impl Fn(&File) -> &List<PORTS>) -> Vec<Entry> {
        self.iter().flat_map(|(source, file)| key(file).entries(source)).collect()
    }
}

/// The file that a key names. `what` is how an error refers to that name.
pub(super) fn named_path(
    source: &Arc<Source>,
    name: &Spanned<String>,
    project: &Project,
    what: &str,
) -> Result<PathBuf> {
    let entry = Entry { text: name.get_ref().into(), origin: Origin::File(source.clone(), name.span().start) };
    let path = entry.path(project)?.filter(|_| !entry.text.is_empty());
    path.ok_or_else(|| entry.origin.error(format_args!("{what} is empty, or has a variable that is not set")))
}

fn parse_named(source: Source) -> Result<(Arc<Source>, File)> {
    let missing = Error::own(format!("{} has no [tool.testfence] table", text::of(&source.path)));
    parse(source)?.ok_or(missing)
}

fn nearest(project: &Project) -> Result<Option<(Arc<Source>, File)>> {
    for name in [FILE_NAME, PYPROJECT] {
        for path in project.search_path().map(|directory| directory.join(name)) {
            let is_candidate = match name {
                PYPROJECT => os::read_file(&path).map(|bytes| has_policy(&text::of_bytes(&bytes.unwrap_or_default()))),
                _ => path.symlink_metadata().if_present().map(|found| found.is_some()),
            };
            if is_candidate.context(format_args!("read {}", text::of(&path)))?
                && let Some(found) = parse(Source::read(&path, MAX_LEN)?)?
            {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}

/// Whether a pyproject.toml has our table, however that is spelled. A broken file is an error only if it names the table.
fn has_policy(pyproject: &str) -> bool {
    let has_table = |file: toml::Table| file.get("tool").is_some_and(|tools| tools.get("testfence").is_some());
    pyproject.contains("tool.testfence")
        || pyproject.contains("testfence") && pyproject.trim_start_matches('\u{feff}').parse().is_ok_and(has_table)
}

fn parse(source: Source) -> Result<Option<(Arc<Source>, File)>> {
    let file = match source.path.ends_with(PYPROJECT) {
        true => {
            let pyproject: Pyproject = source.parse_with(|key| place_of_key(key, Some("tool.testfence")))?;
            pyproject.tool.and_then(|tools| tools.testfence)
        }
        false => Some(source.parse_with(|key| place_of_key(key, None))?),
    };
    Ok(file.map(|file| (Arc::new(source), file)))
}
