//! Processes. A thread's id, which the shim makes up, stands for its process.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use testfence_policy::darwin::{original_of, process_of};

use super::portable::records;
use super::{kernel, orphans};
use crate::os::{Credentials, Pid, Process, own_pid};
use crate::text;

/// Without this argument, a process that has exited is not found even before it is reaped.
const ZOMBIES_TOO: u64 = 1;

/// A time at which a process may have been born, to the microsecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(SystemTime::now())
    }

    /// Whether this birth came after that moment.
    pub fn is_after(self, other: Self) -> bool {
        self > other
    }

    pub fn since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).unwrap_or_default()
    }

    pub(super) fn age(self) -> Duration {
        Self::now().since(self)
    }
}

/// The short record is the one that anybody may read.
fn summary(id: Pid) -> io::Result<Option<libc::proc_bsdshortinfo>> {
    kernel::if_there(kernel::record(process_of(id), ZOMBIES_TOO))
}

/// As the kernel has it. Another user's process counts as older than any run.
pub(super) fn unadopted(id: Pid) -> io::Result<Option<Process>> {
    let Some(summary) = summary(id)? else { return Ok(None) };
    let age = kernel::record::<libc::proc_bsdinfo>(process_of(id), ZOMBIES_TOO)
        .map(|full| Duration::from_secs(full.pbi_start_tvsec) + Duration::from_micros(full.pbi_start_tvusec));
    Ok(Some(Process {
        is_ending: summary.pbsi_status == libc::SZOMB,
        parent: summary.pbsi_ppid as Pid,
        group: summary.pbsi_pgid as Pid,
        is_stopped: summary.pbsi_status == libc::SSTOP,
        birth: Moment(SystemTime::UNIX_EPOCH + age.unwrap_or_default()),
    }))
}

/// A process, or one thread of it. One of the run's orphans has this process for its parent.
pub fn process(id: Pid) -> io::Result<Option<Process>> {
    let Some(process) = unadopted(id)? else { return Ok(None) };
    let parent = if orphans::is_ours(process_of(id), &process) { own_pid() } else { process.parent };
    Ok(Some(Process { parent, ..process }))
}

pub fn all_processes() -> io::Result<Vec<Pid>> {
    // SAFETY: with no buffer it only counts them.
    let count = unsafe { libc::proc_listallpids(std::ptr::null_mut(), 0) };
    let mut pids: Vec<Pid> = vec![0; count.max(0) as usize + 256];
    // SAFETY: the buffer has this length.
    unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&*pids) as i32) };
    pids.retain(|&pid| pid > 0);
    // This process at least is always there.
    if pids.is_empty() { Err(io::Error::last_os_error()) } else { Ok(pids) }
}

pub fn process_of_thread(tid: Pid) -> io::Result<Option<Pid>> {
    Ok(Some(process_of(tid)))
}

/// With no PID namespaces, an id is the same to everybody.
pub fn thread_called(_pid: Pid, inner: Pid) -> io::Result<Option<Pid>> {
    Ok(Some(inner))
}

fn arguments(pid: Pid) -> [Vec<Vec<u8>>; 2] {
    let block = kernel::sysctl(&mut [libc::CTL_KERN, libc::KERN_PROCARGS2, pid]);
    block.and_then(|block| records::arguments(&block)).unwrap_or_default()
}

pub fn argv(pid: Pid) -> io::Result<Vec<String>> {
    let [words, _] = arguments(pid);
    Ok(words.iter().map(|word| text::of_bytes(word)).collect())
}

/// Each `NAME=value` that a process had at its exec. A protected program's are hidden.
pub fn environment(pid: Pid) -> io::Result<Vec<Vec<u8>>> {
    let [_, variables] = arguments(pid);
    Ok(variables)
}

/// A twin counts as its original, for rules and reports.
pub fn executable(pid: Pid) -> io::Result<Option<PathBuf>> {
    let mut path = vec![0_u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the buffer has this length.
    let len = unsafe { libc::proc_pidpath(pid, path.as_mut_ptr().cast(), path.len() as u32) };
    path.truncate(len.max(0) as usize);
    Ok((len > 0).then(|| text::path(original_of(&path).unwrap_or(&path)).to_owned()))
}

pub fn has_mapped(pid: Pid, file: &Path) -> io::Result<bool> {
    let from = |address| kernel::record::<libc::proc_regionwithpathinfo>(pid, address).ok();
    let mut regions = std::iter::successors(from(0), |region| {
        from(region.prp_prinfo.pri_address.checked_add(region.prp_prinfo.pri_size.max(1))?)
    });
    Ok(regions.any(|region| kernel::path_in(&region.prp_vip) == file))
}

/// Only the primary group can be read. The user's others are this process's too.
pub fn credentials(id: Pid) -> io::Result<Option<Credentials>> {
    let Some(summary) = summary(id)? else { return Ok(None) };
    let is_us = summary.pbsi_uid == rustix::process::geteuid().as_raw();
    let others = if is_us { rustix::process::getgroups()? } else { Vec::new() };
    Ok(Some(Credentials {
        real_user: summary.pbsi_ruid,
        user: summary.pbsi_uid,
        saved_user: summary.pbsi_svuid,
        group: summary.pbsi_gid,
        other_groups: others.iter().map(|group| group.as_raw()).collect(),
        is_privileged: summary.pbsi_uid == 0,
    }))
}

pub fn shares_pids(_pid: Pid) -> io::Result<bool> {
    Ok(true)
}

pub fn shares_network(_pid: Pid) -> io::Result<bool> {
    Ok(true)
}

/// No descriptor stands for a process.
pub fn process_behind(_pid: Pid, _descriptor: i32) -> io::Result<Option<Pid>> {
    Ok(None)
}

/// The process at the other end of a connection, and its user.
pub fn peer(socket: impl AsFd) -> io::Result<(Pid, u32)> {
    let socket = socket.as_fd().as_raw_fd();
    let (mut pid, mut len, mut user, mut group) = (0, size_of::<Pid>() as libc::socklen_t, 0, 0);
    // SAFETY: there is room for each answer.
    let is_known = unsafe {
        libc::getsockopt(socket, libc::SOL_LOCAL, libc::LOCAL_PEERPID, (&raw mut pid).cast(), &raw mut len) == 0
            && libc::getpeereid(socket, &raw mut user, &raw mut group) == 0
    };
    if is_known { Ok((pid, user)) } else { Err(io::Error::last_os_error()) }
}

/// A process can't change the name that `pkill` sees.
pub fn name_controller() {}

/// In bytes. A zombie has none.
pub fn resident_memory(pid: Pid) -> u64 {
    kernel::record::<libc::proc_taskinfo>(pid, 0).map_or(0, |task| task.pti_resident_size)
}

/// In bytes: what the system charges to a process, which leaves out the pages that libraries share.
pub fn proportional_memory(pid: Pid) -> u64 {
    let mut usage = std::mem::MaybeUninit::<libc::rusage_info_v0>::zeroed();
    // SAFETY: there is room for this version of the answer, and all zeros is one too.
    unsafe {
        libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V0, usage.as_mut_ptr().cast());
        usage.assume_init().ri_phys_footprint
    }
}

pub fn shares_mounts(_pid: Pid) -> io::Result<bool> {
    Ok(true)
}
