//! Sizes, modes, owners, flags, times and extended attributes.

use core::ffi::{c_int, c_uint, c_void};

use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW, FSOPT_NOFOLLOW, XATTR_NOFOLLOW, attrlist, gid_t, mode_t, off_t, uid_t};
use testfence_policy::call::Change::{self, Chmod, Chown, RemoveXattr, SetXattr, Times, Truncate};
use testfence_policy::call::{At, Call};

use super::{CStrPtr, Pointer, at, change};
use crate::buffer::is_readable;

unsafe fn on_path<'a>(kind: Change, path: CStrPtr, follow: bool) -> Option<Call<'a>> {
    // SAFETY: the caller gave libc this as a C string.
    change(kind, unsafe { at(AT_FDCWD, path, follow) })
}

unsafe fn on_flagged<'a>(kind: Change, dir: c_int, path: CStrPtr, flags: c_int) -> Option<Call<'a>> {
    // SAFETY: the caller gave libc this as a C string.
    change(kind, unsafe { at(dir, path, flags & AT_SYMLINK_NOFOLLOW == 0) })
}

fn on_descriptor(kind: Change, file: c_int) -> Option<Call<'static>> {
    change(kind, (file >= 0).then(|| At::descriptor(file)))
}

/// The change that `setattrlist` comes closest to.
unsafe fn kind_of(list: Pointer) -> Change {
    // SAFETY: the caller gave libc this as a list of attributes.
    let common = if is_readable(list as usize) { unsafe { (*list.cast::<attrlist>()).commonattr } } else { 0 };
    match common {
        _ if common & (libc::ATTR_CMN_OWNERID | libc::ATTR_CMN_GRPID) != 0 => Chown,
        _ if common & (libc::ATTR_CMN_ACCESSMASK | libc::ATTR_CMN_FLAGS) != 0 => Chmod,
        _ if common & (libc::ATTR_CMN_CRTIME | libc::ATTR_CMN_MODTIME | libc::ATTR_CMN_ACCTIME) != 0 => Times,
        _ => SetXattr,
    }
}

checked! {
    fn truncate (path: CStrPtr, len: off_t) => on_path(Truncate, path, true);

    fn chmod (path: CStrPtr, mode: mode_t) => on_path(Chmod, path, true);
    fn fchmod (file: c_int, mode: mode_t) => on_descriptor(Chmod, file);
    fn fchmodat (dir: c_int, path: CStrPtr, mode: mode_t, flags: c_int) => on_flagged(Chmod, dir, path, flags);
    fn chflags (path: CStrPtr, flags: u32) => on_path(Chmod, path, true);
    fn fchflags (file: c_int, flags: u32) => on_descriptor(Chmod, file);
    /// Behind `chmodx_np`, `acl_set_file` and their kin.
    #[not_in_libc_crate]
    fn __chmod_extended (path: CStrPtr, user: uid_t, group: gid_t, mode: c_int, list: Pointer) =>
        on_path(Chmod, path, true);
    #[not_in_libc_crate]
    fn __fchmod_extended (file: c_int, user: uid_t, group: gid_t, mode: c_int, list: Pointer) =>
        on_descriptor(Chmod, file);

    fn chown (path: CStrPtr, user: uid_t, group: gid_t) => on_path(Chown, path, true);
    fn lchown (path: CStrPtr, user: uid_t, group: gid_t) => on_path(Chown, path, false);
    fn fchown (file: c_int, user: uid_t, group: gid_t) => on_descriptor(Chown, file);
    fn fchownat (dir: c_int, path: CStrPtr, user: uid_t, group: gid_t, flags: c_int) =>
        on_flagged(Chown, dir, path, flags);

    fn utimes (path: CStrPtr, times: *const libc::timeval) => on_path(Times, path, true);
    fn futimes (file: c_int, times: *const libc::timeval) => on_descriptor(Times, file);
    fn futimens (file: c_int, times: *const libc::timespec) => on_descriptor(Times, file);
    fn utimensat (dir: c_int, path: CStrPtr, times: *const libc::timespec, flags: c_int) =>
        on_flagged(Times, dir, path, flags);

    /// Also behind `lchmod`, `lchflags` and `lutimes`.
    fn setattrlist (path: CStrPtr, list: Pointer, values: Pointer, len: usize, options: c_uint) =>
        on_path(kind_of(list), path, options & FSOPT_NOFOLLOW == 0);
    fn fsetattrlist (file: c_int, list: Pointer, values: Pointer, len: usize, options: c_uint) =>
        on_descriptor(kind_of(list), file);
    fn setattrlistat (dir: c_int, path: CStrPtr, list: Pointer, values: Pointer, len: usize, options: u32) =>
        change(kind_of(list), at(dir, path, options & FSOPT_NOFOLLOW == 0));

    fn setxattr (path: CStrPtr, name: CStrPtr, value: *const c_void, len: usize, position: u32, options: c_int) =>
        on_path(SetXattr, path, options & XATTR_NOFOLLOW == 0);
    fn fsetxattr (file: c_int, name: CStrPtr, value: *const c_void, len: usize, position: u32, options: c_int) =>
        on_descriptor(SetXattr, file);
    fn removexattr (path: CStrPtr, name: CStrPtr, options: c_int) =>
        on_path(RemoveXattr, path, options & XATTR_NOFOLLOW == 0);
    fn fremovexattr (file: c_int, name: CStrPtr, options: c_int) => on_descriptor(RemoveXattr, file);
}
