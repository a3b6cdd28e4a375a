//! The table that the controller gives each process: enough to tell "plainly fine" from "ask".
//!
//! It is a tree of byte strings, read in place from a shared mapping, so that its size costs a
//! process neither time nor private memory. All numbers are native `u32`s.
//!
//! | offset | content |
//! |---|---|
//! | 0 | the [`status`] words, which change during the run |
//! | [`STATUS_LEN`] | [`MAGIC`], the [`feature`] bits, the pass key, a zero |
//! | then | the nodes, each [`Area`]'s root first: name offset, name length << 8 \| marks, first child, child count |
//! | then | the names. Siblings are adjacent, and sorted by name |
//!
//! Go's adapter reads it too, in `file-calls/syscall.go`. A change to this layout needs a new [`MAGIC`], and the same change there.

use crate::buffer::file_name;
use crate::call::Change;
use crate::data::may_be_data;

pub const MAGIC: u32 = u32::from_le_bytes(*b"tf01");
pub const STATUS_LEN: usize = 16;
pub const HEADER_LEN: usize = 16;
pub const NODE_LEN: usize = 16;

/// Whether names ignore case. If so, the table has the names of files and programs in lower case.
const IGNORES_CASE: bool = cfg!(target_os = "macos");

/// The index of each word that the controller updates while processes have the table mapped.
pub mod status {
    /// Not zero once the run has been stopped: check nothing.
    pub const STOPPED: usize = 0;
    /// Not zero once something in the run has mounted or changed its root: trust no path's text.
    pub const REMOUNTED: usize = 1;
    /// Not zero once there has been a leak.
    pub const LEAKED: usize = 2;
}

pub mod feature {
    pub const KERNEL_LANE: u32 = 1;
    pub const READ_ROOTS: u32 = 1 << 1;
    /// Some program rule is a pattern or a path, so a name alone settles nothing.
    pub const ASK_EVERY_EXEC: u32 = 1 << 2;
    /// Some live endpoint has no port.
    pub const ASK_EVERY_PORT: u32 = 1 << 3;
    pub const OFFLINE: u32 = 1 << 4;
    pub const WATCHED_VARIABLES: u32 = 1 << 5;
    /// The run has a throwaway home.
    pub const ISOLATED: u32 = 1 << 6;
    /// Some rule names a host, so even a name for this machine matters.
    pub const NAMED_HOSTS: u32 = 1 << 7;
    /// The run has an overlay, whose mounts may part two allowed places that are really on one.
    pub const OVERLAY: u32 = 1 << 8;
}

/// What a node in a path area says.
pub mod mark {
    /// Ask about this path, and all below it that has no node of its own.
    pub const ASK: u8 = 1;
    /// Ask about the entries whose names begin with a dot.
    pub const ASK_DOTFILES: u8 = 1 << 1;
    /// Something live lies below: ask before moving or removing this.
    pub const HOLDS_LIVE: u8 = 1 << 2;
    /// This was a symlink when the run began. It is a hint for speed, never part of a verdict.
    pub const LINK: u8 = 1 << 3;
    /// A character device: ask about anything but opening it.
    pub const DEVICE: u8 = 1 << 4;
    /// At any depth, ask about names that [may hold data](crate::data), and before moving what was there before the run.
    pub const ASK_DATA: u8 = 1 << 5;
    /// At any depth, ask about `.git` and all in it.
    pub const ASK_GIT: u8 = 1 << 6;
    /// At any depth, ask about whatever was there before the run.
    pub const ASK_OLD: u8 = 1 << 7;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// Paths, by component.
    Write,
    Read,
    /// The names of live programs.
    Programs,
    /// The ports to ask about, big-endian.
    Ports,
    /// Encoded [`crate::patch::Patch`]es.
    Patches,
    /// Words in a command line that mark a test runner.
    Runners,
    /// How the names of watched variables begin.
    Variables,
    /// One name: when the run began, in nanoseconds since 1970, as a native `u64`.
    Beginning,
}

impl Area {
    pub const COUNT: usize = Self::Beginning as usize + 1;
}

/// What a call does with a path.
#[derive(Clone, Copy)]
pub struct Use {
    area: Area,
    /// The marks that mean "ask" for this use alone.
    extra_ask_marks: u8,
    /// The marks that mean "ask", unless the file is known to be newer than the run.
    ask_marks_if_old: u8,
}

impl Use {
    pub const READ: Self = Self { area: Area::Read, extra_ask_marks: 0, ask_marks_if_old: 0 };
    pub const OPEN: Self = Self { area: Area::Write, extra_ask_marks: 0, ask_marks_if_old: mark::ASK_OLD };
    pub const CHANGE: Self = Self { extra_ask_marks: mark::DEVICE, ..Self::OPEN };
    pub const MOVE: Self = Self { extra_ask_marks: mark::DEVICE | mark::HOLDS_LIVE, ..Self::OPEN };
    /// The source of a rename, which may be a directory with data in it.
    pub const MOVE_AWAY: Self = Self { ask_marks_if_old: mark::ASK_OLD | mark::ASK_DATA, ..Self::MOVE };

    /// The same use, of a file that is missing or newer than the run.
    pub fn of_new_file(self) -> Self {
        Self { ask_marks_if_old: 0, ..self }
    }

    pub fn of(change: Change) -> Self {
        if change.removes() { Self::MOVE } else { Self::CHANGE }
    }
}

