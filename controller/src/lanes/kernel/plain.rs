//! The shim's quick test, for the calls of programs that have no shim.

use std::borrow::Cow;

use testfence_policy::call::{At, Call};
use testfence_policy::table::{Look, Table, Use, feature};

use crate::os::{self, Pid};
use crate::text;

/// Holds only while nothing in the run has mounted.
pub fn is_plain(table: Table, tid: Pid, call: &Call) -> bool {
    let plain = |at, using| leads_to_allowed(table, tid, at, using);
    match *call {
        Call::Open(..) if call.message().is_some() => false,
        Call::Open(at, flags) => {
            (!flags.writes() || plain(at, Use::OPEN))
                && (table.features() & feature::READ_ROOTS == 0 || plain(at, Use::READ))
        }
        Call::Change(change, at) => plain(at, Use::of(change)),
        Call::Rename(from, to) => plain(from, Use::MOVE) && plain(to, Use::MOVE),
        _ => false,
    }
}

fn leads_to_allowed(table: Table, tid: Pid, at: At, using: Use) -> bool {
    let mut names = at.path.strip_prefix(b"/").unwrap_or(at.path).split(|&byte| byte == b'/');
    if names.any(|name| matches!(name, b"" | b"." | b"..")) {
        return false;
    }
    let whole = match at.is_absolute() {
        true => Some(Cow::Borrowed(text::path(at.path))),
        false => os::name_of_start(tid, at.dir).map(|start| start.join(text::path(at.path)).into()),
    };
    whole.is_some_and(|whole| {
        let walked = if at.follow { &whole } else { whole.parent().unwrap_or(&whole) };
        // The kernel's own name for a directory has no symlink in it.
        let walks = at.follow || at.path.contains(&b'/');
        table.look(using, text::bytes(&*whole)) == Look::Plain && (!walks || os::has_no_symlink(walked))
    })
}
