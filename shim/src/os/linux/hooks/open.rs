//! Opening a descriptor.

use core::ffi::{c_int, c_uint, c_void};

use libc::{AT_FDCWD, O_CREAT, O_RDWR, O_TRUNC, O_WRONLY, mode_t};
use testfence_policy::call::{At, Call, Change};

use super::libc_calls::check_then_call;
use super::{CStrPtr, checked, to_libc};
use crate::buffer::{Buffer, c_string};

/// Where libc keeps the shared memory object or the semaphore of this name.
unsafe fn shared_path<'a>(prefix: &[u8], name: CStrPtr, path: &'a mut Buffer<288>) -> Option<&'a [u8]> {
    // SAFETY: the caller gave libc this as a C string.
    let mut name = unsafe { c_string(name) }?;
    while let [b'/', rest @ ..] = name {
        name = rest;
    }
    path.set(&[b"/dev/shm/", prefix, name])?.as_c_str();
    Some(path.bytes())
}

fn unlink_call(path: &[u8]) -> Call<'_> {
    Call::Change(Change::Unlink, At::cwd(path, false))
}

hooks! {
    fn open | open64 | __open | __open64 (path: CStrPtr, flags: c_int; ... mode: mode_t) -> c_int {
        to_libc(checked::open(AT_FDCWD, path, flags, mode)) as c_int
    }
    fn openat | openat64 (dir: c_int, path: CStrPtr, flags: c_int; ... mode: mode_t) -> c_int {
        to_libc(checked::open(dir, path, flags, mode)) as c_int
    }
    /// The fortified forms must abort if the flags need a mode. libc's own function is called to do that.
    #[not_in_libc_crate]
    fn __open_2 | __open64_2 (path: CStrPtr, flags: c_int) -> c_int {
        if flags & O_CREAT != 0 { real!() } else { to_libc(checked::open(AT_FDCWD, path, flags, 0)) as c_int }
    }
    #[not_in_libc_crate]
    fn __openat_2 | __openat64_2 (dir: c_int, path: CStrPtr, flags: c_int) -> c_int {
        if flags & O_CREAT != 0 { real!() } else { to_libc(checked::open(dir, path, flags, 0)) as c_int }
    }
    fn creat | creat64 (path: CStrPtr, mode: mode_t) -> c_int {
        to_libc(checked::open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode)) as c_int
    }
    #[not_in_libc_crate]
    fn openat2 (dir: c_int, path: CStrPtr, how: *const c_void, len: usize) -> c_int {
        sys!(SYS_openat2, dir, path, how, len)
    }

    fn shm_open (name: CStrPtr, flags: c_int, mode: mode_t) -> c_int {
        let mut path = Buffer::new();
        let call = shared_path(b"", name, &mut path).map(|path| Call::open(AT_FDCWD, path, flags | libc::O_NOFOLLOW));
        check_then_call(call, -1, || real!())
    }
    fn shm_unlink (name: CStrPtr) -> c_int {
        check_then_call(shared_path(b"", name, &mut Buffer::new()).map(unlink_call), -1, || real!())
    }
    fn sem_open (name: CStrPtr, flags: c_int; ... mode: mode_t, value: c_uint) -> *mut libc::sem_t {
        let mut path = Buffer::new();
        let call = shared_path(b"sem.", name, &mut path).map(|path| Call::open(AT_FDCWD, path, flags | O_RDWR));
        check_then_call(call, core::ptr::null_mut(), || real!())
    }
    fn sem_unlink (name: CStrPtr) -> c_int {
        check_then_call(shared_path(b"sem.", name, &mut Buffer::new()).map(unlink_call), -1, || real!())
    }
    #[not_in_libc_crate]
    fn updwtmp | updwtmpx (path: CStrPtr, record: *const c_void) -> () {
        check_then_call(c_string(path).map(|path| Call::open(AT_FDCWD, path, O_WRONLY)), (), || real!())
    }
}
