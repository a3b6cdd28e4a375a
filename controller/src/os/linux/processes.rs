//! Processes and threads.

use std::fmt::Display;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::{fs, io};

use procfs::FromRead;
use procfs::process::{Stat, StatM};

use crate::os::absence::numbers_in;
use crate::os::{Credentials, IfPresent, Moment, Pid, Process, metadata, read_file};
use crate::text;

const CAP_DAC_OVERRIDE: u64 = 1 << 1;
const PF_EXITING: u32 = 4;

pub(super) fn entry(pid: Pid, name: impl AsRef<Path>) -> PathBuf {
    Path::new(&format!("/proc/{pid}")).join(name)
}

/// A file in a process's directory. A thread's name can be any bytes, which procfs would refuse.
pub(super) fn parsed<T: FromRead>(pid: Pid, name: &str) -> io::Result<Option<T>> {
    parsed_by(pid, name, |content| T::from_read(String::from_utf8_lossy(content).as_bytes()))
}

fn parsed_by<T, E: Display>(pid: Pid, name: &str, parse: impl Fn(&[u8]) -> Result<T, E>) -> io::Result<Option<T>> {
    let Some(content) = read_file(entry(pid, name))? else { return Ok(None) };
    match parse(&content) {
        Ok(parsed) => Ok(Some(parsed)),
        // A process that is reaped in the middle of the read can leave it incomplete.
        Err(_) if content.is_empty() || metadata(entry(pid, name))?.is_none() => Ok(None),
        Err(cause) => Err(io::Error::other(format!("can't parse a process's file in /proc: {cause}"))),
    }
}

/// A process, or one thread of it.
pub fn process(id: Pid) -> io::Result<Option<Process>> {
    Ok(parsed(id, &format!("task/{id}/stat"))?.map(|stat: Stat| Process {
        parent: stat.ppid,
        group: stat.pgrp,
        is_stopped: stat.state == 'T',
        is_ending: stat.flags & PF_EXITING != 0,
        birth: Moment::of_birth(stat.starttime, id),
    }))
}

pub fn all_processes() -> io::Result<Vec<Pid>> {
    numbers_in("/proc")
}

pub fn process_of_thread(tid: Pid) -> io::Result<Option<Pid>> {
    /// The last answers from /proc. They are only guesses, which the kernel must confirm, so none can go stale.
    static RECENT: [AtomicI32; 8] = [const { AtomicI32::new(0) }; 8];
    static NEXT_SLOT: AtomicUsize = AtomicUsize::new(0);

    // Most callers are a main thread or belong to a recent process, which this shows far more quickly than /proc does.
    // SAFETY: `tgkill` takes no pointer, and signal 0 is not sent.
    let has_thread = |&pid: &Pid| pid > 0 && unsafe { libc::syscall(libc::SYS_tgkill, pid, tid, 0) } == 0;
    if let Some(pid) = [tid].into_iter().chain(RECENT.iter().map(|slot| slot.load(Relaxed))).find(has_thread) {
        return Ok(Some(pid));
    }
    let found = read_file(entry(tid, "status"))?.and_then(|status| field(&status, "Tgid:")?.parse().ok());
    Ok(found.inspect(|&pid| RECENT[NEXT_SLOT.fetch_add(1, Relaxed) % RECENT.len()].store(pid, Relaxed)))
}

/// The rest of the line that starts with this label.
fn field<'a>(content: &'a [u8], label: &str) -> Option<&'a str> {
    let rest = content.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(label.as_bytes()))?;
    str::from_utf8(rest.trim_ascii()).ok()
}

/// Our number for a thread that its own PID namespace calls `inner`.
pub fn thread_called(pid: Pid, inner: Pid) -> io::Result<Option<Pid>> {
    for tid in numbers_in(entry(pid, "task")).if_present()?.unwrap_or_default() {
        if innermost_id(tid)? == Some(inner) {
            return Ok(Some(tid));
        }
    }
    Ok(None)
}

/// The NUL-terminated strings in one of a process's files. A process that is gone has none.
fn strings(pid: Pid, name: &str) -> io::Result<Vec<Vec<u8>>> {
    let content = read_file(entry(pid, name))?.unwrap_or_default();
    let strings = content.split_inclusive(|&byte| byte == 0);
    Ok(strings.map(|string| string.strip_suffix(b"\0").unwrap_or(string).to_vec()).collect())
}

pub fn argv(pid: Pid) -> io::Result<Vec<String>> {
    let mut argv: Vec<_> = strings(pid, "cmdline")?.iter().map(|word| text::of_bytes(word)).collect();
    // A process that has rewritten its title leaves a trail of empty words.
    if argv.ends_with(&[String::new(), String::new()]) {
        argv.retain(|word| !word.is_empty());
    }
    Ok(argv)
}

/// Each `NAME=value` that a process had at its exec.
pub fn environment(pid: Pid) -> io::Result<Vec<Vec<u8>>> {
    strings(pid, "environ")
}

