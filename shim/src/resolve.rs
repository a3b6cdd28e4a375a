//! Finds out whether a path plainly leads to an allowed place. Nothing is remembered between calls,
//! because tests swap in symlinks.

use testfence_policy::call::{At, MAX_LINKS};
use testfence_policy::table::{Look, Use, status};

use crate::buffer::PathBuffer;
use crate::os::{self, Errno};
use crate::runs;

/// What all the runs together say of a normal, absolute path.
fn look(using: Use, path: &[u8]) -> Look {
    let mut together = Look::Plain;
    for run in runs::active() {
        let table = run.table().filter(|_| !run.says(status::REMOUNTED));
        match table.map_or(Look::Ask, |table| table.look(using, path)) {
            Look::Ask => return Look::Ask,
            Look::Plain => {}
            link => together = link,
        }
    }
    together
}

pub fn is_plain(at: At, using: Use) -> bool {
    is_plain_by_text(at, using).is_some() || is_plain_by_walking(at, using).is_some()
}

/// The usual case: the text is allowed, and one probe shows that no symlink is on the way.
#[inline(never)]
fn is_plain_by_text(at: At, using: Use) -> Option<()> {
    let mut spelling = PathBuffer::new();
    if let Spelling::Own = allowed_spelling(at, using, &mut spelling)? {
        spelling.set(&[at.path])?;
    }
    let whole = spelling.bytes();
    let name = whole.rsplit(|&byte| byte == b'/').next()?;
    let follows = at.follow || matches!(name, b"" | b"." | b"..");
    let len = if follows { whole.len() } else { whole.len() - name.len() };
    (len == 0 || spelling.with_prefix(len, |path| os::has_no_symlink(at.dir, path))).then_some(())
}

/// Which spelling of a path is allowed, provided that it has no symlink in it.
pub enum Spelling {
    Own,
    /// The one in the buffer, which goes round a symlink that the table told of.
    Direct,
}

pub fn allowed_spelling(at: At, using: Use, path: &mut PathBuffer) -> Option<Spelling> {
    start(at, path)?;
    append(path, at.path)?;
    match look(using, path.bytes()) {
        Look::Plain => Some(Spelling::Own),
        Look::Link(len) => go_round_link(at, using, path, len),
        Look::Ask => None,
    }
}

/// Temp directories and projects often sit behind a symlink, and must be quick all the same.
#[inline(never)]
fn go_round_link(at: At, using: Use, path: &mut PathBuffer, mut len: usize) -> Option<Spelling> {
    let names = || at.path.split(|&byte| byte == b'/');
    // The buffer has lost these, and each changes what the kernel does.
    if names().any(|name| name == b"..") || matches!(names().next_back(), Some(b"" | b".")) {
        return None;
    }
    let mut target = PathBuffer::new();
    for _ in 0..MAX_LINKS {
        if len == path.len() {
            return None;
        }
        path.with_prefix(len, |link| os::read_link(libc::AT_FDCWD, link, &mut target)).ok()?;
        if !target.bytes().starts_with(b"/") {
            let parent = parent_len(path.bytes().get(..len)?);
            path.with_prefix(parent + 1, |dir| os::has_no_symlink(libc::AT_FDCWD, dir)).then_some(())?;
            target.splice(0, 0, path.bytes().get(..=parent)?)?;
        }
        // A `..` in the target would drop a component that the final check then never sees.
        if target.bytes().split(|&byte| byte == b'/').any(|name| name == b"..") {
            return None;
        }
        target.push(path.bytes().get(len..)?)?;
        path.truncate(0);
        append(path, target.bytes())?;
        match look(using, path.bytes()) {
            Look::Plain => return Some(Spelling::Direct),
            Look::Link(next) => len = next,
            Look::Ask => return None,
        }
    }
    None
}

/// Resolves one component at a time, as the kernel does. It needs no descriptor and no `openat2`.
#[cold]
#[inline(never)]
fn is_plain_by_walking(at: At, using: Use) -> Option<()> {
    let (mut path, mut rest) = (PathBuffer::new(), PathBuffer::new());
    start(at, &mut path)?;
    rest.push(at.path)?;
    let mut links = 0;
    while rest.len() > 0 {
        let len = rest.bytes().iter().position(|&byte| byte == b'/');
        let last = len.is_none();
        let len = len.unwrap_or(rest.len());
        let before = path.len();
        append(&mut path, rest.bytes().get(..len)?)?;
        rest.splice(0, len.max(1), b"")?;
        if path.len() > before && (!last || at.follow) && follow(using, &mut path, &mut rest)? {
            links += 1;
            (links <= MAX_LINKS).then_some(())?;
        }
    }
    (look(using, path.bytes()) != Look::Ask).then_some(())
}

/// If `path` is a symlink, moves its target to the front of `rest`, and says so.
#[inline(never)]
fn follow(using: Use, path: &mut PathBuffer, rest: &mut PathBuffer) -> Option<bool> {
    let mut scratch = PathBuffer::new();
    match os::read_link(libc::AT_FDCWD, path.terminated(), &mut scratch) {
        Ok(()) => {}
        Err(Errno(libc::EINVAL | libc::ENOENT | libc::ENOTDIR)) => return Some(false),
        Err(_) => return None,
    }
    // The kernel does not follow the links in /proc by their text.
    if path.bytes().starts_with(b"/proc/") {
        return None;
    }
    let absolute = scratch.bytes().starts_with(b"/");
    let target_len = scratch.len();
    rest.splice(0, 0, scratch.bytes())?;
    // Going through a live link, such as a dotfile, can be a leak wherever it leads.
    scratch.set(&[path.bytes()])?;
    append(&mut scratch, rest.bytes().get(target_len..)?)?;
    (look(using, scratch.bytes()) != Look::Ask).then_some(())?;
    path.truncate(if absolute { 0 } else { parent_len(path.bytes()) });
    Some(true)
}

/// Where the path starts, with the root as the empty string.
fn start(at: At, path: &mut PathBuffer) -> Option<()> {
    path.truncate(0);
    if !at.is_absolute() {
        os::path_of(at.dir, path)?;
        if path.len() == 1 {
            path.truncate(0);
        }
    }
    Some(())
}

/// Adds components by their text alone, which is exact where none is a symlink.
fn append(path: &mut PathBuffer, more: &[u8]) -> Option<()> {
    let is_odd = |pair: &[u8]| pair[0] == b'/' && matches!(pair[1], b'/' | b'.');
    if more.starts_with(b"/") && !more.ends_with(b"/") && !more.windows(2).any(is_odd) {
        return path.push(more);
    }
    for name in more.split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." => path.truncate(parent_len(path.bytes())),
            name => {
                path.push(b"/")?;
                path.push(name)?;
            }
        }
    }
    Some(())
}

fn parent_len(path: &[u8]) -> usize {
    path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)
}
