//! Checks that the kernel has what the lane needs.
//!
//! Each feature is tried, since a version says little: vendors add features to old kernels, and sandboxes take them away.

use std::io;

use crate::os::seccomp::Notifications;
use crate::os::yama;

/// Says why the tests' calls could not be read, if that is so. It needs no filter.
pub(super) fn check_reading() -> Result<(), String> {
    yama::try_reading_a_child().map_err(|error| match (error.raw_os_error(), yama::scope()) {
        (Some(libc::EPERM), Some(scope @ 2..)) => {
            format!("kernel.yama.ptrace_scope is {scope}, which keeps the controller from reading the tests' calls")
        }
        (Some(libc::EPERM | libc::EACCES | libc::ENOSYS), _) => {
            format!("process_vm_readv is refused here, as in some containers: {error}")
        }
        _ => format!("a trial read of a child's memory failed: {error}"),
    })
}

/// Names the first request that this listener does not take.
pub(super) fn check_listener(listener: &Notifications) -> Result<(), String> {
    let lacks = |what: &'static str| move |error: io::Error| format!("seccomp here can't {what}: {error}");
    listener.try_proceeding().map_err(lacks("let a call go on, which came with Linux 5.5"))?;
    // Adapters get their answers as descriptors. Without those, no test would fail for its leak.
    listener.try_returning_a_file().map_err(lacks("give a caller a descriptor, which came with Linux 5.9"))?;
    listener.try_receiving().map_err(lacks("hand a call over"))
}

/// Both checks, for a filter that another process will install and can never take back.
pub fn check_machine() -> Result<(), String> {
    let allow_all =
        libc::sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k: libc::SECCOMP_RET_ALLOW };
    // The trial filter ends with its thread. If none can be installed, that other process finds out and says why.
    let trial = move || Notifications::install(&[allow_all]).map_or(Ok(()), |listener| check_listener(&listener));
    let thread = std::thread::Builder::new().spawn(trial).map_err(|error| format!("a thread can't start: {error}"))?;
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    // A refusal that is the controller's alone does no harm, since the program then reads for it.
    if yama::scope() >= Some(2) { check_reading() } else { Ok(()) }
}
