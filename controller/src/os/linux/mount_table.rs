//! Tracing a file back through the mounts that a run has made.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};

use procfs::process::{MountInfo, MountInfos};
use rustix::io::Errno;

use super::files::{open_root, path_of};
use super::processes::{descriptor_field, parsed};
use crate::os::{IfPresent, Pid, own_pid};

/// The controller's mounts at one moment.
pub struct MountTable(Vec<MountInfo>);

impl MountTable {
    pub fn now() -> io::Result<Self> {
        Ok(Self(mounts_of(own_pid())?.ok_or(Errno::NOENT)?))
    }

    pub(super) fn points(self) -> Vec<PathBuf> {
        self.0.into_iter().map(|mount| mount.mount_point).collect()
    }

    /// Our names for the file that a thread reaches as `path`, which is at or below `near`. Bind mounts can give a file
    /// several. It has none if only a sandbox in the run has its file system.
    ///
    /// A mount that is newer than this table gives a name only if no older one does, since the run may have made it.
    /// `is_controllers` knows the ids of the newer mounts that the controller has made, which count as older ones.
    pub fn names_of(
        &self,
        tid: Pid,
        near: BorrowedFd,
        path: PathBuf,
        is_controllers: impl Fn(u64) -> bool,
    ) -> io::Result<Vec<PathBuf>> {
        let Self(ours) = Self::now()?;
        let Some(holder) = mount_that_holds(tid, near, &path, &ours)? else { return Ok(vec![path]) };
        let Ok(rest) = path.strip_prefix(&holder.mount_point) else { return Ok(vec![path]) };
        let inside = Path::new(&holder.root).join(rest);
        let older = ours
            .iter()
            .filter_map(|mount| self.as_it_was(mount).or(is_controllers(mount.mnt_id as u64).then_some(mount)));
        let names = names_in(&Vec::from_iter(older), &holder.majmin, &inside);
        Ok(if names.is_empty() { names_in(&Vec::from_iter(&ours), &holder.majmin, &inside) } else { names })
    }

    /// This table's entry for a mount, which may have been moved since. The id alone does not settle which it is,
    /// because the kernel gives a removed mount's id to the next one.
    fn as_it_was(&self, mount: &MountInfo) -> Option<&MountInfo> {
        self.0.iter().find(|old| (old.mnt_id, &old.majmin, &old.root) == (mount.mnt_id, &mount.majmin, &mount.root))
    }
}

/// The mounts at and below a process's root. `None` if the process is gone.
fn mounts_of(pid: Pid) -> io::Result<Option<Vec<MountInfo>>> {
    let unescape = |mount: MountInfo| MountInfo {
        root: unescaped(&mount.root),
        mount_point: unescaped(&mount.mount_point.to_string_lossy()).into(),
        ..mount
    };
    Ok(parsed::<MountInfos>(pid, "mountinfo")?.map(|mounts| mounts.into_iter().map(unescape).collect()))
}

/// The mount that `near` is on. `None` if it is detached, or is a sandbox's and has its top above the thread's root.
fn mount_that_holds(tid: Pid, near: BorrowedFd, path: &Path, ours: &[MountInfo]) -> io::Result<Option<MountInfo>> {
    let id = descriptor_field(own_pid(), near.as_raw_fd(), "mnt_id:")?;
    if let Some(mount) = ours.iter().find(|mount| Some(mount.mnt_id) == id) {
        return Ok(Some(mount.clone()));
    }
    // After a `chroot`, a thread's mount points start from its new root, but `path` does not.
    let root = open_root(tid).if_present()?;
    let root = root.map(|root| path_of(root.as_fd())).transpose()?.flatten().unwrap_or_else(|| "/".into());
    let mut theirs = mounts_of(tid)?
        .into_iter()
        .flatten()
        .map(|mount| MountInfo { mount_point: root.iter().chain(mount.mount_point.iter().skip(1)).collect(), ..mount });
    Ok(match id {
        Some(id) => theirs.find(|mount| mount.mnt_id == id),
        // gVisor does not say which mount a descriptor is on, so it is taken to be the deepest one on the way.
        None => theirs
            .filter(|mount| path.starts_with(&mount.mount_point))
            .max_by_key(|mount| (mount.mount_point.iter().count(), mount.mnt_id)),
    })
}

/// The paths at which these mounts show the file that is at `inside` on a device.
fn names_in(mounts: &[&MountInfo], device: &str, inside: &Path) -> Vec<PathBuf> {
    let (mut visible, mut hidden) = (Vec::new(), Vec::new());
    for mount in mounts.iter().filter(|mount| mount.majmin == device) {
        let Ok(rest) = inside.strip_prefix(&mount.root) else { continue };
        let name: PathBuf = mount.mount_point.iter().chain(rest).collect();
        // Another mount may cover that place, and then the name leads to some other file.
        let covers = |other: &&MountInfo| {
            other.pid == mount.mnt_id && other.mnt_id != mount.mnt_id && name.starts_with(&other.mount_point)
        };
        if mounts.iter().any(covers) { hidden.push(name) } else { visible.push(name) }
    }
    if visible.is_empty() { hidden } else { visible }
}

/// Undoes the escapes of a path in `mountinfo`.
fn unescaped(path: &str) -> String {
    let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
    escapes.iter().fold(path.to_owned(), |path, (escape, byte)| path.replace(escape, byte))
}
