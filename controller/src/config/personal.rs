//! The user's own policy file, whose `live` entries add to every project's.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use super::file::List;
use super::load::{FILE_NAME, MAX_LEN};
use super::project::Project;
use super::{Entry, Source};
use crate::error::{Context, Result};
use crate::text;

/// It can allow nothing, so that it never hides a leak that others would meet.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    write: Table<List>,
    read: Table<List>,
    exec: Table<List>,
    connect: Table<List<true>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with a `live` list")]
struct Table<L> {
    live: L,
}

/// The file's `live` lists. They are empty where there is no such file.
#[derive(Default)]
pub struct Personal {
    pub path: Option<PathBuf>,
    pub write: Vec<Entry>,
    pub read: Vec<Entry>,
    pub exec: Vec<Entry>,
    pub connect: Vec<Entry>,
}

impl Personal {
    pub fn find(project: &Project) -> Result<Self> {
        let by_variable = project.environment.absolute_path("XDG_CONFIG_HOME");
        let Some(folder) = by_variable.or_else(|| Some(project.home()?.join(".config"))) else {
            return Ok(Self::default());
        };
        let path = folder.join("testfence").join(FILE_NAME);
        match path.symlink_metadata() {
            // A home that can't be entered is another user's, as in a container that has kept root's `HOME`.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied
                ) =>
            {
                return Ok(Self::default());
            }
            found => found.context(format_args!("read {}", text::of(&path)))?,
        };
        let mut source = Source::read(&path, MAX_LEN)?;
        source.is_personal = true;
        let place = "in a project's own policy, unless it is a `live` list, which is all that this file may have";
        let file: File = source.parse_with(|_| Some(place.to_owned()))?;
        let source = Arc::new(source);
        Ok(Self {
            path: Some(path),
            write: file.write.live.entries(&source),
            read: file.read.live.entries(&source),
            exec: file.exec.live.entries(&source),
            connect: file.connect.live.entries(&source),
        })
    }
}
