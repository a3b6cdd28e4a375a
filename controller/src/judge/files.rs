//! Verdicts on files: writes, and reads below a read root.

use std::path::Path;
use std::sync::LazyLock;

use rustix::fs::FileType;
use rustix::io::Errno;
use testfence_policy::call::{At, Change, OpenFlags};

use super::resolve::Reached;
use super::{Judge, Verdict, checkout, refusal};
use crate::model::{Caller, Kind};
use crate::rules::{Effect, Role, Rule};
use crate::{os, text};

static EVERYTHING_ELSE: LazyLock<Rule> = LazyLock::new(|| {
    Rule::built_in(Effect::Live, "/", Role::Elsewhere, "is live, but for the project, temp directories and caches")
});

#[derive(Clone, Copy)]
pub enum Write {
    Open(OpenFlags),
    Change(Change),
    MoveFrom,
    MoveTo,
}

impl Write {
    fn takes_away(self) -> bool {
        matches!(self, Self::MoveFrom | Self::MoveTo) || matches!(self, Self::Change(change) if change.removes())
    }
}

/// With a slash after it a symlink is followed, except by the calls that make or remove an entry.
fn following_slash(at: At) -> At {
    At { follow: at.follow || at.path.ends_with(b"/"), ..at }
}

impl Judge {
    pub(super) fn open(&self, caller: &Caller, at: At, flags: OpenFlags) -> Verdict {
        let kind = if flags.writes() { Kind::Write } else { Kind::Read };
        self.reaching(caller, following_slash(at), 0, kind, |reached| {
            let written =
                if flags.writes() { self.write(caller, Write::Open(flags), at, &reached) } else { Verdict::Allowed };
            written.and(|| self.read(at, &reached))
        })
    }

    pub(super) fn change(&self, caller: &Caller, change: Change, at: At) -> Verdict {
        let at = if change.creates() || change.removes() { at } else { following_slash(at) };
        self.reaching(caller, at, 0, Kind::Write, |reached| self.write(caller, Write::Change(change), at, &reached))
    }

    pub(super) fn rename(&self, caller: &Caller, from: At, to: At) -> Verdict {
        let (mut moving, mut is_missing) = (None, false);
        let source = self.reaching(caller, from, 0, Kind::Write, |reached| {
            (moving, is_missing) = (Some(reached.path.clone()), reached.file.is_none());
            self.write(caller, Write::MoveFrom, from, &reached)
        });
        let target = self.reaching(caller, to, 1, Kind::Write, |reached| match self.live_rule(&reached) {
            Some((rule, _)) if is_missing && rule.role == Role::Elsewhere => Verdict::Allowed,
            _ => self.write(caller, Write::MoveTo, to, &reached).and(|| {
                let moving = moving.filter(|_| !refusal::is_futile(Write::MoveTo, &reached));
                moving.map_or(Verdict::Allowed, |moving| self.arrival(to, &moving, &reached.path))
            }),
        });
        // Where both ends are live, the one that would be overwritten tells more.
        match target {
            Verdict::Leak(_) if !matches!(source, Verdict::KernelWouldRefuse(_)) => target,
            _ => source.and(|| target),
        }
    }

    /// Each entry leaves its place, whatever is in the other.
    pub(super) fn exchange(&self, caller: &Caller, one: At, other: At) -> Verdict {
        let mut found = [None, None];
        let mut leaving = |at, index: usize| {
            self.reaching(caller, at, index, Kind::Write, |reached| {
                found[index] = reached.file.map(|_| reached.path.clone());
                self.write(caller, Write::MoveFrom, at, &reached)
            })
        };
        leaving(other, 1).and(|| leaving(one, 0)).and(|| match &found {
            [Some(first), Some(second)] => self.arrival(other, first, second).and(|| self.arrival(one, second, first)),
            _ => Verdict::Allowed,
        })
    }

    /// A directory that moves may bring along what is live in its new place.
    fn arrival(&self, at: At, from: &Path, to: &Path) -> Verdict {
        let live = self.policy.write().live_among(from, to).find(|(_, rule)| rule.role != Role::Project);
        live.map_or(Verdict::Allowed, |(path, rule)| self.written(at, &path, &path, rule))
    }

