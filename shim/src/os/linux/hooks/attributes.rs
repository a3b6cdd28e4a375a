//! Modes, owners, times and extended attributes.

use core::ffi::{c_int, c_uint, c_void};
use core::ptr::null;

use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW, gid_t, mode_t, timespec, timeval, uid_t};
use testfence_policy::call::{At, Call, Change};
use testfence_policy::syscall::{SYS_FILE_SETATTR, SYS_REMOVEXATTRAT, SYS_SETXATTRAT};

use super::libc_calls::check_then_call;
use super::{CStrPtr, checked, fail, to_libc};
use crate::buffer::c_string;
use crate::os::Errno;
use crate::os::linux::raw::args;

/// Describes a `chmod` that does not follow a symlink. Older kernels have no such call, so libc is left to
/// emulate it through /proc.
unsafe fn chmod_of_link(dir: c_int, path: CStrPtr) -> Option<Call<'static>> {
    // SAFETY: the caller gave libc this as a C string.
    Some(Call::Change(Change::Chmod, At::new(dir, unsafe { c_string(path) }?, false)))
}

unsafe fn set_times(dir: c_int, path: CStrPtr, times: Option<[timespec; 2]>, flags: c_int) -> c_int {
    let times = times.as_ref().map_or(null(), |times| times.as_ptr());
    // SAFETY: the caller gave libc this path, and the times are null or two.
    unsafe { sys!(SYS_utimensat, dir, path, times, flags) }
}

unsafe fn in_nanoseconds(times: *const timeval) -> Option<[timespec; 2]> {
    let convert = |time: timeval| timespec { tv_sec: time.tv_sec, tv_nsec: time.tv_usec.saturating_mul(1000) };
    // SAFETY: the caller gave libc this as null or two times.
    unsafe { times.cast::<[timeval; 2]>().as_ref() }.map(|times| times.map(convert))
}

type Bytes = *const c_void;

hooks! {
    fn chmod (path: CStrPtr, mode: mode_t) -> c_int { sys!(SYS_fchmodat, AT_FDCWD, path, mode) }
    fn fchmod (file: c_int, mode: mode_t) -> c_int { sys!(SYS_fchmod, file, mode) }
    #[not_in_libc_crate]
    fn lchmod (path: CStrPtr, mode: mode_t) -> c_int { check_then_call(chmod_of_link(AT_FDCWD, path), -1, || real!()) }
    fn fchmodat (dir: c_int, path: CStrPtr, mode: mode_t, flags: c_int) -> c_int {
        match flags {
            0 => sys!(SYS_fchmodat, dir, path, mode),
            _ => check_then_call(chmod_of_link(dir, path), -1, || real!()),
        }
    }
    #[not_in_libc_crate]
    fn file_setattr (dir: c_int, path: CStrPtr, attributes: Bytes, len: usize, flags: c_uint) -> c_int {
        to_libc(checked::call(SYS_FILE_SETATTR, args![dir, path, attributes, len, flags])) as c_int
    }

    fn chown (path: CStrPtr, user: uid_t, group: gid_t) -> c_int { sys!(SYS_fchownat, AT_FDCWD, path, user, group) }
    fn fchown (file: c_int, user: uid_t, group: gid_t) -> c_int { sys!(SYS_fchown, file, user, group) }
    fn lchown (path: CStrPtr, user: uid_t, group: gid_t) -> c_int {
        sys!(SYS_fchownat, AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW)
    }
    fn fchownat (dir: c_int, path: CStrPtr, user: uid_t, group: gid_t, flags: c_int) -> c_int {
        sys!(SYS_fchownat, dir, path, user, group, flags)
    }

    fn utime (path: CStrPtr, times: *const libc::utimbuf) -> c_int {
        let seconds = times.as_ref().map(|times| [times.actime, times.modtime]);
        set_times(AT_FDCWD, path, seconds.map(|seconds| seconds.map(|tv_sec| timespec { tv_sec, tv_nsec: 0 })), 0)
    }
    fn utimes (path: CStrPtr, times: *const timeval) -> c_int { set_times(AT_FDCWD, path, in_nanoseconds(times), 0) }
    fn lutimes (path: CStrPtr, times: *const timeval) -> c_int {
        set_times(AT_FDCWD, path, in_nanoseconds(times), AT_SYMLINK_NOFOLLOW)
    }
    fn futimes (file: c_int, times: *const timeval) -> c_int { set_times(file, null(), in_nanoseconds(times), 0) }
    #[not_in_libc_crate]
    fn futimesat (dir: c_int, path: CStrPtr, times: *const timeval) -> c_int {
        set_times(dir, path, in_nanoseconds(times), 0)
    }
    fn futimens (file: c_int, times: *const timespec) -> c_int {
        if file < 0 { fail(Errno(libc::EBADF), -1) } else { sys!(SYS_utimensat, file, 0, times) }
    }
    fn utimensat (dir: c_int, path: CStrPtr, times: *const timespec, flags: c_int) -> c_int {
        match path.is_null() && crate::os::linux::process::is_glibc() {
            true => fail(Errno(libc::EINVAL), -1),
            false => sys!(SYS_utimensat, dir, path, times, flags),
        }
    }

    fn setxattr (path: CStrPtr, name: CStrPtr, value: Bytes, len: usize, flags: c_int) -> c_int {
        sys!(SYS_setxattr, path, name, value, len, flags)
    }
    fn lsetxattr (path: CStrPtr, name: CStrPtr, value: Bytes, len: usize, flags: c_int) -> c_int {
        sys!(SYS_lsetxattr, path, name, value, len, flags)
    }
    fn fsetxattr (file: c_int, name: CStrPtr, value: Bytes, len: usize, flags: c_int) -> c_int {
        sys!(SYS_fsetxattr, file, name, value, len, flags)
    }
    #[not_in_libc_crate]
    fn setxattrat (dir: c_int, path: CStrPtr, flags: c_uint, name: CStrPtr, value: Bytes, len: usize) -> c_int {
        to_libc(checked::call(SYS_SETXATTRAT, args![dir, path, flags, name, value, len])) as c_int
    }
    fn removexattr (path: CStrPtr, name: CStrPtr) -> c_int { sys!(SYS_removexattr, path, name) }
    fn lremovexattr (path: CStrPtr, name: CStrPtr) -> c_int { sys!(SYS_lremovexattr, path, name) }
    fn fremovexattr (file: c_int, name: CStrPtr) -> c_int { sys!(SYS_fremovexattr, file, name) }
    #[not_in_libc_crate]
    fn removexattrat (dir: c_int, path: CStrPtr, flags: c_uint, name: CStrPtr) -> c_int {
        to_libc(checked::call(SYS_REMOVEXATTRAT, args![dir, path, flags, name])) as c_int
    }
}
