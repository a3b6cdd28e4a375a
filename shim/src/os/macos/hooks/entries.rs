//! Making, moving, copying and removing directory entries.

use core::ffi::{c_int, c_uint};

use libc::{AT_FDCWD, O_CREAT, O_NOFOLLOW, O_RDONLY, O_WRONLY, dev_t, gid_t, mode_t, uid_t};
use testfence_policy::call::Change::{self, Chmod, Mkdir, Mknod, Rmdir, Symlink, Unlink};
use testfence_policy::call::{At, Call, Existing};

use super::open::open_call;
use super::{CStrPtr, Pointer, at, change, unless_settled};

const CLONE_NOFOLLOW: u32 = 1; // C: CLONE_NOFOLLOW

unsafe fn entry<'a>(kind: Change, dir: c_int, path: CStrPtr) -> Option<Call<'a>> {
    // SAFETY: the caller gave libc this as a C string.
    change(kind, unsafe { at(dir, path, false) })
}

unsafe fn rename_call<'a>(
    from_dir: c_int,
    from: CStrPtr,
    to_dir: c_int,
    to: CStrPtr,
    flags: c_uint,
) -> Option<Call<'a>> {
    // SAFETY: the caller gave libc these as C strings.
    let (from, to) = unsafe { (at(from_dir, from, false)?, at(to_dir, to, false)?) };
    let existing = if flags & libc::RENAME_EXCL == 0 { Existing::Replace } else { Existing::Keep };
    Some(if flags & libc::RENAME_SWAP == 0 { Call::Rename(from, to, existing) } else { Call::Exchange(from, to) })
}

unsafe fn exchange_call<'a>(one: CStrPtr, other: CStrPtr, follow: bool) -> Option<Call<'a>> {
    // SAFETY: the caller gave libc these as C strings.
    unsafe { Some(Call::Exchange(at(AT_FDCWD, one, follow)?, at(AT_FDCWD, other, follow)?)) }
}

unsafe fn link_call<'a>(from_dir: c_int, from: CStrPtr, to_dir: c_int, to: CStrPtr, follow: bool) -> Option<Call<'a>> {
    // SAFETY: the caller gave libc these as C strings.
    unsafe { Some(Call::Link(at(from_dir, from, follow)?, at(to_dir, to, false)?)) }
}

/// A copy reads its source, and makes a file that shares nothing with it.
unsafe fn read_call<'a>(dir: c_int, path: CStrPtr, no_follow: u32) -> Option<Call<'a>> {
    // SAFETY: the caller gave libc this as a C string.
    unsafe { open_call(dir, path, O_RDONLY | if no_follow == 0 { 0 } else { O_NOFOLLOW }) }
}

unsafe fn create_call<'a>(dir: c_int, path: CStrPtr, no_follow: u32) -> Option<Call<'a>> {
    // SAFETY: the caller gave libc this as a C string.
    unsafe { open_call(dir, path, O_WRONLY | O_CREAT | if no_follow == 0 { 0 } else { O_NOFOLLOW }) }
}

/// Whether `copyfile` writes exactly its target. A tree is checked file by file, as it is copied.
fn copies_one_file(flags: u32) -> bool {
    flags & (libc::COPYFILE_CHECK | libc::COPYFILE_RECURSIVE) == 0
}

