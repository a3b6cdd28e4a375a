//! Signals, variables and exits.

use core::ffi::c_int;

use libc::pid_t;
use testfence_policy::call::{Call, Recipient};
use testfence_policy::table::feature;

use super::Text;
use crate::buffer::c_text;
use crate::environ::{self, with_scratch};
use crate::{guard, runs};

fn signalling(pid: pid_t, signal: c_int) -> Option<Call<'static>> {
    (signal != 0).then_some(Call::Signal(Recipient::Pid(pid), signal))
}

fn tell_of_variable(name: &[u8], value: &[u8]) {
    let len = name.len() + 1 + value.len();
    with_scratch(len, |scratch| {
        let bytes = name.iter().chain(b"=").chain(value);
        // SAFETY: the scratch has room for `len` bytes, and all are written before they are read.
        let entry = unsafe {
            bytes.enumerate().for_each(|(index, &byte)| scratch.add(index).write(byte));
            core::slice::from_raw_parts(scratch, len)
        };
        guard::tell(&Call::SetVariable(entry));
    });
}

checked! {
    fn "kill" (pid: pid_t, signal: c_int) => signalling(pid, signal);
    /// It refuses group 1 by itself.
    fn "killpg" (group: pid_t, signal: c_int) => signalling(group.wrapping_neg(), signal).filter(|_| group != 1);
}

hooks! {
    fn "setenv" (name: Text, value: Text, replace: c_int) -> c_int {
        if runs::any_has(feature::WATCHED_VARIABLES)
            && let (Some(name), Some(value)) = (c_text(name), c_text(value))
            && (replace != 0 || environ::get(name).is_none())
        {
            tell_of_variable(name, value);
        }
        real!()
    }
    fn "putenv" | "unsetenv" (entry: Text) -> c_int {
        if let Some(entry) = c_text(entry) {
            guard::tell(&Call::SetVariable(entry));
        }
        real!()
    }

    fn "_exit" (status: c_int) -> () { real(guard::failure_at_exit().unwrap_or(status)) }
}
