//! The quick test: is a call plainly fine, so that the judge need not see it?
//!
//! The shim runs it for its own process, and the kernel lane for the thread that it has trapped. It may
//! say no too often, but must never say yes where the judge would find a leak. It remembers nothing
//! between calls, because tests swap in symlinks.

mod path;

use core::ffi::CStr;

pub use self::path::Spelling;
use crate::buffer::{PathBuffer, file_name};
use crate::call::{Address, At, Call, MAX_LINKS, Recipient, SocketUse, canonical_ip, is_numeric_host};
use crate::table::{Area, Table, Use, feature};

/// How many files of a `#!` chain are followed. A longer chain goes to the judge.
const MAX_CHAIN_LEN: usize = 4;

/// Answers questions about the file system as the calling thread sees it. Wherever a method takes
/// `dir`, that is one of the caller's descriptors, or `AT_FDCWD` for its working directory.
pub trait FileSystem {
    /// Whether the answers come from the calling process itself. To any other, a path that passes
    /// through `/proc/self` means a different file. So another process is never asked about a program,
    /// whose path is used as it was given, and must answer [`Link::Unknown`] for that link.
    const IS_CALLER: bool;

    /// Puts the real, absolute path of `dir` into `path`. Returns `None` if it has none.
    fn path_of(&self, dir: i32, path: &mut PathBuffer) -> Option<()>;

    /// Says what is at `path`. If that is a symlink, puts its text into `target`.
    fn read_link(&self, dir: i32, path: &CStr, target: &mut PathBuffer) -> Link;

    /// Whether it is certain that no component of `path` is a symlink. The path need not exist.
    fn has_no_symlink(&self, dir: i32, path: &CStr) -> bool;

    fn is_open_for_writing(&self, descriptor: i32) -> bool;

    /// Whether it is certain that nothing is at `path`, or that it was made no earlier than `time`, which is in
    /// nanoseconds since 1970. `follow` says what to do with a symlink in the last component.
    fn is_missing_or_made_since(&self, _dir: i32, _path: &CStr, _follow: bool, _time: u64) -> bool {
        false
    }

    /// Looks into the file at `path`. If that is a script, replaces `path` with its interpreter's.
    fn inspect_program(&self, _dir: i32, _path: &mut PathBuffer) -> ProgramKind {
        ProgramKind::Unknown
    }

    /// Whether it is certain that this process is the caller's own, or a child of it.
    fn is_self_or_child(&self, _pid: i32) -> bool {
        false
    }
}

/// What [`FileSystem::read_link`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Symlink,
    OtherFile,
    Missing,
    /// It could not look, or the symlink's text is too long.
    Unknown,
}

impl Link {
    /// What this error from `readlink` means.
    pub fn of_error(errno: i32) -> Self {
        match errno {
            libc::EINVAL => Self::OtherFile,
            libc::ENOENT | libc::ENOTDIR => Self::Missing,
            _ => Self::Unknown,
        }
    }
}

/// What [`FileSystem::inspect_program`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramKind {
    /// The lanes will see its calls, or the kernel will not run it.
    Guarded,
    Script,
    /// The controller may have to report it as unguarded.
    Unknown,
}

/// What the quick test needs to know of one run.
#[derive(Clone, Copy)]
pub struct RunState<'a> {
    /// `None` if the table can't be had. Then nothing that depends on a rule is plain.
    pub table: Option<Table<'a>>,
    /// Whether something in the run has mounted or changed its root, so that no path's text is trusted.
    pub remounted: bool,
}

/// The quick test for one caller. A call is plain only if it is so in each of the caller's runs.
pub struct QuickTest<R, F> {
    pub runs: R,
    pub files: F,
}

