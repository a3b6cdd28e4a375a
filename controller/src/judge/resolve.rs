//! Finds the file that the kernel would reach for a caller, one component at a time.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::ptr;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use testfence_policy::call::{At, MAX_LINKS};

use super::{Judge, Judgement, Verdict, get_or_find};
use crate::model::Caller;
use crate::os::{self, IfPresent, MountTable, SpecialLink};
use crate::rules::Rule;
use crate::rules::paths::push_lexically;
use crate::text;

pub struct Reached {
    pub path: PathBuf,
    /// Where the file is, if that is in a throwaway home. `path` is then that of the real file that it stands for.
    pub copy: Option<PathBuf>,
    /// `None` if nothing is there.
    pub file: Option<Stat>,
    /// The last directory on the way, or the file itself where the path ends on a directory.
    pub directory: OwnedFd,
    /// The name in `directory` at which the walk ended. `None` if it ended on `directory` itself.
    pub name: Option<OsString>,
    /// Why the kernel would not get as far as the last component.
    pub obstacle: Option<Errno>,
    pub links: Vec<Link>,
    /// Whether the path is a way to a descriptor that is open for writing already.
    pub is_open_for_writing: bool,
}

/// A symlink on the way.
pub struct Link {
    pub at: PathBuf,
    /// The path as it stood there: the link, and all that was still to come.
    pub spelling: PathBuf,
}

impl Reached {
    /// The path by which the controller gets to this very file.
    pub fn place(&self) -> &Path {
        self.copy.as_ref().unwrap_or(&self.path)
    }

    pub fn is(&self, kind: FileType) -> bool {
        self.file.is_some_and(|file| FileType::from_raw_mode(file.st_mode) == kind)
    }
}

struct Walk<'a> {
    caller: &'a Caller<'a>,
    judge: &'a Judge,
    remounted: bool,
    here: OwnedFd,
    /// The components still to come, the next one last.
    pending: Vec<OsString>,
    links: Vec<Link>,
    is_open_for_writing: bool,
}

/// Which of a call's two paths is meant.
#[derive(Clone, Copy)]
pub enum Nth {
    First = 0,
    Second = 1,
}

impl Judge {
    /// Call this before a mount or a change of root goes ahead.
    pub fn prepare_for_remount(&self) -> io::Result<()> {
        get_or_find(&self.earlier_mounts, MountTable::now).map(drop)
    }

    pub fn is_remounted(&self) -> bool {
        self.earlier_mounts.get().is_some()
    }

    /// Passes `judge` the file that a path leads to. A file with no name, such as a pipe, is nothing live.
    pub(super) fn reaching(
        &self,
        caller: &Caller,
        at: At,
        nth: Nth,
        judge: impl FnOnce(Reached) -> Judgement,
    ) -> Judgement {
        let remounted = self.is_remounted();
        let here = match start(caller, at, caller.context.bases[nth as usize], remounted) {
            // A bad descriptor, or a caller that has died.
            Err(Errno::NOENT | Errno::SRCH | Errno::BADF) => return Ok(Verdict::KernelWouldRefuse(Errno::BADF)),
            here => here?,
        };
        let walk = Walk {
            caller,
            judge: self,
            remounted,
            here,
            pending: Vec::new(),
            links: Vec::new(),
            is_open_for_writing: false,
        };
        walk.along(at)?.map_or(Ok(Verdict::Allowed), judge)
    }
}

fn open_root(caller: &Caller, remounted: bool) -> Result<OwnedFd, Errno> {
    if remounted {
        match os::open_root(caller.tid) {
            Err(errno) if os::means_absent(&errno.into()) => {}
            theirs => return theirs,
        }
    }
    rustix::fs::open("/", os::LOCATE, Mode::empty())
}

/// Opens the directory that a path starts from. `base` is the shim's name for it, for when the
/// controller may not look into the caller.
fn start(caller: &Caller, at: At, base: &[u8], remounted: bool) -> Result<OwnedFd, Errno> {
    if at.is_absolute() {
        return open_root(caller, remounted);
    }
    os::open_start(caller.tid, at.dir).or_else(|errno| match base {
        [] => Err(errno),
        base => rustix::fs::open(text::path(base), os::LOCATE, Mode::empty()),
    })
}

