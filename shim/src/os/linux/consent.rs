//! Lets a controller read this process under Yama, where only an ancestor may do so unasked.
//!
//! A process can name only one reader, and can't find out whether it has named one. So the shim names the controller
//! only after a read has been refused: as the program begins, or when the controller looks for a call's test.

use core::ffi::CStr;

use testfence_policy::wire::{CONSENT_FILE, Question};

use super::raw::{self, args};
use super::{Descriptor, ids, read_link};
use crate::buffer::Buffer;
use crate::os::Errno;
use crate::{ask, runs};

/// Names the process at the other end of the socket as this one's reader.
pub fn allow_reading_by_peer(socket: &Descriptor) {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut len = size_of_val(&peer) as libc::socklen_t;
    let args = args![socket.number(), libc::SOL_SOCKET, libc::SO_PEERCRED, &raw mut peer, &raw mut len];
    // SAFETY: there is room for the answer, and this `prctl` takes no pointer.
    unsafe {
        // A peer outside this PID namespace has no number here.
        if raw::call(libc::SYS_getsockopt, args).is_ok() && peer.pid > 0 {
            let _ = raw::call(libc::SYS_prctl, args![libc::PR_SET_PTRACER, peer.pid]);
        }
    }
}

/// Gives consent as the program starts, if a run wants that. A child's leak is traced through its parent, which is then
/// in no call of ours and can't be asked.
pub fn introduce() {
    if is_system_tool() {
        return;
    }
    for run in runs::listed() {
        let mut path = Buffer::new();
        // The file is no symlink, so this error shows that it exists.
        if run.file_path(CONSENT_FILE, &mut path).is_some()
            && read_link(libc::AT_FDCWD, path.as_c_str().as_ptr(), &mut Buffer::new()) == Err(Errno(libc::EINVAL))
        {
            let _ = ask::round_trip(run, ids(), &Question::Introduce);
        }
    }
}

/// Most programs that a run starts are shells and small tools, which have neither a test's name nor a project's line.
fn is_system_tool() -> bool {
    // SAFETY: the kernel gives every program the path that it was started by, as a C string.
    let path = unsafe {
        match libc::getauxval(libc::AT_EXECFN) {
            0 => return false,
            address => CStr::from_ptr(address as *const _).to_bytes(),
        }
    };
    let name = path.strip_prefix(b"/usr").unwrap_or(path).strip_prefix(b"/bin/");
    // Python's scripts have their own paths here, and those of its test runners begin as its own does.
    name.is_some_and(|name| !name.starts_with(b"py"))
}
