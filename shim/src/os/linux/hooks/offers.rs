//! A way to speak to the controller that need not fail. In Python, a failed `open` costs more than the rest.

use core::ffi::c_int;

use testfence_policy::message::{OFFER_MODE, RESERVED};

use super::{Text, finish};
use crate::buffer::c_text;
use crate::guard;
use crate::os::linux::raw::{self, args};

hooks! {
    fn access (path: Text, mode: c_int) -> c_int {
        if mode == OFFER_MODE && c_text(path).and_then(|path| guard::settle(path.strip_prefix(RESERVED)?)).is_some() {
            return 0;
        }
        // The very call that libc makes, since a program's own seccomp filter may allow no other.
        #[cfg(target_arch = "x86_64")]
        let returned = raw::call(libc::SYS_access, args![path, mode]);
        #[cfg(target_arch = "aarch64")]
        let returned = raw::call(libc::SYS_faccessat, args![libc::AT_FDCWD, path, mode]);
        finish(returned) as c_int
    }
}
