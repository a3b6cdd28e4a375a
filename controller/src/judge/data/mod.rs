//! Verdicts on writes in allowed places, where a file may still be one that nobody could get back.

mod sqlite;
mod whose;

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use rustix::io::Errno;
use testfence_policy::call::{At, Call, Change};

pub use self::sqlite::ReadLocks;
use super::files::{Write, following_slash};
use super::resolve::{Nth, Reached};
use super::{Judge, Judgement, Verdict, git, refusal};
use crate::model::{Caller, Finding, Fix, Kind};
use crate::os::IfPresent;
use crate::rules::tools::Command;
use crate::rules::{Effect, Role, Rule};
use crate::text;

/// Which rules are applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    SecondSet,
    /// `--protect-data`
    AllThatGitCannotRestore,
}

/// Why a file is live.
struct Protection {
    /// The file, or the folder that is live as a whole.
    place: PathBuf,
    role: Role,
    because: &'static str,
    advice: &'static str,
    /// Whether only a test may not write there, while a launcher may.
    only_against_tests: bool,
}

impl Protection {
    fn new(place: &Path, because: &'static str, advice: &'static str) -> Self {
        Self { place: place.to_owned(), role: Role::Plain, because, advice, only_against_tests: false }
    }
}

impl Judge {
    pub(super) fn data(&self, scope: Scope, caller: &Caller, call: &Call) -> Judgement {
        let check = |write, at, nth| {
            self.reaching(caller, at, nth, |reached| self.data_write(scope, caller, write, at, &reached))
        };
        match *call {
            Call::Open(at, flags) if flags.writes() => check(Write::Open(flags), following_slash(at), Nth::First),
            Call::Change(change, at) => check(Write::Change(change), at, Nth::First),
            Call::Rename(from, to, _) => check(Write::MoveTo { is_directory: false }, to, Nth::Second)?
                .and(|| check(Write::MoveFrom, from, Nth::First)),
            Call::Exchange(one, other) => {
                check(Write::MoveFrom, other, Nth::Second)?.and(|| check(Write::MoveFrom, one, Nth::First))
            }
            Call::Link(from, to) => check(Write::Change(Change::Symlink), to, Nth::Second)?.and(|| {
                // Writes through a second name would go unseen. On this error, callers copy instead.
                let is_live = !matches!(check(Write::Change(Change::Truncate), from, Nth::First)?, Verdict::Allowed);
                Ok(if is_live { Verdict::Denied(Errno::XDEV) } else { Verdict::Allowed })
            }),
            _ => Ok(Verdict::Allowed),
        }
    }

    fn data_write(&self, scope: Scope, caller: &Caller, write: Write, at: At, reached: &Reached) -> Judgement {
        let Some((path, protection)) = self.protection_against(scope, write, reached)? else {
            return Ok(Verdict::Allowed);
        };
        if protection.only_against_tests && caller.is_outside_tests
            || self.goes_to_copy(caller, write, reached)?
            || refusal::fails_for_anyone(write, reached)?
            || self.is_harmless(caller, write, reached)?
            || git::is_index_refresh(caller, &reached.path)?
            || self.is_sqlite_reader(scope, write, reached)?
            || is_touch(caller, write, reached)?
        {
            return Ok(Verdict::Allowed);
        }
        let Protection { place, role, because, advice, only_against_tests } = protection;
        let project = &self.policy.settings().project;
        let inside = place.strip_prefix(&project.root).ok().filter(|rest| !rest.as_os_str().is_empty());
        let name = text::of(inside.map_or_else(|| project.abbreviate(&place), Into::into));
        let rule = Rule::built_in(Effect::Live, name, role, because);
        // SQLite makes its journal in order to change the database.
        let action = if path == reached.path || write.takes_away() { write.action(reached) } else { "modify" };
        let finding = self.path_finding(Kind::Write, &path, at.path, &rule, Fix::advice(advice));
        Ok(Finding { action, may_be_housekeeping: only_against_tests, ..finding }.into())
    }

    /// The live file that a write would harm, and why it is live.
    fn protection_against(
        &self,
        scope: Scope,
        write: Write,
        reached: &Reached,
    ) -> io::Result<Option<(PathBuf, Protection)>> {
        let with_path = |path: &Path, found: Option<Protection>| found.map(|found| (path.to_owned(), found));
        let path = &reached.path;
        if let Some(protection) = self.live_folder(scope, path)? {
            return Ok(with_path(path, Some(protection)));
        }
        if let Some(database) = self.database_changed_through(write, reached)? {
            return Ok(with_path(&database, self.live_file(scope, &database)?));
        }
        if reached.file.is_none() || !write.can_lose_content() && !self.is_in_unmarked_home(scope, path) {
            return Ok(None);
        }
        if reached.is(FileType::Directory) && matches!(write, Write::MoveFrom) {
            return self.first_live_in(scope, path);
        }
        // A `.env` may be a symlink to a file of any name.
        let last_links = reached.links.iter().filter(|link| link.at == link.spelling).map(|link| &link.at);
        for name in [path].into_iter().chain(last_links.filter(|_| scope == Scope::SecondSet)) {
            if let Some(protection) = self.live_file(scope, name)? {
                return Ok(with_path(path, Some(protection)));
            }
        }
        Ok(None)
    }

    /// Moving a directory takes along all that is in it. One that the run has made can hold nothing older.
    fn first_live_in(&self, scope: Scope, directory: &Path) -> io::Result<Option<(PathBuf, Protection)>> {
        let mut pending = vec![directory.to_owned()];
        while let Some(path) = pending.pop() {
            if !self.is_older_than_run(&path)? {
                continue;
            }
            if let Some(protection) =
                self.live_folder(scope, &path)?.map_or_else(|| self.live_file(scope, &path), |found| Ok(Some(found)))?
            {
                return Ok(Some((path, protection)));
            }
            if !path.is_symlink() && !self.is_tools_own(scope, &path)? {
                for entry in path.read_dir().if_present()?.into_iter().flatten() {
                    pending.push(entry?.path());
                }
            }
        }
        Ok(None)
    }
}

/// `touch` opens a file for writing, but sets only its time. Scripts use it to make sure that a `.env` is there.
fn is_touch(caller: &Caller, write: Write, reached: &Reached) -> io::Result<bool> {
    let is_plain_open = matches!(write, Write::Open(_)) && reached.file.is_some();
    Ok(is_plain_open && Command::of_process(caller.pid())?.is_called("touch"))
}
