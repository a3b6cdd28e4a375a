//! Renames and hard links that only the private copy stands in the way of.
//!
//! The kernel refuses them between two mounts, and an overlay also refuses to rename a directory from before the run. So
//! where the call would work unguarded, the controller makes it on the caller's behalf.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, RenameFlags};
use rustix::io::Errno;
use testfence_policy::call::{Call, Existing};

use super::tree;
use crate::judge::{End, Judge};
use crate::model::{Answer, Caller};
use crate::os::{self, IfPresent, namespaces};

/// The answer to a call that may go ahead.
pub fn complete_move(judge: &Judge, caller: &Caller, call: &Call) -> io::Result<Answer> {
    if !call.needs_one_mount() {
        return Ok(Answer::Proceed);
    }
    // If a folder has gone or is closed to us, the kernel will fail the call in the same way.
    Ok(complete_at(&judge.ends(caller, call)?, caller, call).if_present()?.unwrap_or(Answer::Proceed))
}

fn complete_at(ends: &[End], caller: &Caller, call: &Call) -> io::Result<Answer> {
    let [from, to] = ends else { return Ok(Answer::Proceed) };
    if !from.is_entry || !to.is_entry || from.kind.is_none() {
        return Ok(Answer::Proceed);
    }
    let is_on_copy = |end: &End| end.why_not.is_none();
    let is_on_one_mount = mount_around(&from.place)? == mount_around(&to.place)?;
    let may_be_refused =
        !is_on_one_mount || namespaces::has_entered() && is_on_copy(from) && from.kind == Some(FileType::Directory);
    // The controller has neither another user's rights, nor the mounts that a sandbox in the run has made.
    if !may_be_refused || !acts_as_controller(caller)? || !os::shares_mounts(caller.tid)? {
        return Ok(Answer::Proceed);
    }
    let real = [from, to].map(|end| namespaces::real(&end.path));
    if mount_around(&real[0])? != mount_around(&real[1])? {
        return Ok(Answer::Proceed);
    }
    let made = match is_on_copy(from) || is_on_copy(to) {
        true => make_by_copying(call, &from.place, &to.place),
        false => make(call, &real[0], &real[1]),
    };
    Ok(made.map_or_else(|error| Answer::Fail(error.raw_os_error().unwrap_or(libc::EXDEV)), |()| Answer::Done))
}

fn acts_as_controller(caller: &Caller) -> io::Result<bool> {
    Ok(os::credentials(caller.tid)?.is_some_and(|who| who.user == rustix::process::geteuid().as_raw()))
}

/// The mount of the nearest directory above a path that exists.
fn mount_around(path: &Path) -> io::Result<u64> {
    let directory = path.ancestors().skip(1).find(|above| above.is_dir()).unwrap_or(path);
    mount_of(&directory.join("."))
}

fn mount_of(path: &Path) -> io::Result<u64> {
    match os::mounts::id(path) {
        // Where the system can't tell mounts apart, it tells file systems apart.
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(path.symlink_metadata()?.dev()),
        id => id,
    }
}

fn make(call: &Call, from: &Path, to: &Path) -> io::Result<()> {
    let flags = match call {
        Call::Link(..) => return fs::hard_link(from, to),
        Call::Rename(.., Existing::Replace) => return fs::rename(from, to),
        Call::Rename(.., Existing::Keep) => RenameFlags::NOREPLACE,
        _ => RenameFlags::EXCHANGE,
    };
    Ok(rustix::fs::renameat_with(CWD, from, CWD, to, flags)?)
}

/// A copy is made beside the new name, and the call is made from there, so that it fails as the kernel would fail it.
fn make_by_copying(call: &Call, from: &Path, to: &Path) -> io::Result<()> {
    match make(call, from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        made => return made,
    }
    let draft = copy_beside(from, to)?;
    let made = match call {
        Call::Exchange(..) => copy_beside(to, from).and_then(|other| {
            let exchanged = replace(&draft, to).and_then(|()| replace(&other, from));
            let _ = tree::remove(&other);
            exchanged
        }),
        Call::Link(..) => make(call, &draft, to),
        _ => make(call, &draft, to).and_then(|()| tree::remove(from)),
    };
    let _ = tree::remove(&draft);
    made
}

fn copy_beside(from: &Path, beside: &Path) -> io::Result<PathBuf> {
    // A mount below the source is real, as the project is in the home, and removing the source would empty it.
    let mount = mount_around(from)?;
    let check = |path: &Path| if mount_of(path)? == mount { Ok(()) } else { Err(Errno::BUSY.into()) };
    let draft = tree::spare_name(beside);
    tree::copy(from, &draft, &check).inspect_err(|_| drop(tree::remove(&draft)))?;
    Ok(draft)
}

fn replace(with: &Path, place: &Path) -> io::Result<()> {
    tree::remove(place).and_then(|()| fs::rename(with, place))
}
