//! Inspects a process's threads and files, so that blame can name a test whose runner has no adapter.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::PathBuf;

use super::processes::entry;
use crate::os::Pid;
use crate::os::absence::numbers_in;

pub use super::seccomp::read_memory;

pub fn threads(pid: Pid) -> Vec<Pid> {
    numbers_in(entry(pid, "task")).unwrap_or_default()
}

/// The first 15 bytes of a thread's name. A thread that was never named has its creator's name.
pub fn thread_name(tid: Pid) -> Option<Vec<u8>> {
    let mut name = fs::read(entry(tid, format!("task/{tid}/comm"))).ok()?;
    name.pop();
    Some(name)
}

/// The thread of `parent` that started `child`. When a thread ends, its children pass to the oldest thread.
pub fn starter(parent: Pid, child: Pid) -> Option<Pid> {
    let child = child.to_string();
    threads(parent).into_iter().find(|tid| {
        let children = fs::read_to_string(entry(parent, format!("task/{tid}/children"))).unwrap_or_default();
        children.split_whitespace().any(|found| found == child)
    })
}

/// An address inside libc's record of a thread, which is next to the thread's thread-local variables.
pub fn thread_record(tid: Pid) -> Option<usize> {
    let (mut head, mut len) = (0_usize, 0_usize);
    // SAFETY: the kernel writes one word to each.
    let result = unsafe { libc::syscall(libc::SYS_get_robust_list, tid, &raw mut head, &raw mut len) };
    (result == 0 && head != 0).then_some(head)
}

/// The address range of the executable's constants that contain pointers (its RELRO segment).
pub fn constants(pid: Pid) -> Option<Range<usize>> {
    let executable = crate::text::of(super::executable(pid).ok()??);
    let maps = crate::text::of_bytes(&fs::read(entry(pid, "maps")).ok()?);
    // The loader fills them in last, and then makes them read-only.
    let line = maps.lines().rfind(|line| line.ends_with(&executable) && line.contains(" r--p "))?;
    let (start, end) = line.split(' ').next()?.split_once('-')?;
    Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
}

pub fn open_files(pid: Pid) -> Vec<PathBuf> {
    let entries = fs::read_dir(entry(pid, "fd")).into_iter().flatten().flatten();
    entries.filter_map(|entry| fs::read_link(entry.path()).ok()).collect()
}

pub fn working_directory(pid: Pid) -> Option<PathBuf> {
    fs::read_link(entry(pid, "cwd")).ok()
}

/// Writes to a process's standard error, if a runner is capturing that through a pipe.
pub fn add_to_captured(pid: Pid, text: &str) {
    let path = entry(pid, "fd/2");
    if fs::metadata(&path).is_ok_and(|file| file.file_type().is_fifo()) {
        let pipe = File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path);
        let _ = pipe.and_then(|mut pipe| pipe.write_all(text.as_bytes()));
    }
}
