//! Making, moving and removing directory entries.

use core::ffi::{c_int, c_uint};

use libc::{AT_FDCWD, AT_REMOVEDIR, S_IFIFO, dev_t, mode_t, off_t};
use testfence_policy::syscall::SYS_RENAMEAT;

use super::{CStrPtr, checked, fail, to_libc};
use crate::os::Errno;
use crate::os::linux::raw::args;

unsafe fn make_node(dir: c_int, path: CStrPtr, mode: mode_t, device: dev_t) -> c_int {
    match u32::try_from(device) {
        // SAFETY: the caller gave libc this as a C string.
        Ok(device) => unsafe { sys!(SYS_mknodat, dir, path, mode, device) },
        Err(_) => fail(Errno(libc::EINVAL), -1),
    }
}

hooks! {
    fn truncate | truncate64 (path: CStrPtr, len: off_t) -> c_int { sys!(SYS_truncate, path, len) }

    fn unlink (path: CStrPtr) -> c_int { sys!(SYS_unlinkat, AT_FDCWD, path) }
    fn unlinkat (dir: c_int, path: CStrPtr, flags: c_int) -> c_int { sys!(SYS_unlinkat, dir, path, flags) }
    fn rmdir (path: CStrPtr) -> c_int { sys!(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR) }
    fn remove (path: CStrPtr) -> c_int {
        match checked::call(libc::SYS_unlinkat, args![AT_FDCWD, path]) {
            Err(Errno(libc::EISDIR)) => sys!(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR),
            result => to_libc(result) as c_int,
        }
    }

    fn mkdir (path: CStrPtr, mode: mode_t) -> c_int { sys!(SYS_mkdirat, AT_FDCWD, path, mode) }
    fn mkdirat (dir: c_int, path: CStrPtr, mode: mode_t) -> c_int { sys!(SYS_mkdirat, dir, path, mode) }
    fn mkfifo (path: CStrPtr, mode: mode_t) -> c_int { make_node(AT_FDCWD, path, mode | S_IFIFO, 0) }
    fn mkfifoat (dir: c_int, path: CStrPtr, mode: mode_t) -> c_int { make_node(dir, path, mode | S_IFIFO, 0) }
    fn mknod (path: CStrPtr, mode: mode_t, device: dev_t) -> c_int { make_node(AT_FDCWD, path, mode, device) }
    fn mknodat (dir: c_int, path: CStrPtr, mode: mode_t, device: dev_t) -> c_int { make_node(dir, path, mode, device) }
    #[not_in_libc_crate]
    fn __xmknod (_version: c_int, path: CStrPtr, mode: mode_t, device: *const dev_t) -> c_int {
        make_node(AT_FDCWD, path, mode, *device)
    }
    #[not_in_libc_crate]
    fn __xmknodat (_version: c_int, dir: c_int, path: CStrPtr, mode: mode_t, device: *const dev_t) -> c_int {
        make_node(dir, path, mode, *device)
    }

    fn rename (from: CStrPtr, to: CStrPtr) -> c_int {
        to_libc(checked::call(SYS_RENAMEAT, args![AT_FDCWD, from, AT_FDCWD, to])) as c_int
    }
    fn renameat (from_dir: c_int, from: CStrPtr, to_dir: c_int, to: CStrPtr) -> c_int {
        to_libc(checked::call(SYS_RENAMEAT, args![from_dir, from, to_dir, to])) as c_int
    }
    fn renameat2 (from_dir: c_int, from: CStrPtr, to_dir: c_int, to: CStrPtr, flags: c_uint) -> c_int {
        sys!(SYS_renameat2, from_dir, from, to_dir, to, flags)
    }

    fn link (from: CStrPtr, to: CStrPtr) -> c_int { sys!(SYS_linkat, AT_FDCWD, from, AT_FDCWD, to) }
    fn linkat (from_dir: c_int, from: CStrPtr, to_dir: c_int, to: CStrPtr, flags: c_int) -> c_int {
        sys!(SYS_linkat, from_dir, from, to_dir, to, flags)
    }
    fn symlink (target: CStrPtr, path: CStrPtr) -> c_int { sys!(SYS_symlinkat, target, AT_FDCWD, path) }
    fn symlinkat (target: CStrPtr, dir: c_int, path: CStrPtr) -> c_int { sys!(SYS_symlinkat, target, dir, path) }
}
