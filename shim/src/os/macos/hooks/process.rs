//! Signals, variables and exits.

use core::ffi::{c_char, c_int};

use libc::pid_t;
use testfence_policy::call::{Call, Recipient};

use super::CStrPtr;
use crate::{guard, variables};

fn signal_call(pid: pid_t, signal: c_int) -> Option<Call<'static>> {
    (signal != 0).then_some(Call::Signal(Recipient::Pid(pid), signal))
}

checked! {
    fn kill (pid: pid_t, signal: c_int) => signal_call(pid, signal);
    /// libc refuses group 1 by itself.
    fn killpg (group: pid_t, signal: c_int) =>
        if group == 1 { None } else { signal_call(group.wrapping_neg(), signal) };
}

hooks! {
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

    fn _exit (status: c_int) -> ! { real(guard::exit_status_override().unwrap_or(status)) }
}
