//! What a run under shadow mode would have done to one real file.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The difference between the real file and the run's copy, once the run has ended.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    /// The real file's, as in a leak's `target`.
    pub path: Arc<str>,
    /// As in a leak's `portable_target`.
    pub portable_path: Arc<str>,
    pub change: ChangeKind,
    /// The tests whose calls were diverted to this file, sorted. It is empty if none of those calls has a test's name.
    #[serde(default)]
    pub tests: Vec<Arc<str>>,
    /// In bytes: of the copy, or of the real file if that was deleted. Only a regular file has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// The hunks of a unified diff, with secrets masked. There is none if the content stayed the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Why there is no diff, or what else changed, in a few words such as "binary" or "mode 644 to 600".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}
