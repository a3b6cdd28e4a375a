//! Mounts that change during the run, when a call needs it.

use std::path::Path;
use std::{fs, io};

use rustix::fs::FileType;
use testfence_policy::call::Change;
use testfence_policy::data::is_database_name;

use super::Overlay;
use crate::judge::{Copies, End, Write};
use crate::os::{self, mounts};
use crate::rules::{Policy, Role};
use crate::shadow::tree;
use crate::text;

impl Overlay {
    /// Copies a single live file that no layer covers, such as the project's `.env`, and binds the copy over it.
    pub fn copy_file(&self, end: &End, policy: &Policy, copies: &Copies) -> io::Result<()> {
        let (path, Some(write)) = (&end.path, end.write) else { return Ok(()) };
        if end.why_not.is_none() || end.kind != Some(FileType::RegularFile) || !end.is_entry {
            return Ok(());
        }
        let mut bound_files = self.bound_files.lock().unwrap();
        if let Some(position) = bound_files.iter().position(|bound| bound == path) {
            let draft = tree::spare_name(path);
            let replaced = tree::copy_file(path, &draft).and_then(|()| mounts::detach(path));
            replaced.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))?;
            bound_files.swap_remove(position);
            return Ok(());
        }
        let is_named = policy.write().find(path).is_some_and(|rule| !matches!(rule.role, Role::Temp | Role::Own));
        let is_of_kernel = ["/proc", "/sys", "/dev"].iter().any(|place| path.starts_with(place));
        // SQLite would write the copy's log beside the real database, and later apply it to that.
        let is_database = is_database_name(text::bytes(path)) || os::first_bytes(path, 6)? == b"SQLite";
        // A mount point can't be removed or replaced.
        if !is_named || is_of_kernel || is_database || write.takes_away() || copies.has_mount(mounts::id(path)?) {
            return Ok(());
        }
        let copy = self.new_directory()?.join("file");
        tree::copy_file(path, &copy)?;
        mounts::bind(&copy, path)?;
        mounts::id(path).map(|id| copies.add_mount(id))
    }

    /// A mount point can't be removed or renamed, so an allowed folder that a call is about to take away is put under the
    /// layer like the rest. What then becomes of it is copied back at the end.
    pub fn release(&self, end: &End, policy: &Policy) -> io::Result<()> {
        let (path, mut bound) = (&end.path, self.bound_places.lock().unwrap());
        let Some(position) = bound.iter().position(|place| place == path) else { return Ok(()) };
        let can_succeed = match end.write {
            Some(Write::MoveFrom) => end.kind == Some(FileType::Directory),
            Some(Write::MoveTo { .. } | Write::Change(Change::Rmdir)) => path.read_dir()?.next().is_none(),
            _ => false,
        };
        let is_needed = policy.settings().project.root.starts_with(path)
            || Path::new(&self.directory).starts_with(path)
            || policy.write().find(path).is_some_and(|rule| rule.role == Role::Temp);
        if can_succeed && !is_needed {
            mounts::detach(path)?;
            bound.swap_remove(position);
        }
        Ok(())
    }
}
