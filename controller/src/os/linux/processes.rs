//! Processes and threads.

use std::fs;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use procfs::FromRead;
use procfs::process::{Stat, StatM, Status};

use crate::os::{Credentials, Moment, Pid, Process};
use crate::text;

const CAP_DAC_OVERRIDE: u64 = 1 << 1;

pub(super) fn entry(pid: Pid, name: impl AsRef<Path>) -> PathBuf {
    Path::new(&format!("/proc/{pid}")).join(name)
}

fn stat(id: Pid) -> Option<Stat> {
    Stat::from_file(entry(id, format!("task/{id}/stat"))).ok()
}

fn status(id: Pid) -> Option<Status> {
    // A thread's name can be any bytes.
    Status::from_read(String::from_utf8_lossy(&fs::read(entry(id, "status")).ok()?).as_bytes()).ok()
}

/// A process, or one thread of it.
pub fn process(id: Pid) -> Option<Process> {
    let stat = stat(id)?;
    let birth = Moment::of_birth(stat.starttime, id);
    Some(Process { parent: stat.ppid, group: stat.pgrp, is_stopped: stat.state == 'T', birth })
}

pub(super) fn numbers_in(directory: impl AsRef<Path>) -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn all_processes() -> Vec<Pid> {
    numbers_in("/proc").collect()
}

pub fn process_of_thread(tid: Pid) -> Option<Pid> {
    // Most callers are a main thread, which this shows far more quickly than /proc does.
    // SAFETY: `tgkill` takes no pointer, and signal 0 is not sent.
    if unsafe { libc::syscall(libc::SYS_tgkill, tid, tid, 0) } == 0 {
        return Some(tid);
    }
    let status = fs::read(entry(tid, "status")).ok()?;
    field(&status, "Tgid:")?.parse().ok()
}

/// The rest of the line that starts with this label.
fn field<'a>(content: &'a [u8], label: &str) -> Option<&'a str> {
    let rest = content.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(label.as_bytes()))?;
    str::from_utf8(rest.trim_ascii()).ok()
}

/// Our number for a thread that its own PID namespace calls `inner`.
pub fn thread_called(pid: Pid, inner: Pid) -> Option<Pid> {
    let is_it = |&tid: &Pid| status(tid).and_then(|status| status.nspid).is_some_and(|ids| ids.last() == Some(&inner));
    numbers_in(entry(pid, "task")).find(is_it)
}

fn words(pid: Pid, name: &str) -> Vec<Vec<u8>> {
    let content = fs::read(entry(pid, name)).unwrap_or_default();
    let words = content.split_inclusive(|&byte| byte == 0);
    words.map(|word| word.strip_suffix(b"\0").unwrap_or(word).to_vec()).collect()
}

pub fn argv(pid: Pid) -> Vec<String> {
    let mut argv: Vec<_> = words(pid, "cmdline").iter().map(|word| text::of_bytes(word)).collect();
    // A process that has rewritten its title leaves a trail of empty words.
    if argv.ends_with(&[String::new(), String::new()]) {
        argv.retain(|word| !word.is_empty());
    }
    argv
}

/// Each `NAME=value` that a process had at its exec.
pub fn environment(pid: Pid) -> Vec<Vec<u8>> {
    words(pid, "environ")
}

pub fn executable(pid: Pid) -> Option<PathBuf> {
    fs::read_link(entry(pid, "exe")).ok()
}

pub fn has_mapped(pid: Pid, file: &Path) -> bool {
    let maps = fs::read(entry(pid, "maps")).unwrap_or_default();
    maps.split(|&byte| byte == b'\n').any(|line| line.ends_with(text::bytes(file)))
}

pub fn credentials(id: Pid) -> Option<Credentials> {
    let status = status(id)?;
    Some(Credentials {
        real_user: status.ruid,
        user: status.fuid,
        saved_user: status.suid,
        group: status.fgid,
        other_groups: status.groups,
        is_privileged: status.capeff & CAP_DAC_OVERRIDE != 0,
    })
}

pub(super) fn shares_namespace(pid: Pid, kind: &str) -> bool {
    let identity = |pid| fs::metadata(entry(pid, "ns").join(kind)).map(|file| file.ino()).ok();
    identity(pid).is_none_or(|theirs| Some(theirs) == identity(crate::os::own_pid()))
}

pub fn shares_pids(pid: Pid) -> bool {
    shares_namespace(pid, "pid")
}

pub fn shares_network(pid: Pid) -> bool {
    shares_namespace(pid, "net")
}

pub(super) fn shares_mounts(pid: Pid) -> bool {
    shares_namespace(pid, "mnt")
}

/// A number in the description of a descriptor.
pub(super) fn descriptor_field(pid: Pid, descriptor: i32, label: &str) -> Option<i32> {
    field(&fs::read(entry(pid, format!("fdinfo/{descriptor}"))).ok()?, label)?.parse().ok()
}

/// The process behind a pidfd, or behind an open directory of /proc.
pub fn process_behind(pid: Pid, descriptor: i32) -> Option<Pid> {
    let by_directory =
        || fs::read_link(entry(pid, format!("fd/{descriptor}"))).ok()?.file_name()?.to_str()?.parse().ok();
    descriptor_field(pid, descriptor, "Pid:").or_else(by_directory).filter(|&target| target > 0)
}

/// The process at the other end of a connection, and its user.
pub fn peer(socket: impl AsFd) -> Option<(Pid, u32)> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut len = size_of_val(&peer) as libc::socklen_t;
    let socket = std::os::fd::AsRawFd::as_raw_fd(&socket.as_fd());
    // SAFETY: there is room for the answer. rustix can't be used: a peer outside our PID namespace is 0.
    let result =
        unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &raw mut len) };
    (result == 0).then_some((peer.pid, peer.uid))
}

/// Keeps orphans as descendants, so that they stay known as the run's, and readable under Yama.
pub fn adopt_orphans() {
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Whether the run has processes that `wait` does not know of, which a subreaper never has.
pub fn has_orphans() -> bool {
    false
}

/// So that `pkill testfence` reaches only the process that passes signals on.
pub fn name_controller() {
    let _ = rustix::thread::set_name(c"fence-keeper");
}

/// What a process's own PID namespace calls it.
pub(super) fn innermost_id(pid: Pid) -> Option<Pid> {
    status(pid)?.nspid?.last().copied()
}

/// In bytes. A zombie has none.
pub fn resident_memory(pid: Pid) -> u64 {
    StatM::from_file(entry(pid, "statm")).map_or(0, |memory| memory.resident * rustix::param::page_size() as u64)
}

/// In bytes, with each shared page divided among those who share it.
pub fn proportional_memory(pid: Pid) -> u64 {
    let rollup = fs::read(entry(pid, "smaps_rollup")).unwrap_or_default();
    let kibibytes = field(&rollup, "Pss:").and_then(|size| size.strip_suffix(" kB")?.parse::<u64>().ok());
    kibibytes.map_or_else(|| resident_memory(pid), |size| size * 1024)
}