checked! {
    fn mkdir (path: CStrPtr, mode: mode_t) => entry(Mkdir, AT_FDCWD, path);
    fn mkdirat (dir: c_int, path: CStrPtr, mode: mode_t) => entry(Mkdir, dir, path);
    fn mknod (path: CStrPtr, mode: mode_t, device: dev_t) => entry(Mknod, AT_FDCWD, path);
    fn mknodat (dir: c_int, path: CStrPtr, mode: mode_t, device: dev_t) => entry(Mknod, dir, path);
    fn mkfifo (path: CStrPtr, mode: mode_t) => entry(Mknod, AT_FDCWD, path);
    fn mkfifoat (dir: c_int, path: CStrPtr, mode: mode_t) => entry(Mknod, dir, path);
    /// Behind `mkdirx_np` and `mkfifox_np`.
    #[not_in_libc_crate]
    fn __mkdir_extended (path: CStrPtr, user: uid_t, group: gid_t, mode: c_int, list: Pointer) =>
        entry(Mkdir, AT_FDCWD, path);
    #[not_in_libc_crate]
    fn __mkfifo_extended (path: CStrPtr, user: uid_t, group: gid_t, mode: c_int, list: Pointer) =>
        entry(Mknod, AT_FDCWD, path);
    fn symlink (target: CStrPtr, path: CStrPtr) => entry(Symlink, AT_FDCWD, path);
    fn symlinkat (target: CStrPtr, dir: c_int, path: CStrPtr) => entry(Symlink, dir, path);

    fn unlink (path: CStrPtr) => entry(Unlink, AT_FDCWD, path);
    fn rmdir (path: CStrPtr) => entry(Rmdir, AT_FDCWD, path);
    fn unlinkat (dir: c_int, path: CStrPtr, flags: c_int) =>
        entry(if flags & libc::AT_REMOVEDIR == 0 { Unlink } else { Rmdir }, dir, path);

    fn clonefile (from: CStrPtr, to: CStrPtr, flags: u32) =>
        read_call(AT_FDCWD, from, flags & CLONE_NOFOLLOW), create_call(AT_FDCWD, to, flags & CLONE_NOFOLLOW);
    fn clonefileat (from_dir: c_int, from: CStrPtr, to_dir: c_int, to: CStrPtr, flags: u32) =>
        read_call(from_dir, from, flags & CLONE_NOFOLLOW), create_call(to_dir, to, flags & CLONE_NOFOLLOW);
    fn fclonefileat (from: c_int, to_dir: c_int, to: CStrPtr, flags: u32) =>
        create_call(to_dir, to, flags & CLONE_NOFOLLOW);
    /// Its own calls are checked too, but it would try a second way after a refusal, or ignore one.
    fn copyfile (from: CStrPtr, to: CStrPtr, state: Pointer, flags: u32) =>
        if copies_one_file(flags) {
            create_call(AT_FDCWD, to, flags & (libc::COPYFILE_NOFOLLOW_DST | libc::COPYFILE_UNLINK))
        } else {
            None
        },
        if copies_one_file(flags) && flags & libc::COPYFILE_MOVE != 0 { entry(Unlink, AT_FDCWD, from) } else { None };
    fn fcopyfile (from: c_int, to: c_int, state: Pointer, flags: u32) =>
        change(Chmod, copies_one_file(flags).then(|| At::descriptor(to)));
}

hooks! {
    /// Unlike Linux's, it follows a symlink.
    fn link (from: CStrPtr, to: CStrPtr) -> c_int {
        unless_settled(link_call(AT_FDCWD, from, AT_FDCWD, to, true), || real!())
    }
    fn linkat (from_dir: c_int, from: CStrPtr, to_dir: c_int, to: CStrPtr, flags: c_int) -> c_int {
        unless_settled(link_call(from_dir, from, to_dir, to, flags & libc::AT_SYMLINK_FOLLOW != 0), || real!())
    }
    fn rename (from: CStrPtr, to: CStrPtr) -> c_int {
        unless_settled(rename_call(AT_FDCWD, from, AT_FDCWD, to, 0), || real!())
    }
    fn renamex_np (from: CStrPtr, to: CStrPtr, flags: c_uint) -> c_int {
        unless_settled(rename_call(AT_FDCWD, from, AT_FDCWD, to, flags), || real!())
    }
    fn renameat (from_dir: c_int, from: CStrPtr, to_dir: c_int, to: CStrPtr) -> c_int {
        unless_settled(rename_call(from_dir, from, to_dir, to, 0), || real!())
    }
    fn renameatx_np (from_dir: c_int, from: CStrPtr, to_dir: c_int, to: CStrPtr, flags: c_uint) -> c_int {
        unless_settled(rename_call(from_dir, from, to_dir, to, flags), || real!())
    }
    #[not_in_libc_crate]
    fn exchangedata (one: CStrPtr, other: CStrPtr, options: c_uint) -> c_int {
        unless_settled(exchange_call(one, other, options & libc::FSOPT_NOFOLLOW == 0), || real!())
    }
}