impl<'a, R: Iterator<Item = RunState<'a>> + Clone, F: FileSystem> QuickTest<R, F> {
    pub fn is_plain(&self, call: &Call) -> bool {
        match *call {
            Call::Open(..) if call.message().is_some() => false,
            Call::Open(at, flags) => {
                (!flags.writes() || self.is_plain_path(at, Use::OPEN))
                    && (self.no_run_has(feature::READ_ROOTS) || self.is_plain_path(at, Use::READ))
            }
            Call::Change(_, at) if at.path.is_empty() && self.files.is_open_for_writing(at.dir) => true,
            Call::Change(change, at) => self.is_plain_path(at, Use::of(change)),
            Call::Rename(from, to, _) => self.is_plain_path(from, Use::MOVE_AWAY) && self.is_plain_path(to, Use::MOVE),
            Call::Exchange(one, other) => {
                self.is_plain_path(one, Use::MOVE_AWAY) && self.is_plain_path(other, Use::MOVE_AWAY)
            }
            Call::Link(from, to) => self.is_plain_path(from, Use::CHANGE) && self.is_plain_path(to, Use::CHANGE),
            Call::Exec(at) | Call::ExecWith(at, _) => F::IS_CALLER && self.is_plain_program(at),
            Call::Socket(using, _, Address::Ip(ip, port)) => {
                // The report lists every connection to another machine.
                self.no_run_has(feature::ASK_EVERY_PORT)
                    && (canonical_ip(ip).is_loopback()
                        || using != SocketUse::Connect && self.no_run_has(feature::OFFLINE))
                    && self.every_table(|table| !table.contains(Area::Ports, &port.to_be_bytes()))
            }
            Call::Lookup(name) | Call::LookupBegins(name) => is_numeric_host(name) || self.no_run_has(feature::OFFLINE),
            Call::LookupAnswered(name, addresses) => {
                let is_this_machine = addresses.as_chunks().0.iter().all(|&ip| canonical_ip(ip).is_loopback());
                is_numeric_host(name) || is_this_machine && self.no_run_has(feature::NAMED_HOSTS)
            }
            Call::Signal(Recipient::Pid(pid), _) => pid > 0 && self.files.is_self_or_child(pid),
            Call::SetVariable(variable) | Call::PassVariable(variable) => {
                self.every_table(|table| !table.watches(variable))
            }
            Call::Remount => self.runs.clone().all(|run| run.remounted),
            Call::Socket(..) | Call::Signal(..) | Call::IoUring | Call::Foreign => false,
        }
    }

    fn every_table(&self, allows: impl Fn(Table) -> bool) -> bool {
        self.runs.clone().all(|run| run.table.is_some_and(&allows))
    }

    fn no_run_has(&self, feature: u32) -> bool {
        self.every_table(|table| table.features() & feature == 0)
    }

    /// A program is plain if neither it nor any of its interpreters has a live name, and the lanes will
    /// see its calls.
    #[inline(never)]
    fn is_plain_program(&self, at: At) -> bool {
        let mut path = PathBuffer::new();
        if at.path.is_empty() || !self.no_run_has(feature::ASK_EVERY_EXEC) || path.push(at.path).is_none() {
            return false;
        }
        for _ in 0..MAX_CHAIN_LEN {
            match self.follow_program_links(at.dir, &mut path) {
                Destination::File => {}
                Destination::Missing => return true,
                Destination::MayBeLive => return false,
            }
            match self.files.inspect_program(at.dir, &mut path) {
                ProgramKind::Guarded => return true,
                // A relative interpreter is found from the new process's working directory, which may
                // not be `at.dir`.
                ProgramKind::Script if at.dir == libc::AT_FDCWD || path.bytes().starts_with(b"/") => {}
                ProgramKind::Script | ProgramKind::Unknown => return false,
            }
        }
        false
    }

    /// Follows symlinks until `path` names the program's own file, and checks each name on the way.
    #[inline(never)]
    fn follow_program_links(&self, dir: i32, path: &mut PathBuffer) -> Destination {
        let mut target = PathBuffer::new();
        for _ in 0..MAX_LINKS {
            let name = file_name(path.bytes());
            let is_live = !self.every_table(|table| !table.contains(Area::Programs, name));
            let directory_len = path.len() - name.len();
            match self.files.read_link(dir, path.as_c_str(), &mut target) {
                Link::Missing => return Destination::Missing,
                Link::OtherFile if !is_live => return Destination::File,
                Link::Symlink if !is_live => {
                    path.truncate(if target.bytes().starts_with(b"/") { 0 } else { directory_len });
                    if path.push(target.bytes()).is_none() {
                        break;
                    }
                }
                _ => break,
            }
        }
        Destination::MayBeLive
    }
}

/// Where a program's path leads.
enum Destination {
    File,
    Missing,
    MayBeLive,
}