impl Walk<'_> {
    fn along(mut self, at: At) -> io::Result<Option<Reached>> {
        self.is_open_for_writing = at.path.is_empty() && os::is_open_for_writing(self.caller.tid, at.dir)?;
        self.push_pending(at.path);
        self.skip_ahead();
        while let Some(name) = self.pending.pop() {
            let last = self.pending.is_empty();
            if name == ".." && self.is_at_own_root()? {
                continue;
            }
            let found = match rustix::fs::statat(&self.here, &name, AtFlags::SYMLINK_NOFOLLOW) {
                Ok(found) => found,
                Err(Errno::NOENT) if last && name != "." && name != ".." => return self.end(Some(&name), None, None),
                Err(errno @ (Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::NAMETOOLONG | Errno::INVAL)) => {
                    return self.end(Some(&name), None, Some(errno));
                }
                Err(errno) => return Err(errno.into()),
            };
            match FileType::from_raw_mode(found.st_mode) {
                FileType::Symlink if !last || at.follow => {
                    if self.links.len() == MAX_LINKS {
                        return self.end(Some(&name), None, Some(Errno::LOOP));
                    }
                    if let Err(error) = self.follow(&name, &found) {
                        return match Errno::from_io_error(&error) {
                            // It went away meanwhile, or is another user's entry in /proc.
                            obstacle @ Some(Errno::NOENT | Errno::INVAL | Errno::ACCESS | Errno::PERM) => {
                                self.end(Some(&name), None, obstacle)
                            }
                            _ => Err(error),
                        };
                    }
                }
                _ if last && name != "." && name != ".." => return self.end(Some(&name), Some(found), None),
                _ => match rustix::fs::openat(
                    &self.here,
                    &name,
                    os::LOCATE | OFlags::DIRECTORY | OFlags::NOFOLLOW,
                    Mode::empty(),
                ) {
                    Ok(next) => self.here = next,
                    Err(errno @ (Errno::NOENT | Errno::NOTDIR | Errno::ACCESS)) => {
                        return self.end(Some(&name), None, Some(errno));
                    }
                    Err(errno) => return Err(errno.into()),
                },
            }
        }
        let file = rustix::fs::fstat(&self.here)?;
        self.end(None, Some(file), None)
    }

    /// Puts a path's components in front of those still to come.
    fn push_pending(&mut self, path: &[u8]) {
        let names = path.rsplit(|&byte| byte == b'/').filter(|name| !name.is_empty());
        self.pending.extend(names.map(|name| text::path(name).as_os_str().to_owned()));
    }

    /// Goes to the last directory in one step, if no symlink is on the way, as for most paths.
    fn skip_ahead(&mut self) {
        let parent: PathBuf = self.pending.iter().skip(1).rev().collect();
        if self.pending.len() > 2
            && !self.remounted
            && let Some(parent) = os::open_direct(self.here.as_fd(), &parent)
        {
            self.here = parent;
            self.pending.truncate(1);
        }
    }

    /// Whether the walk is at the caller's root, where `..` leads no further up.
    fn is_at_own_root(&self) -> io::Result<bool> {
        let identity = |file: &OwnedFd| rustix::fs::fstat(file).map(|found| (found.st_dev, found.st_ino));
        Ok(self.remounted && identity(&open_root(self.caller, true)?)? == identity(&self.here)?)
    }

    fn follow(&mut self, name: &OsStr, link: &Stat) -> io::Result<()> {
        let at = os::path_of(self.here.as_fd())?.unwrap_or_default().join(name);
        let mut spelling = at.clone();
        self.pending
            .iter()
            .rev()
            .flat_map(|name| Path::new(name).components())
            .for_each(|name| push_lexically(&mut spelling, name));
        self.links.push(Link { at, spelling });
        let target = match os::special_link(self.caller.tid, self.here.as_fd(), name, link)? {
            Some(SpecialLink::Direct { is_open_for_writing }) => {
                self.is_open_for_writing = is_open_for_writing && self.pending.is_empty();
                self.here = rustix::fs::openat(&self.here, name, os::LOCATE, Mode::empty())?;
                return Ok(());
            }
            Some(SpecialLink::Text(target)) => text::bytes(&target).to_vec(),
            None => rustix::fs::readlinkat(&self.here, name, Vec::new())?.into_bytes(),
        };
        if target.starts_with(b"/") {
            self.here = open_root(self.caller, self.remounted)?;
        }
        self.push_pending(&target);
        Ok(())
    }

    /// Chooses among our names for the file that the caller knows as `path`. `None` if we have no name for it.
    ///
    /// Failing the caller's own name, it takes the one with the most specific rule. So a project that is bind-mounted
    /// from the home is still the project, and a home that is bind-mounted from a temp directory is still the home.
    fn name_to_judge_by(&self, path: PathBuf, entry: Option<&OsStr>) -> io::Result<Option<PathBuf>> {
        let Some(mounts) = self.judge.earlier_mounts.get() else { return Ok(Some(path)) };
        // The entry may be a mount point itself, and so be on another mount than its directory.
        let open = |name| rustix::fs::openat(&self.here, name, os::LOCATE | OFlags::NOFOLLOW, Mode::empty());
        let entry = entry.map(|name| open(name).if_present()).transpose()?.flatten();
        let near = entry.as_ref().unwrap_or(&self.here).as_fd();
        let names = mounts.names_of(self.caller.tid, near, path.clone(), |id| self.judge.copies.has_mount(id))?;
        let rules = self.judge.policy.write();
        Ok(names.into_iter().min_by_key(|name| {
            let rule = rules.find(name);
            let has_same_rule = |above: &&Path| rules.find(above).map(ptr::from_ref) == rule.map(ptr::from_ref);
            let levels_below_rule = name.ancestors().take_while(has_same_rule).count();
            // Between equally specific rules, the live one wins.
            (*name != path, rule.is_none(), levels_below_rule, !rule.is_some_and(Rule::is_live))
        }))
    }

    fn end(self, name: Option<&OsStr>, file: Option<Stat>, obstacle: Option<Errno>) -> io::Result<Option<Reached>> {
        let Some(mut path) = os::path_of(self.here.as_fd())? else { return Ok(None) };
        // Past an obstacle the rest is only text, in which a `..` can't be followed.
        let rest = name.into_iter().chain(self.pending.iter().rev().map(|name| &**name));
        // Such a path is not aimed at the missing directory, and the kernel will refuse it.
        if matches!(obstacle, Some(Errno::NOENT | Errno::NOTDIR)) && rest.clone().any(|name| name == "..") {
            return Ok(None);
        }
        path.extend(rest.take_while(|&name| name != "..").filter(|&name| name != "."));
        let path = self.name_to_judge_by(path, name.filter(|_| file.is_some()))?;
        let Self { here: directory, links, is_open_for_writing, .. } = self;
        let name = name.map(Into::into);
        Ok(path.map(|path| Reached { path, copy: None, file, directory, name, obstacle, links, is_open_for_writing }))
    }
}
