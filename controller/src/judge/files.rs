//! Verdicts on files: writes, and reads below a read root.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::FileType;
use rustix::io::Errno;
use testfence_policy::call::{At, Change, OpenFlags};

use super::housekeeping::Excuse;
use super::resolve::{Nth, Reached};
use super::{Judge, Judgement, Verdict, git, refusal};
use crate::model::{Caller, Finding, Fix, Kind};
use crate::rules::{Effect, Role, Rule};
use crate::{os, text};

static EVERYTHING_ELSE: LazyLock<Rule> = LazyLock::new(|| {
    Rule::built_in(Effect::Live, "/", Role::Elsewhere, "is live, except the project, temp directories and caches")
});

#[derive(Clone, Copy)]
pub enum Write {
    Open(OpenFlags),
    Change(Change),
    MoveFrom,
    MoveTo { is_directory: bool },
}

impl Write {
    /// Whether nothing is left at the path.
    pub fn removes(self) -> bool {
        matches!(self, Self::MoveFrom) || matches!(self, Self::Change(change) if change.removes())
    }

    /// Whether what is at the path is removed or replaced.
    pub fn takes_away(self) -> bool {
        self.removes() || matches!(self, Self::MoveTo { .. })
    }

    /// Whether it changes what a directory lists, and not just one file.
    pub fn changes_entries(self, reached: &Reached) -> bool {
        self.takes_away() || reached.file.is_none() || matches!(self, Self::Change(change) if change.creates())
    }

    /// Whether it could change what a file holds, or take the file away. A new mode or time does neither.
    pub fn can_lose_content(self) -> bool {
        self.takes_away() || matches!(self, Self::Open(_) | Self::Change(Change::Truncate))
    }

    /// A leak's `action`.
    pub fn action(self, reached: &Reached) -> &'static str {
        match self {
            Self::Open(flags) if flags.unnamed() || flags.exclusive() || flags.creates() && reached.file.is_none() => {
                "create"
            }
            Self::Open(OpenFlags(flags)) if flags & libc::O_TRUNC != 0 => "overwrite",
            Self::Open(OpenFlags(flags)) if flags & libc::O_APPEND != 0 => "append",
            Self::Open(_) => "modify",
            Self::MoveTo { .. } if reached.file.is_some() => "overwrite",
            Self::MoveFrom | Self::MoveTo { .. } => "rename",
            Self::Change(change) => match change {
                Change::Mkdir | Change::Mknod | Change::Bind => "create",
                Change::Symlink => "link",
                Change::Unlink | Change::Rmdir => "delete",
                Change::Truncate => "truncate",
                Change::Chmod => "chmod",
                Change::Chown => "chown",
                Change::Times => "touch",
                Change::SetXattr | Change::RemoveXattr => "xattr",
            },
        }
    }
}

/// With a slash after it a symlink is followed, except by the calls that make or remove an entry.
pub fn following_slash(at: At) -> At {
    At { follow: at.follow || at.path.ends_with(b"/"), ..at }
}

/// Whether the command inherited this file, open for writing.
fn is_inherited(reached: &Reached) -> io::Result<bool> {
    let Some(file) = reached.file else { return Ok(false) };
    let mut written = os::descriptors::inherited()?.iter().filter_map(|descriptor| descriptor.written);
    Ok(written.any(|own| (own.st_dev, own.st_ino) == (file.st_dev, file.st_ino)))
}

impl Judge {
    pub(super) fn open(&self, caller: &Caller, at: At, flags: OpenFlags) -> Judgement {
        self.reaching_real(caller, following_slash(at), Nth::First, |reached| {
            let written =
                if flags.writes() { self.write(caller, Write::Open(flags), at, &reached)? } else { Verdict::Allowed };
            written.and(|| Ok(self.read(at, &reached)))
        })
    }

    pub(super) fn change(&self, caller: &Caller, change: Change, at: At) -> Judgement {
        let at = if change.creates() || change.removes() { at } else { following_slash(at) };
        self.reaching_real(caller, at, Nth::First, |reached| self.write(caller, Write::Change(change), at, &reached))
    }

