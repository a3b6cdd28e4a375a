//! What the judge knows of shadow mode's private copy: whether a write would stay on it, and which real file a copy stands for.

use std::collections::HashSet;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::FileType;
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};
use testfence_policy::call::{At, Call, Change};

use super::files::{Write, following_slash};
use super::resolve::{Nth, Reached};
use super::{Judge, Judgement, Verdict};
use crate::model::Caller;
use crate::os::{IfPresent, mounts, namespaces};
use crate::text;

/// In any other mode than shadow, this is empty.
#[derive(Default)]
pub struct Copies {
    /// Each throwaway directory, and the real one that it stands for. An inner one comes first.
    throwaway: Vec<(PathBuf, PathBuf)>,
    /// The ids of the mounts on which a write changes only a copy.
    mounts: Mutex<HashSet<u64>>,
    /// The devices of the overlays among those. A sandbox in the run has other ids for the same mounts.
    devices: HashSet<u64>,
    /// The files from before the run that a copy has replaced. A copy's own time of birth would make them look new.
    replaced: Mutex<HashSet<PathBuf>>,
}

impl Copies {
    pub fn of_directories(mut throwaway: Vec<(PathBuf, PathBuf)>) -> Self {
        throwaway.sort_by(|(_, one), (_, other)| other.cmp(one));
        Self { throwaway, ..Self::default() }
    }

    pub fn of_overlays(devices: impl Iterator<Item = u64>) -> Self {
        Self { devices: devices.collect(), ..Self::default() }
    }

    pub fn add_mount(&self, id: u64) {
        self.mounts.lock().unwrap().insert(id);
    }

    pub fn has_mount(&self, id: u64) -> bool {
        self.mounts.lock().unwrap().contains(&id)
    }

    pub fn note_replaced(&self, path: &Path) {
        self.replaced.lock().unwrap().insert(path.to_owned());
    }

    pub(super) fn stands_for_older_file(&self, path: &Path) -> bool {
        self.replaced.lock().unwrap().contains(path)
    }

    /// Where a throwaway directory has its copy of a real path.
    pub fn place_of(&self, real: &Path) -> Option<PathBuf> {
        self.throwaway.iter().find_map(|(copy, root)| moved(real, root, copy))
    }

    /// The real path that one in a throwaway directory stands for.
    pub(super) fn real_path_of(&self, path: &Path) -> Option<PathBuf> {
        self.throwaway.iter().find_map(|(copy, real)| moved(path, copy, real))
    }

    /// Why a write would not stay on the copy, as the end of a sentence. `None` if it would.
    ///
    /// This goes by the very file that the kernel would reach, and never by its name: a descriptor from outside the
    /// run has the same name, and leads to the real file.
    #[allow(clippy::unnecessary_cast, reason = "a device's number has another type on macOS")]
    pub(super) fn why_not(&self, write: Write, reached: &Reached) -> io::Result<Option<&'static str>> {
        if reached.is(FileType::BlockDevice) {
            return Ok(Some("it is a device"));
        }
        if reached.copy.is_some() {
            return Ok(None);
        }
        if !namespaces::has_entered() {
            return Ok(Some("the throwaway home takes only the writes that follow $HOME or an XDG variable"));
        }
        let directory = mounts::id_at(reached.directory.as_fd(), Path::new(""))?;
        let file = match (&reached.name, reached.file) {
            (Some(name), Some(_)) => mounts::id_at(reached.directory.as_fd(), name.as_ref()).if_present()?,
            _ => None,
        };
        let file = file.unwrap_or(directory);
        // Of all that is on an overlay, only a directory is sure to show the overlay's own device.
        let is_on_overlay =
            file == directory && self.devices.contains(&(rustix::fs::fstat(&reached.directory)?.st_dev as u64));
        if !self.has_mount(file) && !is_on_overlay || write.changes_entries(reached) && file != directory {
            return Ok(Some("the overlay does not cover it"));
        }
        Ok(has_foreign_owner(&reached.path, file)?.then_some("it, or a folder above it, is another user's or group's"))
    }
}

/// The path that something below `from` would have below `to`.
fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.iter().chain(path.strip_prefix(from).ok()?).collect())
}

