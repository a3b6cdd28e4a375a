//! Signals, mounts, variables, exits and `syscall`.

use core::ffi::{c_char, c_int, c_long, c_uint, c_ulong, c_void};

use libc::pid_t;
use testfence_policy::call::{Call, Recipient};
use testfence_policy::syscall::{SYS_FCHROOT, is_checked};

use super::libc_calls::check_then_call;
use super::{CStrPtr, checked, fail, to_libc};
use crate::os::Errno;
use crate::os::linux::{process, raw};
use crate::{guard, runs, variables};

/// Handles a return from `main`, which passes through no hook.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn at_exit() {
        if let Some(status) = guard::exit_status_override() {
            // SAFETY: a null stream flushes them all.
            unsafe { libc::fflush(core::ptr::null_mut()) };
            process::exit(status);
        }
    }
    at_exit
};

hooks! {
    fn kill (pid: pid_t, signal: c_int) -> c_int { sys!(SYS_kill, pid, signal) }
    fn killpg (group: pid_t, signal: c_int) -> c_int {
        if group < 0 { fail(Errno(libc::EINVAL), -1) } else { sys!(SYS_kill, -group, signal) }
    }
    fn tgkill (pid: pid_t, thread: pid_t, signal: c_int) -> c_int { sys!(SYS_tgkill, pid, thread, signal) }
    #[not_in_libc_crate]
    fn pidfd_send_signal (pidfd: c_int, signal: c_int, info: *const c_void, flags: c_uint) -> c_int {
        sys!(SYS_pidfd_send_signal, pidfd, signal, info, flags)
    }
    fn sigqueue (pid: pid_t, signal: c_int, value: libc::sigval) -> c_int {
        check_then_call((signal != 0).then_some(Call::Signal(Recipient::Pid(pid), signal)), -1, || real!())
    }

    fn chroot (path: CStrPtr) -> c_int { sys!(SYS_chroot, path) }
    #[not_in_libc_crate]
    fn fchroot (dir: c_int, flags: c_uint) -> c_int {
        to_libc(checked::call(SYS_FCHROOT, raw::args![dir, flags])) as c_int
    }
    #[not_in_libc_crate]
    fn pivot_root (new: CStrPtr, old: CStrPtr) -> c_int { sys!(SYS_pivot_root, new, old) }
    fn setns (namespace: c_int, kind: c_int) -> c_int { sys!(SYS_setns, namespace, kind) }
    fn mount (source: CStrPtr, target: CStrPtr, kind: CStrPtr, flags: c_ulong, data: *const c_void) -> c_int {
        sys!(SYS_mount, source, target, kind, flags, data)
    }
    fn move_mount (from_dir: c_int, from: CStrPtr, to_dir: c_int, to: CStrPtr, flags: c_uint) -> c_int {
        sys!(SYS_move_mount, from_dir, from, to_dir, to, flags)
    }

    fn setenv (name: CStrPtr, value: CStrPtr, replace: c_int) -> c_int {
        variables::before_setenv(name, value, replace);
        real!()
    }
    fn unsetenv (name: CStrPtr) -> c_int {
        variables::before_unsetenv(name);
        real!()
    }
    fn putenv (entry: *mut c_char) -> c_int {
        variables::before_putenv(entry);
        real!()
    }
    fn clearenv () -> c_int {
        variables::before_clearenv();
        real!()
    }

    /// Maps the tables before the fork, so that each child need not map them again on its way to an exec.
    fn fork () -> pid_t {
        runs::active().for_each(drop);
        real!()
    }
    fn _exit | _Exit (status: c_int) -> ! { process::exit(guard::exit_status_override().unwrap_or(status)) }

    fn syscall (number: c_long; ... a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> c_long {
        let args = [a, b, c, d, e, f];
        to_libc(if is_checked(number) { checked::call(number, args) } else { raw::call(number, args) }) as c_long
    }
}