pub fn executable(pid: Pid) -> io::Result<Option<PathBuf>> {
    fs::read_link(entry(pid, "exe")).if_present()
}

/// Whether a process has made itself private, as a non-dumpable one has, or has changed its user.
pub fn is_private(pid: Pid) -> bool {
    fs::read_link(entry(pid, "cwd")).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

pub fn has_mapped(pid: Pid, file: &Path) -> io::Result<bool> {
    let maps = read_file(entry(pid, "maps"))?.unwrap_or_default();
    Ok(maps.split(|&byte| byte == b'\n').any(|line| line.ends_with(text::bytes(file))))
}

/// The numbers on one line of a process's `status`. procfs would refuse the whole file where it lacks any of Linux's
/// lines, as gVisor's does.
fn numbers<T: FromStr>(status: &[u8], label: &str) -> Option<Vec<T>> {
    field(status, label)?.split_whitespace().map(|number| number.parse().ok()).collect()
}

fn parse_credentials(status: &[u8]) -> Option<Credentials> {
    let [real_user, _, saved_user, user] = numbers(status, "Uid:")?.try_into().ok()?;
    let [_, _, _, group] = numbers(status, "Gid:")?.try_into().ok()?;
    let capabilities = u64::from_str_radix(field(status, "CapEff:")?, 16).ok()?;
    let is_privileged = capabilities & CAP_DAC_OVERRIDE != 0;
    Some(Credentials { real_user, user, saved_user, group, other_groups: numbers(status, "Groups:")?, is_privileged })
}

pub fn credentials(id: Pid) -> io::Result<Option<Credentials>> {
    parsed_by(id, "status", |status| parse_credentials(status).ok_or("it lacks the users, groups or capabilities"))
}

/// A process whose namespaces can't be seen is taken to share ours, which is the stricter guess.
pub(super) fn shares_namespace(pid: Pid, kind: &str) -> io::Result<bool> {
    let identity = |folder: PathBuf| Ok::<_, io::Error>(metadata(folder.join(kind))?.map(|file| file.ino()));
    let Some(theirs) = identity(entry(pid, "ns"))? else { return Ok(true) };
    let own = crate::os::own_pid();
    let ours = identity(entry(own, "ns"))?;
    // gVisor makes up a number for each link, which shows in that one thread's two links differ.
    Ok(Some(theirs) == ours || ours != identity(entry(own, format!("task/{own}/ns")))?)
}

pub fn shares_mounts(pid: Pid) -> io::Result<bool> {
    shares_namespace(pid, "mnt")
}

pub fn shares_pids(pid: Pid) -> io::Result<bool> {
    shares_namespace(pid, "pid")
}

pub fn shares_network(pid: Pid) -> io::Result<bool> {
    shares_namespace(pid, "net")
}

/// A number in the description of a descriptor.
pub(super) fn descriptor_field(pid: Pid, descriptor: i32, label: &str) -> io::Result<Option<i32>> {
    Ok(read_file(entry(pid, format!("fdinfo/{descriptor}")))?.and_then(|info| field(&info, label)?.parse().ok()))
}

/// The flags of an open file, from its description in `fdinfo`.
pub(super) fn open_flags(description: &[u8]) -> Option<i32> {
    i32::from_str_radix(field(description, "flags:")?, 8).ok()
}

/// The process behind a pidfd, or behind an open directory of /proc.
pub fn process_behind(pid: Pid, descriptor: i32) -> io::Result<Option<Pid>> {
    let path = match fs::read_link(entry(pid, format!("fd/{descriptor}"))) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        // Being refused a look is no answer here: the descriptor could stand for any process.
        path => path?,
    };
    let by_directory = || path.file_name()?.to_str()?.parse().ok();
    Ok(descriptor_field(pid, descriptor, "Pid:")?.or_else(by_directory).filter(|&target| target > 0))
}

/// The process at the other end of a connection, and its user.
pub fn peer(socket: impl AsFd) -> io::Result<(Pid, u32)> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut len = size_of_val(&peer) as libc::socklen_t;
    let socket = std::os::fd::AsRawFd::as_raw_fd(&socket.as_fd());
    // SAFETY: there is room for the answer. rustix can't be used: a peer outside our PID namespace is 0.
    let result =
        unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &raw mut len) };
    if result == 0 { Ok((peer.pid, peer.uid)) } else { Err(io::Error::last_os_error()) }
}

/// Keeps orphans as descendants, so that they stay known as the run's, and readable under Yama.
pub fn adopt_orphans() -> io::Result<()> {
    match rustix::process::set_child_subreaper(Some(rustix::process::getpid())) {
        // An emulator may not know this call.
        Err(rustix::io::Errno::INVAL) => Ok(()),
        result => Ok(result?),
    }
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
pub(super) fn innermost_id(pid: Pid) -> io::Result<Option<Pid>> {
    Ok(read_file(entry(pid, "status"))?.and_then(|status| numbers(&status, "NSpid:")?.pop()))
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
