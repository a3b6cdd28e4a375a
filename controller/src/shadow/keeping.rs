//! Allowed writes that landed on the copy, and must not be thrown away with it.
//!
//! An allowed folder that exists stays real throughout the run. But one that is new, a single file, or what a glob or
//! `.gitignore` allows, can't be told apart by a mount. Those are copied back at the end.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use testfence_policy::call::Change;

use super::{Diverted, Method, Shadow, tree};
use crate::judge::{Judge, Write};
use crate::os::{IfPresent, mounts, namespaces};
use crate::text;

/// What SQLite adds to a database's name for the files that belong to it.
const DATABASE_SUFFIXES: [&[u8]; 3] = [b"-journal", b"-wal", b"-shm"];

struct Keeper<'a> {
    judge: &'a Judge,
    diverted: &'a BTreeMap<PathBuf, Diverted>,
    warnings: Vec<String>,
}

impl Shadow {
    /// Returns a warning if something could not be kept. The calling thread must see the real files.
    pub fn keep_allowed(&self, judge: &Judge) -> Option<String> {
        let mut keeper = Keeper { judge, diverted: &self.diverted.lock().unwrap(), warnings: Vec::new() };
        match &self.method {
            Method::Overlay(overlay) => {
                for layer in &overlay.layers {
                    keeper.keep_entries(&namespaces::as_the_run_sees(layer.upper.as_ref()), layer.place.as_ref());
                }
            }
            Method::Home(home) => home.directories.iter().for_each(|(copy, real)| keeper.keep_entries(copy, real)),
        }
        let first = keeper.warnings.first()?;
        Some(format!(
            "{} on the private copy could not be kept, such as {first}",
            text::counted(keeper.warnings.len(), "allowed write")
        ))
    }
}

impl Keeper<'_> {
    fn keep_entries(&mut self, copy: &Path, real: &Path) {
        for entry in copy.read_dir().into_iter().flatten().flatten() {
            let real = real.join(entry.file_name());
            if let Err(cause) = entry.metadata().and_then(|found| self.keep(&entry.path(), &found, &real)) {
                self.warnings.push(format!("{}: {cause}", text::of(real)));
            }
        }
    }

    fn keep(&mut self, copy: &Path, entry: &Metadata, real: &Path) -> io::Result<()> {
        if entry.is_dir() {
            return self.keep_directory(copy, entry, real);
        }
        // A stand-in or a link from the start of the run is no write of the run's.
        let changed = SystemTime::UNIX_EPOCH + Duration::new(entry.ctime().max(0) as u64, entry.ctime_nsec() as u32);
        if changed < self.judge.began || self.is_stand_in(copy, real) || self.was_diverted(real) {
            return Ok(());
        }
        // This is how an overlay marks what has been removed.
        if entry.file_type().is_char_device() {
            return self.remove(real);
        }
        if (entry.is_file() || entry.is_symlink())
            && self.judge.allows_anyone(Write::MoveTo { is_directory: false }, real)?
        {
            if real.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                self.remove(real)?;
            }
            fs::create_dir_all(real.parent().unwrap_or(real))?;
            tree::replace_file(copy, real)?;
        }
        Ok(())
    }

    fn keep_directory(&mut self, copy: &Path, entry: &Metadata, real: &Path) -> io::Result<()> {
        let is_there = real.is_dir() && !(real.is_symlink() && mounts::is_opaque(copy));
        if self.diverted.get(real).is_some_and(|diverted| !is_there || diverted.was_moved || diverted.was_removed) {
            return Ok(());
        }
        if !is_there && mounts::is_opaque(copy) {
            self.remove(real)?;
        }
        let is_made = !real.is_dir() && self.judge.allows_anyone(Write::MoveTo { is_directory: true }, real)?;
        if is_made {
            fs::create_dir_all(real)?;
        }
        self.keep_entries(copy, real);
        // The run has removed this folder and made it anew, so what the copy lacks is gone.
        if is_there && mounts::is_opaque(copy) {
            self.remove_all_but(copy, real)?;
        }
        if is_made { tree::copy_attributes(entry, real) } else { Ok(()) }
    }

    /// Whether this only marks the place at which the run saw the real file.
    fn is_stand_in(&self, copy: &Path, real: &Path) -> bool {
        let seen_on = || mounts::id(&namespaces::as_the_run_sees(real));
        copy.read_link().is_ok_and(|target| target == real)
            || namespaces::has_entered() && seen_on().is_ok_and(|mount| !self.judge.copies.has_mount(mount))
    }

    fn was_diverted(&self, real: &Path) -> bool {
        let database = DATABASE_SUFFIXES.iter().find_map(|suffix| text::bytes(real).strip_suffix(*suffix));
        self.diverted.contains_key(real) || database.is_some_and(|path| self.diverted.contains_key(text::path(path)))
    }

    fn remove_all_but(&self, copy: &Path, real: &Path) -> io::Result<()> {
        for child in real.read_dir()? {
            let child = child?;
            let own_copy = copy.join(child.file_name());
            match own_copy.symlink_metadata().if_present()? {
                None => self.remove(&child.path())?,
                Some(found) if found.is_dir() && child.file_type()?.is_dir() => {
                    self.remove_all_but(&own_copy, &child.path())?
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// Removes as much of a real tree as the rules allow.
    fn remove(&self, real: &Path) -> io::Result<()> {
        let Some(entry) = real.symlink_metadata().if_present()? else { return Ok(()) };
        if self.was_diverted(real) || !self.judge.allows_anyone(Write::Change(Change::Unlink), real)? {
            return Ok(());
        }
        if !entry.is_dir() {
            return fs::remove_file(real);
        }
        for child in real.read_dir()? {
            self.remove(&child?.path())?;
        }
        match fs::remove_dir(real) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed,
        }
    }
}
