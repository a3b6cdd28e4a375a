//! Opening a `FILE` or listing a directory.

use core::ffi::{c_int, c_void};
use core::ptr::null_mut;

use libc::{AT_FDCWD, FILE, O_APPEND, O_CREAT, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY};
use testfence_policy::call::{At, Call, OpenFlags};
use testfence_policy::table::feature;

use super::libc_calls::{check_then_call, without_eintr};
use super::{CStrPtr, checked, fail};
use crate::buffer::c_string;
use crate::os::Descriptor;
use crate::runs;

/// The open flags that a mode stands for, if that open needs a verdict.
unsafe fn flags_of(mode: CStrPtr) -> Option<c_int> {
    // SAFETY: the caller gave libc this as a C string.
    let letters = unsafe { c_string(mode) }?.split(|&byte| byte == b',').next()?;
    let mut flags = match letters.first()? {
        b'r' => O_RDONLY,
        b'w' => O_WRONLY | O_CREAT | O_TRUNC,
        b'a' => O_WRONLY | O_CREAT | O_APPEND,
        _ => return None,
    };
    for letter in letters {
        match letter {
            b'+' => flags = flags & !O_WRONLY | O_RDWR,
            b'x' => flags |= libc::O_EXCL,
            b'e' => flags |= libc::O_CLOEXEC,
            _ => {}
        }
    }
    (OpenFlags(flags).writes() || runs::any_has_feature(feature::READ_ROOTS)).then_some(flags)
}

unsafe fn open_call(path: CStrPtr, mode: CStrPtr) -> Option<Call<'static>> {
    // SAFETY: the caller gave libc these as C strings.
    unsafe { Some(Call::open(AT_FDCWD, c_string(path).filter(|path| !path.is_empty())?, flags_of(mode)?)) }
}

unsafe fn list_call(dir: c_int, path: CStrPtr) -> Option<Call<'static>> {
    // SAFETY: the caller gave libc this as a C string.
    let path = unsafe { c_string(path) }.filter(|path| !path.is_empty())?;
    runs::any_has_feature(feature::READ_ROOTS).then(|| Call::open(dir, path, O_RDONLY | libc::O_DIRECTORY))
}

/// Opens the file here, so that the open carries a pass, and leaves libc only the stream to make.
unsafe fn open_stream(path: CStrPtr, mode: CStrPtr, flags: c_int) -> *mut FILE {
    // SAFETY: the caller gave libc these as C strings, and the descriptor is new.
    unsafe {
        let file = match checked::open(AT_FDCWD, path, flags, 0o666) {
            Ok(number) => Descriptor::own(number),
            Err(errno) => return fail(errno, null_mut()),
        };
        if flags & O_APPEND != 0 && flags & O_RDWR == 0 {
            let _ = file.seek_to_end();
        }
        let stream = libc::fdopen(file.number(), mode);
        if !stream.is_null() {
            file.release();
        }
        stream
    }
}

type Callback = *const c_void;

hooks! {
    fn fopen | fopen64 | _IO_fopen (path: CStrPtr, mode: CStrPtr) -> *mut FILE {
        match flags_of(mode) {
            None => real!(),
            // `fdopen` knows neither the `c` flag nor `,ccs=`.
            Some(_) if c_string(mode).is_some_and(|mode| mode.contains(&b'c')) => {
                check_then_call(open_call(path, mode), null_mut(), || real!())
            }
            Some(flags) => open_stream(path, mode, flags),
        }
    }
    fn freopen | freopen64 (path: CStrPtr, mode: CStrPtr, stream: *mut FILE) -> *mut FILE {
        let call = match path.is_null() {
            true => flags_of(mode).map(|flags| Call::Open(At::descriptor(libc::fileno(stream)), OpenFlags(flags))),
            false => open_call(path, mode),
        };
        check_then_call(call, null_mut(), || real!())
    }
    fn setmntent | __setmntent (path: CStrPtr, mode: CStrPtr) -> *mut FILE {
        check_then_call(open_call(path, mode), null_mut(), || real!())
    }
    fn tmpfile | tmpfile64 () -> *mut FILE {
        without_eintr(|| real!())
    }

    fn opendir (path: CStrPtr) -> *mut libc::DIR {
        check_then_call(list_call(AT_FDCWD, path), null_mut(), || real!())
    }
    #[not_in_libc_crate]
    fn scandir | scandir64 (path: CStrPtr, list: *mut c_void, keep: Callback, order: Callback) -> c_int {
        check_then_call(list_call(AT_FDCWD, path), -1, || real!())
    }
    #[not_in_libc_crate]
    fn scandirat | scandirat64 (
        dir: c_int, path: CStrPtr, list: *mut c_void, keep: Callback, order: Callback
    ) -> c_int {
        check_then_call(list_call(dir, path), -1, || real!())
    }
}
