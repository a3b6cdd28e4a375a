//! The ways in which threads and processes wait for each other, which tell blame whose work one of them may be doing.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use super::processes::entry;
use crate::os::absence::numbers_in;
use crate::os::{Channel, ChannelKind, Pid, Wait};
use crate::text;

/// The pipes, sockets and terminals that a process has open.
pub fn channels(pid: Pid) -> Vec<Channel> {
    let describe = |number: i32| {
        let link = entry(pid, format!("fd/{number}"));
        let name = text::of(fs::read_link(&link).ok()?);
        let file = fs::metadata(&link).ok()?;
        let kind = match file.file_type() {
            kind if kind.is_socket() => ChannelKind::Socket,
            kind if kind.is_fifo() && name.starts_with('/') => ChannelKind::NamedPipe,
            kind if kind.is_fifo() => ChannelKind::Pipe,
            _ if name.starts_with("/dev/pts/") => ChannelKind::Terminal,
            _ => return None,
        };
        // The link's own permissions show how the descriptor was opened.
        let mode = fs::symlink_metadata(&link).ok()?.mode();
        let (is_readable, is_writable) = (mode & libc::S_IRUSR != 0, mode & libc::S_IWUSR != 0);
        Some(Channel { number, kind, file: (file.dev(), file.ino()), is_readable, is_writable })
    };
    numbers_in(entry(pid, "fd")).unwrap_or_default().into_iter().filter_map(describe).collect()
}

/// What a thread is waiting for at this moment.
pub fn wait_of(tid: Pid) -> Wait {
    // The file has the system call's number and then its arguments, or else the word "running".
    let call = fs::read_to_string(entry(tid, format!("task/{tid}/syscall"))).unwrap_or_default();
    let mut words = call.split_whitespace();
    match words.next() {
        Some("running") => Wait::Running,
        Some(number) if number.parse() == Ok(libc::SYS_futex) => {
            let address = words.next().and_then(|word| usize::from_str_radix(word.strip_prefix("0x")?, 16).ok());
            address.map_or(Wait::Other, Wait::Futex)
        }
        _ => Wait::Other,
    }
}
