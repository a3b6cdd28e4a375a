//! Signals, variables and exits.

use core::ffi::{c_char, c_int};

use libc::pid_t;
use testfence_policy::call::{Call, Recipient};

use super::Text;
use crate::buffer::c_text;
use crate::{guard, variables};

fn signalling(pid: pid_t, signal: c_int) -> Option<Call<'static>> {
    (signal != 0).then_some(Call::Signal(Recipient::Pid(pid), signal))
}

checked! {
    fn kill (pid: pid_t, signal: c_int) => signalling(pid, signal);
    /// It refuses group 1 by itself.
    fn killpg (group: pid_t, signal: c_int) => signalling(group.wrapping_neg(), signal).filter(|_| group != 1);
}

hooks! {
    fn setenv (name: Text, value: Text, replace: c_int) -> c_int {
        if let (Some(name), Some(value)) = (c_text(name), c_text(value)) {
            variables::before_setenv(name, value, replace != 0);
        }
        real!()
    }
    fn unsetenv (name: Text) -> c_int {
        if let Some(name) = c_text(name) {
            variables::before_unsetenv(name);
        }
        real!()
    }
    fn putenv (entry: *mut c_char) -> c_int {
        if let Some(entry) = c_text(entry) {
            variables::before_putenv(entry);
        }
        real!()
    }

    fn _exit (status: c_int) -> ! { real(guard::failure_at_exit().unwrap_or(status)) }
}
