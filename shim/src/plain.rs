//! Which calls are plainly fine, by the tables alone.

use testfence_policy::call::{Address, At, Call, MAX_LINKS, Recipient, canonical_ip};
use testfence_policy::table::{Area, Table, Use, feature, status};

use crate::buffer::{PathBuffer, file_name};
use crate::{os, resolve, runs};

const MAX_INTERPRETERS: usize = 4;

pub fn is_plain(call: &Call) -> bool {
    let reads = |at| !runs::any_has(feature::READ_ROOTS) || resolve::is_plain(at, Use::READ);
    match *call {
        Call::Open(..) if call.message().is_some() => false,
        Call::Open(at, flags) => (!flags.writes() || resolve::is_plain(at, Use::OPEN)) && reads(at),
        Call::Change(_, at) if at.path.is_empty() && os::is_open_for_writing(at.dir) => true,
        Call::Change(change, at) => resolve::is_plain(at, Use::of(change)),
        Call::Rename(from, to) | Call::Exchange(from, to) => {
            [from, to].iter().all(|&at| resolve::is_plain(at, Use::MOVE))
        }
        Call::Link(from, to) => [from, to].iter().all(|&at| resolve::is_plain(at, Use::CHANGE)),
        Call::Exec(at) => is_plain_program(at).is_some(),
        Call::Socket(_, _, Address::Ip(ip, port)) => every_table(|table| {
            let local = canonical_ip(ip).is_loopback();
            let asks = feature::ASK_EVERY_PORT | if local { 0 } else { feature::OFFLINE };
            table.features() & asks == 0 && !table.contains(Area::Ports, &port.to_be_bytes())
        }),
        Call::Lookup(_) => !runs::any_has(feature::OFFLINE),
        Call::Signal(Recipient::Pid(pid), _) => pid > 0 && os::is_self_or_child(pid),
        Call::SetVariable(variable) | Call::PassVariable(variable) => every_table(|table| !table.watches(variable)),
        Call::Remount => runs::active().all(|run| run.says(status::REMOUNTED)),
        Call::Socket(..) | Call::Signal(..) | Call::IoUring | Call::Foreign => false,
    }
}

fn every_table(allows: impl Fn(Table) -> bool) -> bool {
    runs::active().all(|run| run.table().is_some_and(&allows))
}

/// A program is plain if neither it nor any of its interpreters has a live name, and the controller
/// has nothing to say about how well the lanes see it.
#[inline(never)]
fn is_plain_program(at: At) -> Option<()> {
    if at.path.is_empty() || runs::any_has(feature::ASK_EVERY_EXEC) {
        return None;
    }
    let mut path = PathBuffer::new();
    path.push(at.path)?;
    for _ in 0..MAX_INTERPRETERS {
        if let Found::Nothing = follow_plain_names(at.dir, &mut path)? {
            return Some(());
        }
        match os::enters(at.dir, &mut path) {
            os::Entry::Seen => return Some(()),
            // A relative one starts from the new process's working directory, which may not be `at.dir`.
            os::Entry::Interpreter if at.dir == libc::AT_FDCWD || path.bytes().starts_with(b"/") => {}
            os::Entry::Interpreter | os::Entry::Doubtful => return None,
        }
    }
    None
}

enum Found {
    File,
    Nothing,
}

/// Follows `path` to the program's file. `None` at a live name.
#[inline(never)]
fn follow_plain_names(dir: i32, path: &mut PathBuffer) -> Option<Found> {
    let mut target = PathBuffer::new();
    for _ in 0..MAX_LINKS {
        let name = file_name(path.bytes());
        let live = !every_table(|table| !table.contains(Area::Programs, name));
        let kept = path.len() - name.len();
        match os::read_link(dir, path.terminated(), &mut target) {
            Err(os::Errno(libc::ENOENT | libc::ENOTDIR)) => return Some(Found::Nothing),
            Err(os::Errno(libc::EINVAL)) if !live => return Some(Found::File),
            Ok(()) if !live => {
                path.truncate(if target.bytes().starts_with(b"/") { 0 } else { kept });
                path.push(target.bytes())?;
            }
            _ => return None,
        }
    }
    None
}