/// A user namespace has only our own user and group, so the kernel can't copy what belongs to any other.
fn has_foreign_owner(path: &Path, mount: u64) -> io::Result<bool> {
    if !namespaces::is_in_user_namespace() {
        return Ok(false);
    }
    for step in path.ancestors() {
        let Some(entry) = step.symlink_metadata().if_present()? else { continue };
        if mounts::id(step).if_present()? != Some(mount) {
            break;
        }
        if (entry.uid(), entry.gid()) != (geteuid().as_raw(), getegid().as_raw()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// One of the files that a call names.
pub struct End {
    /// The real file's path, as a leak would have it.
    pub path: PathBuf,
    /// The path by which the controller gets to the very file.
    pub place: PathBuf,
    /// `None` for the source of a hard link, which stays as it is.
    pub write: Option<Write>,
    pub kind: Option<FileType>,
    /// Whether the call gets to it by a name in a directory that exists, and not by a descriptor.
    pub is_entry: bool,
    /// Why a write there can't be diverted. `None` if it can.
    pub why_not: Option<&'static str>,
}

impl Judge {
    /// As [`Self::reaching`], but a file in a throwaway home gets the name of the real one, so that it is judged as that.
    pub(super) fn reaching_real(
        &self,
        caller: &Caller,
        at: At,
        nth: Nth,
        judge: impl FnOnce(Reached) -> Judgement,
    ) -> Judgement {
        self.reaching(caller, at, nth, |mut reached| {
            if let Some(real) = self.copies.real_path_of(&reached.path) {
                reached.copy = Some(std::mem::replace(&mut reached.path, real));
            }
            judge(reached)
        })
    }

    pub(super) fn goes_to_copy(&self, caller: &Caller, write: Write, reached: &Reached) -> io::Result<bool> {
        Ok(caller.may_write_to_copy && self.copies.why_not(write, reached)?.is_none())
    }

    /// The files that a write names, in the call's order. One that has no name, such as a pipe, is left out.
    pub fn ends(&self, caller: &Caller, call: &Call) -> io::Result<Vec<End>> {
        let named = match *call {
            Call::Open(at, flags) => vec![(following_slash(at), Some(Write::Open(flags)))],
            Call::Change(change, at) if change.creates() || change.removes() => vec![(at, Some(Write::Change(change)))],
            Call::Change(change, at) => vec![(following_slash(at), Some(Write::Change(change)))],
            Call::Rename(from, to, _) => {
                vec![(from, Some(Write::MoveFrom)), (to, Some(Write::MoveTo { is_directory: false }))]
            }
            Call::Exchange(one, other) => vec![(one, Some(Write::MoveFrom)), (other, Some(Write::MoveFrom))],
            Call::Link(from, to) => vec![(from, None), (to, Some(Write::Change(Change::Symlink)))],
            _ => Vec::new(),
        };
        let mut ends = Vec::new();
        for ((at, write), nth) in named.into_iter().zip([Nth::First, Nth::Second]) {
            self.reaching_real(caller, at, nth, |reached| {
                ends.push(End {
                    place: reached.place().to_owned(),
                    write,
                    kind: reached.file.map(|file| FileType::from_raw_mode(file.st_mode)),
                    is_entry: reached.name.is_some() && reached.obstacle.is_none(),
                    why_not: self.copies.why_not(write.unwrap_or(Write::Change(Change::Truncate)), &reached)?,
                    path: reached.path,
                });
                Ok(Verdict::Allowed)
            })?;
        }
        Ok(ends)
    }

    /// Whether the rules let any process make this write, whichever test or tool it is. Unlike a verdict, this does not
    /// count a write as allowed because it would fail.
    pub fn allows_anyone(&self, write: Write, path: &Path) -> io::Result<bool> {
        let (caller, at) = (Caller::own(), At::cwd(text::bytes(path), false));
        let is_directory = matches!(write, Write::MoveTo { is_directory: true });
        let mut is_allowed = false;
        self.reaching(&caller, at, Nth::First, |reached| {
            is_allowed = reached.obstacle.is_none_or(|errno| errno == Errno::NOENT)
                && match self.live_rule(&reached) {
                    Some((rule, _)) => {
                        self.is_ignored(rule, &reached, is_directory)? || self.fills_cache(write, &reached, rule)?
                    }
                    None => true,
                };
            Ok(Verdict::Allowed)
        })?;
        let overwrite = Call::open(at.dir, at.path, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC | libc::O_NOFOLLOW);
        let call = if write.removes() { Call::Change(Change::Unlink, at) } else { overwrite };
        Ok(is_allowed && matches!(self.by_stricter_rules(&caller, &call)?, Verdict::Allowed))
    }
}