/// What the table says about a path, going by its text alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// Allowed, if no symlink is on the way.
    Plain,
    /// Allowed as spelled, but the first so many bytes are likely a symlink.
    Link(usize),
    Ask,
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    bytes: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    table: Table<'a>,
    at: usize,
}

impl<'a> Table<'a> {
    /// `bytes` is all that follows the status words.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let table = Self { bytes };
        (table.word(0) == MAGIC).then_some(table)
    }

    fn word(self, at: usize) -> u32 {
        let bytes = self.bytes.get(at..).and_then(|rest| rest.first_chunk());
        bytes.map_or(0, |&bytes| u32::from_ne_bytes(bytes))
    }

    fn node(self, index: usize) -> Node<'a> {
        Node { table: self, at: HEADER_LEN + index * NODE_LEN }
    }

    pub fn features(self) -> u32 {
        self.word(4)
    }

    pub fn pass_key(self) -> u32 {
        self.word(8)
    }

    pub fn contains(self, area: Area, name: &[u8]) -> bool {
        let (node, ignores_case) = (self.node(area as usize), IGNORES_CASE && area == Area::Programs);
        node.child(name, ignores_case).is_some() || ignores_case && node.may_have_other_spelling(name)
    }

    pub fn names(self, area: Area) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.node(area as usize).children().map(move |index| self.node(index).name())
    }

    /// A file that was made at this time or later is newer than the run.
    pub fn beginning(self) -> Option<u64> {
        self.names(Area::Beginning).next()?.first_chunk().copied().map(u64::from_ne_bytes)
    }

    /// Whether this variable, given by name or as `NAME=value`, may be a watched one.
    pub fn watches(self, variable: &[u8]) -> bool {
        self.names(Area::Variables).any(|start| variable.starts_with(start))
    }

    /// Looks up an absolute path that has no `.` or `..`.
    pub fn look(self, using: Use, path: &[u8]) -> Look {
        self.look_with_case(using, path, IGNORES_CASE)
    }

    #[inline(always)]
    fn look_with_case(self, using: Use, path: &[u8], ignores_case: bool) -> Look {
        let mut node = self.node(using.area as usize);
        let (mut link, mut end) = (None, 0);
        let mut extra_marks = using.extra_ask_marks;
        for name in path.split(|&byte| byte == b'/') {
            end += name.len() + 1;
            if name.is_empty() {
                continue;
            }
            let Some(child) = node.child(name, ignores_case) else {
                if ignores_case && node.may_have_other_spelling(name) {
                    return Look::Ask;
                }
                extra_marks = if name[0] == b'.' { mark::ASK_DOTFILES } else { 0 };
                break;
            };
            node = child;
            if node.marks() & mark::LINK != 0 {
                link = link.or(Some(end - 1));
            }
        }
        let has = |marks| node.marks() & marks != 0;
        if has(mark::ASK | extra_marks | using.ask_marks_if_old)
            || has(mark::ASK_DATA) && may_be_data(file_name(path))
            || has(mark::ASK_GIT) && path.split(|&byte| byte == b'/').any(|name| name == b".git")
        {
            return Look::Ask;
        }
        link.map_or(Look::Plain, Look::Link)
    }
}

impl<'a> Node<'a> {
    fn name(self) -> &'a [u8] {
        let start = self.table.word(self.at) as usize;
        let len = (self.table.word(self.at + 4) >> 8) as usize;
        self.table.bytes.get(start..start + len).unwrap_or_default()
    }

    fn marks(self) -> u8 {
        self.table.word(self.at + 4) as u8
    }

    fn children(self) -> core::ops::Range<usize> {
        let first = self.table.word(self.at + 8) as usize;
        first..first + self.table.word(self.at + 12) as usize
    }

    /// Only the controller knows the other spellings of a name that is not ASCII.
    fn may_have_other_spelling(self, name: &[u8]) -> bool {
        !name.is_ascii() && !self.children().is_empty()
    }

    fn child(self, name: &[u8], ignores_case: bool) -> Option<Self> {
        let name = name.iter().map(|&byte| if ignores_case { byte.to_ascii_lowercase() } else { byte });
        let mut range = self.children();
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            let node = self.table.node(middle);
            match node.name().iter().copied().cmp(name.clone()) {
                core::cmp::Ordering::Less => range.start = middle + 1,
                core::cmp::Ordering::Equal => return Some(node),
                core::cmp::Ordering::Greater => range.end = middle,
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_case_is_ignored_no_spelling_of_a_live_name_is_plain() {
        // An allowed root, with the one child `keys`, which is live.
        let name = (HEADER_LEN + 2 * NODE_LEN) as u32;
        let words = [MAGIC, 0, 0, 0, 0, 0, 1, 1, name, 4 << 8 | u32::from(mark::ASK), 0, 0];
        let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_ne_bytes).chain(*b"keys").collect();
        let look = |path: &str, ignores_case| {
            Table::new(&bytes).unwrap().look_with_case(Use::OPEN, path.as_bytes(), ignores_case)
        };
        for path in ["/KEYS/a", "/Keys", "/\u{212a}eys"] {
            assert_eq!((look(path, true), look(path, false)), (Look::Ask, Look::Plain), "{path}");
        }
        assert_eq!(look("/Other/\u{e9}", true), Look::Plain);
    }
}