    pub(super) fn rename(&self, caller: &Caller, from: At, to: At) -> Judgement {
        let (mut moving, mut is_missing, mut is_directory) = (None, false, false);
        let source = self.reaching_real(caller, from, Nth::First, |reached| {
            (moving, is_missing) = (Some(reached.path.clone()), reached.file.is_none());
            is_directory = reached.is(FileType::Directory);
            self.write(caller, Write::MoveFrom, from, &reached)
        })?;
        let move_to = Write::MoveTo { is_directory };
        let target = self.reaching_real(caller, to, Nth::Second, |reached| match self.live_rule(&reached) {
            Some((rule, _)) if is_missing && rule.role == Role::Elsewhere => Ok(Verdict::Allowed),
            _ => self.write(caller, move_to, to, &reached)?.and(|| match moving {
                _ if self.goes_to_copy(caller, move_to, &reached)? => Ok(Verdict::Allowed),
                Some(moving) if !refusal::fails_for_anyone(move_to, &reached)? => {
                    self.arrival(to, &moving, &reached.path)
                }
                _ => Ok(Verdict::Allowed),
            }),
        })?;
        // Where both ends are live, the report names the one that would be overwritten.
        match target {
            Verdict::Leak(_) if !matches!(source, Verdict::KernelWouldRefuse(_)) => Ok(target),
            _ => source.and(|| Ok(target)),
        }
    }

    /// Each entry leaves its place, whatever is in the other.
    pub(super) fn exchange(&self, caller: &Caller, one: At, other: At) -> Judgement {
        let (mut found, mut is_on_copy) = ([None, None], [false, false]);
        let mut leaving = |at, nth: Nth| {
            self.reaching_real(caller, at, nth, |reached| {
                found[nth as usize] = reached.file.map(|_| reached.path.clone());
                is_on_copy[nth as usize] = self.goes_to_copy(caller, Write::MoveFrom, &reached)?;
                self.write(caller, Write::MoveFrom, at, &reached)
            })
        };
        let verdict = leaving(other, Nth::Second)?.and(|| leaving(one, Nth::First))?;
        let [Some(first), Some(second)] = &found else { return Ok(verdict) };
        let arriving = |at, nth: Nth, from, to| match is_on_copy[nth as usize] {
            true => Ok(Verdict::Allowed),
            false => self.arrival(at, from, to),
        };
        verdict.and(|| arriving(other, Nth::Second, first, second))?.and(|| arriving(one, Nth::First, second, first))
    }

    /// A directory that moves may have contents that are live in its new place.
    fn arrival(&self, at: At, from: &Path, to: &Path) -> Judgement {
        // The new place itself has been judged, so a rule that covers it has been found not to hold there.
        let covering = self.policy.write().find(to);
        let counts = |rule: &Rule| rule.role != Role::Project && !covering.is_some_and(|own| std::ptr::eq(own, rule));
        let live = self.policy.write().first_live_among(from, to, counts)?;
        let fix = || Fix::advice("move it to a temp directory");
        let leak = |(path, rule): (PathBuf, _)| self.path_finding(Kind::Write, &path, at.path, rule, fix());
        Ok(live.map_or(Verdict::Allowed, |live| Finding { action: "rename", ..leak(live) }.into()))
    }

    pub(super) fn link(&self, caller: &Caller, from: At, to: At) -> Judgement {
        let made = self.reaching_real(caller, to, Nth::Second, |reached| {
            self.write(caller, Write::Change(Change::Symlink), to, &reached)
        })?;
        made.and(|| {
            self.reaching_real(caller, from, Nth::First, |reached| match self.live_rule(&reached) {
                _ if self.goes_to_copy(caller, Write::Change(Change::Truncate), &reached)? => Ok(Verdict::Allowed),
                // Writes through a second name would go unseen, in any mode. On this error, callers copy instead.
                Some((rule, _)) if reached.file.is_some() && !self.is_ignored(rule, &reached, false)? => {
                    let excuse = self.excuse(caller, Write::Change(Change::Truncate), &reached, rule)?;
                    Ok(if excuse == Excuse::Granted { Verdict::Allowed } else { Verdict::Denied(Errno::XDEV) })
                }
                _ => Ok(Verdict::Allowed),
            })
        })
    }