    pub(super) fn link(&self, caller: &Caller, from: At, to: At) -> Verdict {
        let made = self.reaching(caller, to, 1, Kind::Write, |reached| {
            self.write(caller, Write::Change(Change::Symlink), to, &reached)
        });
        made.and(|| {
            self.reaching(caller, from, 0, Kind::Write, |reached| match self.live_rule(&reached) {
                // A second name would let writes through. On this error, callers copy instead.
                Some((rule, _)) if reached.file.is_some() && !self.is_ignored(rule, &reached, false) => {
                    Verdict::KernelWouldRefuse(Errno::XDEV)
                }
                _ => Verdict::Allowed,
            })
        })
    }

    fn write(&self, caller: &Caller, write: Write, at: At, reached: &Reached) -> Verdict {
        let moved =
            || self.policy.write().live_below(&reached.path).filter(|_| write.takes_away() && reached.file.is_some());
        let (live, is_ancestor) = match self.live_rule(reached) {
            Some(live) => (Some(live), false),
            None => (write.takes_away().then(moved).flatten().map(|rule| (rule, &*reached.path)), true),
        };
        let Some((mut rule, spelling)) = live else {
            return reached
                .obstacle
                .filter(|&errno| errno == Errno::LOOP)
                .map_or(Verdict::Allowed, Verdict::KernelWouldRefuse);
        };
        if self.is_harmless(write, reached)
            || rule.role == Role::Git && checkout::is_index_refresh(caller, &reached.path)
        {
            return Verdict::Allowed;
        }
        if self.is_ignored(rule, reached, write.takes_away() || matches!(write, Write::Change(Change::Mkdir))) {
            match write.takes_away().then(moved).flatten().filter(|below| below.role != Role::Project) {
                Some(below) => rule = below,
                None => return Verdict::Allowed,
            }
        }
        let is_outside_the_roots = is_ancestor || rule.role == Role::Elsewhere;
        let refused = is_outside_the_roots.then(|| refusal::predict(caller, write, reached)).flatten();
        refused.unwrap_or_else(|| self.written(at, &reached.path, spelling, rule))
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

    /// What changes nothing live, wherever it is.
    pub(super) fn is_harmless(&self, write: Write, reached: &Reached) -> bool {
        let is_inherited = || {
            let mut inherited = os::INHERITED.iter().filter_map(|descriptor| descriptor.written);
            reached.file.is_some_and(|file| inherited.any(|own| (own.st_dev, own.st_ino) == (file.st_dev, file.st_ino)))
        };
        let is_device = reached.is(FileType::CharacterDevice);
        reached.is_open_for_writing
            || os::process_of_path(&reached.path).is_some_and(|pid| pid == os::own_pid() || self.members.has(pid))
            || match write {
                Write::Open(flags) => is_device || is_inherited() || !flags.modifies() && reached.file.is_some(),
                Write::Change(Change::Truncate) => is_device || is_inherited(),
                Write::Change(Change::Mkdir) => {
                    reached.file.is_some() && reached.path.is_dir()
                        || self.policy.write().leads_to_allowed(&reached.path)
                }
                Write::Change(Change::Times) => is_device,
                Write::Change(Change::Chmod | Change::Chown) => is_device && reached.path.starts_with("/dev/pts"),
                _ => false,
            }
    }

    /// Whether a protected checkout leaves this path open.
    pub(super) fn is_ignored(&self, rule: &Rule, reached: &Reached, may_become_directory: bool) -> bool {
        let is_directory = reached.is(FileType::Directory) || reached.file.is_none() && may_become_directory;
        rule.role == Role::Project && self.checkout.is_scratch(&reached.path, is_directory)
    }

    pub(super) fn read(&self, at: At, reached: &Reached) -> Verdict {
        let spellings = [&reached.path].into_iter().chain(reached.links.iter().map(|link| &link.spelling));
        let mut live =
            spellings.filter_map(|path| Some((path, self.policy.read().find(path).filter(|rule| rule.is_live())?)));
        live.next().map_or(Verdict::Allowed, |(spelling, rule)| {
            let fix = format!("give the test a fake of its own (--isolate), {}", self.allowing("allow-read", spelling));
            self.on_path(Kind::Read, &reached.path, at.path, rule, fix)
        })
    }
}
