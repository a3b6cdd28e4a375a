//! Finds out whose memory this process may read. Yama limits that, and so can SELinux, AppArmor and seccomp.

use std::io;

use rustix::process::{Signal, WaitOptions, getppid, kill_process, waitpid};
use rustix::thread::CapabilitySet;

use super::seccomp::read_memory;
use crate::os::{Pid, own_pid, read_file};

/// The value of `kernel.yama.ptrace_scope`. `None` if there is no Yama, or the setting can't be seen.
pub fn scope() -> Option<u8> {
    let setting = read_file("/proc/sys/kernel/yama/ptrace_scope").ok()??;
    str::from_utf8(setting.trim_ascii()).ok()?.parse().ok()
}

/// Whether a process that is no descendant of this one can be read only once it has allowed that.
pub fn needs_consent() -> bool {
    let is_exempt =
        || rustix::thread::capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_PTRACE));
    scope() == Some(1) && !is_exempt()
}

/// Tries a read. The kernel checks the permission before the address, so no mapped address need be known.
pub fn try_reading(pid: Pid) -> io::Result<()> {
    match read_memory(pid, 0, &mut [0]) {
        Err(error) if error.raw_os_error() != Some(libc::EFAULT) => Err(error),
        _ => Ok(()),
    }
}

/// Checks that the processes which this one starts can be read. It starts one to try only where there is doubt.
pub fn try_reading_a_child() -> io::Result<()> {
    // Whatever forbids reading a child forbids reading the parent too. Scope 1 forbids only the second, and logs it.
    let stand_in = if scope() == Some(1) { Some(own_pid()) } else { getppid().map(|pid| pid.as_raw_pid()) };
    if stand_in.is_some_and(|pid| try_reading(pid).is_ok()) {
        return Ok(());
    }
    let parent = own_pid();
    // SAFETY: the child makes only async-signal-safe calls, and never returns.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: none of these calls takes a pointer.
        0 => unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            while libc::getppid() == parent {
                libc::pause();
            }
            libc::_exit(0)
        },
        child => child,
    };
    let result = try_reading(child);
    if let Some(child) = rustix::process::Pid::from_raw(child) {
        kill_process(child, Signal::KILL)?;
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
    }
    result
}