    fn write(&self, caller: &Caller, write: Write, at: At, reached: &Reached) -> Judgement {
        if self.goes_to_copy(caller, write, reached)? {
            return Ok(Verdict::Allowed);
        }
        // Moving or removing a directory takes along whatever is live below it.
        let live_below = || match write.takes_away() && reached.file.is_some() {
            true => self.policy.write().live_below(&reached.path),
            false => Ok(None),
        };
        let (live, is_ancestor) = match self.live_rule(reached) {
            Some(live) => (Some(live), false),
            None => (live_below()?.map(|rule| (rule, &*reached.path)), true),
        };
        let Some((mut rule, spelling)) = live else {
            let has_loop = reached.obstacle == Some(Errno::LOOP);
            return Ok(if has_loop { Verdict::KernelWouldRefuse(Errno::LOOP) } else { Verdict::Allowed });
        };
        if self.is_harmless(caller, write, reached)?
            || rule.role == Role::Git && git::is_index_refresh(caller, &reached.path)?
        {
            return Ok(Verdict::Allowed);
        }
        if self.is_ignored(rule, reached, write.takes_away() || matches!(write, Write::Change(Change::Mkdir)))? {
            match live_below()? {
                Some(below) if below.role != Role::Project => rule = below,
                _ => return Ok(Verdict::Allowed),
            }
        }
        let excuse = if is_ancestor { Excuse::None } else { self.excuse(caller, write, reached, rule)? };
        if excuse == Excuse::Granted {
            return Ok(Verdict::Allowed);
        }
        let is_outside_the_roots = is_ancestor || rule.role == Role::Elsewhere;
        if is_outside_the_roots && let Some(refused) = refusal::predict(caller, write, reached)? {
            return Ok(refused);
        }
        let finding = self.write_leak(caller, write, at, reached, spelling, rule);
        Ok(Finding { may_be_housekeeping: excuse == Excuse::OutsideTests, ..finding }.into())
    }

    /// The rule that makes a file live, and the spelling of its path that the rule is about.
    pub(super) fn live_rule<'a>(&'a self, reached: &'a Reached) -> Option<(&'a Rule, &'a Path)> {
        let rules = self.policy.write();
        let direct = rules.find(&reached.path).unwrap_or(&EVERYTHING_ELSE);
        if direct.is_live() && direct.role != Role::Elsewhere {
            return Some((direct, &reached.path));
        }
        // A dotfile is live by its name, wherever it leads.
        let homes = &self.policy.settings().project.real_homes;
        let is_dotfile = |link: &Path| {
            homes.iter().flat_map(|home| link.strip_prefix(home)).any(|rest| text::bytes(rest).starts_with(b"."))
        };
        let mut dotfiles = reached.links.iter().filter(|link| is_dotfile(&link.at));
        let by_name = dotfiles
            .find_map(|link| Some((rules.find(&link.spelling).filter(|rule| rule.is_live())?, &*link.spelling)));
        by_name.or(direct.is_live().then_some((direct, &reached.path)))
    }

    /// Whether a write changes nothing live, wherever its file is.
    pub(super) fn is_harmless(&self, caller: &Caller, write: Write, reached: &Reached) -> io::Result<bool> {
        let is_runs_own = match os::process_of_path(&reached.path) {
            Some(pid) => pid == os::own_pid() || pid == caller.pid() || self.members.has(pid)?,
            None => false,
        };
        let is_device = reached.is(FileType::CharacterDevice);
        Ok(match write {
            _ if reached.is_open_for_writing || is_runs_own => true,
            Write::Open(flags) => is_device || !flags.modifies() && reached.file.is_some() || is_inherited(reached)?,
            Write::Change(Change::Truncate) => is_device || is_inherited(reached)?,
            Write::Change(Change::Mkdir) => {
                self.policy.write().leads_to_allowed(&reached.path)
                    || reached.file.is_some() && os::metadata(reached.place())?.is_some_and(|file| file.is_dir())
            }
            Write::Change(Change::Times) => is_device,
            Write::Change(Change::Chmod | Change::Chown) => is_device && reached.path.starts_with("/dev/pts"),
            _ => false,
        })
    }

    /// Whether a protected checkout leaves this path open.
    pub(super) fn is_ignored(&self, rule: &Rule, reached: &Reached, may_become_directory: bool) -> io::Result<bool> {
        let is_directory = reached.is(FileType::Directory) || reached.file.is_none() && may_become_directory;
        Ok(rule.role == Role::Project && self.checkout.is_scratch(&reached.path, is_directory)?)
    }

    pub(super) fn read(&self, at: At, reached: &Reached) -> Verdict {
        let spellings = [&reached.path].into_iter().chain(reached.links.iter().map(|link| &link.spelling));
        let mut live =
            spellings.filter_map(|path| Some((path, self.policy.read().find(path).filter(|rule| rule.is_live())?)));
        live.next().map_or(Verdict::Allowed, |(spelling, rule)| {
            self.path_finding(Kind::Read, &reached.path, at.path, rule, self.fix_for_read(spelling, reached)).into()
        })
    }
}
