//! Compares real files with shadow mode's copies of them, for the report's list of changes.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use similar::TextDiff;

use super::baseline::Places;
use super::mask::Secrets;
use crate::model::{ChangeKind, FileChange, Kind, RuleSubject, Target};
use crate::rules::Policy;
use crate::rules::credentials::Credentials;
use crate::{os, text};

/// A larger file gets no diff.
const MAX_FILE_LEN: u64 = 1 << 20;
/// Once the diffs of a run are this long in all, further files get none.
const MAX_TOTAL_LEN: usize = 8 << 20;
/// After this long, a diff that is right but not the shortest will do.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// A real file and its copy. Either may be missing.
pub struct Comparison {
    pub real: PathBuf,
    pub copy: PathBuf,
    pub tests: BTreeSet<Arc<str>>,
}

struct Describer<'a> {
    secrets: &'a Secrets,
    places: &'a Places,
    credentials: Credentials<'a>,
    diff_len: usize,
}

/// What became of a file's content.
enum Content {
    Same,
    Diff(String),
    /// It differs, or may, and gets no diff for this reason.
    NotShown(String),
}

/// `comparisons` must be sorted by path. Those that show no difference are left out.
pub fn describe(comparisons: Vec<Comparison>, policy: &Policy, secrets: &Secrets, places: &Places) -> Vec<FileChange> {
    if comparisons.is_empty() {
        return Vec::new();
    }
    let mut describer = Describer { secrets, places, credentials: Credentials::new(policy), diff_len: 0 };
    let mut changes = Vec::<(PathBuf, FileChange)>::new();
    for comparison in comparisons {
        let Some(change) = describer.describe(&comparison) else { continue };
        // A folder that comes or goes with its files needs no entry of its own.
        changes.pop_if(|(above, earlier)| {
            comparison.real.starts_with(above)
                && earlier.change == change.change
                && earlier.note.as_deref() == Some("folder")
        });
        changes.push((comparison.real, change));
    }
    changes.into_iter().map(|(_, change)| change).collect()
}

impl Describer<'_> {
    fn describe(&mut self, Comparison { real, copy, tests }: &Comparison) -> Option<FileChange> {
        let (before, after) = (real.symlink_metadata().ok(), copy.symlink_metadata().ok());
        let (change, latest) = match (&before, &after) {
            (None, None) => return None,
            (None, Some(after)) => (ChangeKind::Added, after),
            (Some(before), None) => (ChangeKind::Deleted, before),
            (Some(_), Some(after)) => (ChangeKind::Modified, after),
        };
        let sides = [(&**real, before.as_ref()), (&**copy, after.as_ref())];
        let content =
            self.content(real, sides).unwrap_or_else(|cause| Content::NotShown(format!("unreadable: {cause}")));
        let new_mode = before.as_ref().zip(after.as_ref()).and_then(|(before, after)| {
            let [old, new] = [before, after].map(|entry| entry.mode() & 0o7777);
            (old != new && before.file_type() == after.file_type()).then(|| format!("mode {old:o} to {new:o}"))
        });
        let (diff, why_no_diff) = match content {
            Content::Same if change == ChangeKind::Modified && new_mode.is_none() => return None,
            Content::Same => (None, None),
            Content::Diff(diff) => (Some(diff), None),
            Content::NotShown(why) => (None, Some(why)),
        };
        let notes = Vec::from_iter(why_no_diff.into_iter().chain(new_mode));
        let path = text::of(real);
        let portable = self.places.portable(Kind::Write, &Target::Path(real.clone()), &RuleSubject::Unnamed);
        Some(FileChange {
            path: self.secrets.target(&path).into(),
            portable_path: self.secrets.target(portable.as_ref().unwrap_or(&path)).into(),
            change,
            tests: tests.iter().cloned().collect(),
            size: latest.is_file().then_some(latest.len()),
            diff,
            note: (!notes.is_empty()).then(|| self.secrets.target(&notes.join(", ")).into()),
            tier: None,
        })
    }

    fn content(&mut self, real: &Path, sides: [(&Path, Option<&Metadata>); 2]) -> io::Result<Content> {
        let [old_kind, new_kind] = sides.map(|(path, entry)| entry.and_then(|entry| other_kind(path, entry)));
        match (old_kind, new_kind, sides[1].1) {
            (None, None, _) => {}
            (old, new, _) if old == new => return Ok(Content::Same),
            (_, Some(kind), _) | (Some(kind), _, None) => return Ok(Content::NotShown(kind)),
            // A throwaway home has a file where the real one has a symlink to one.
            (Some(_), None, Some(_)) if real.is_file() => {}
            (Some(kind), None, Some(_)) => return Ok(Content::NotShown(format!("in place of a {kind}"))),
        }
        let read = |(path, entry): (&Path, Option<&Metadata>)| match entry {
            Some(_) => os::first_bytes(path, MAX_FILE_LEN + 1),
            None => Ok(Vec::new()),
        };
        let (old, new) = (read(sides[0])?, read(sides[1])?);
        if old.len().max(new.len()) as u64 > MAX_FILE_LEN {
            let [old, new] = sides.map(|(_, entry)| entry.map(|entry| (entry.len(), entry.modified().ok())));
            return Ok(if old == new { Content::Same } else { Content::NotShown("too large for a diff".into()) });
        }
        if old == new {
            return Ok(Content::Same);
        }
        let texts = [&old, &new].map(|bytes| str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')));
        let why_not = match texts {
            _ if self.credentials.are_in(real) => "holds credentials",
            [Some(old), Some(new)] if old.contains("PRIVATE KEY") || new.contains("PRIVATE KEY") => "holds credentials",
            _ if self.diff_len > MAX_TOTAL_LEN => "the report has no room for more diffs",
            [Some(old), Some(new)] => return Ok(Content::Diff(self.diff(old, new))),
            _ => "binary",
        };
        Ok(Content::NotShown(why_not.into()))
    }

    fn diff(&mut self, old: &str, new: &str) -> String {
        let hunks = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new).unified_diff().to_string();
        let mut masked = String::new();
        for line in hunks.split_terminator('\n') {
            // The first character says whether the line came or went.
            let (sign, rest) = line.split_at(line.chars().next().map_or(0, char::len_utf8));
            masked.extend([sign, &self.secrets.file_line(rest), "\n"]);
        }
        self.diff_len += masked.len();
        masked
    }
}

/// What an entry is, if it is no regular file.
fn other_kind(path: &Path, entry: &Metadata) -> Option<String> {
    match path.read_link() {
        Ok(target) => Some(format!("symlink to {}", text::of(target))),
        Err(_) if entry.is_file() => None,
        Err(_) => Some(if entry.is_dir() { "folder" } else { "socket or pipe" }.to_owned()),
    }
}
