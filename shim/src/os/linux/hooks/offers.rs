//! Lets an adapter send a message through `access`, which can succeed. An `open` of a message always fails, and
//! in Python the exception costs more than the message.

use core::ffi::c_int;

use testfence_policy::message::{OFFER_MODE, RESERVED};

use super::{CStrPtr, to_libc};
use crate::buffer::c_string;
use crate::guard;
use crate::os::linux::raw::{self, args};

hooks! {
    fn access (path: CStrPtr, mode: c_int) -> c_int {
        if mode == OFFER_MODE
            && let Some(message) = c_string(path).and_then(|path| path.strip_prefix(RESERVED))
            && guard::handle_locally(message)
        {
            return 0;
        }
        // This makes exactly the call that libc would, since a program's own seccomp filter may allow no other.
        #[cfg(target_arch = "x86_64")]
        let result = raw::call(libc::SYS_access, args![path, mode]);
        #[cfg(target_arch = "aarch64")]
        let result = raw::call(libc::SYS_faccessat, args![libc::AT_FDCWD, path, mode]);
        to_libc(result) as c_int
    }
}
