//! Opening a `FILE` or listing a directory.

use core::ffi::{c_int, c_void};
use core::ptr::null_mut;

use libc::{AT_FDCWD, FILE, O_APPEND, O_CREAT, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY};
use testfence_policy::call::{At, Call, OpenFlags};
use testfence_policy::table::feature;

use super::libc_calls::{through_libc, undisturbed};
use super::{Text, checked, fail};
use crate::buffer::c_text;
use crate::os::Descriptor;
use crate::runs;

/// The open flags that a mode stands for, if that open needs a verdict.
unsafe fn flags_of(mode: Text) -> Option<c_int> {
    // SAFETY: the caller gave libc this as a C string.
    let letters = unsafe { c_text(mode) }?.split(|&byte| byte == b',').next()?;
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
    (OpenFlags(flags).writes() || runs::any_has(feature::READ_ROOTS)).then_some(flags)
}

unsafe fn opening(path: Text, mode: Text) -> Option<Call<'static>> {
    // SAFETY: the caller gave libc these as C strings.
    unsafe { Some(Call::open(AT_FDCWD, c_text(path).filter(|path| !path.is_empty())?, flags_of(mode)?)) }
}

unsafe fn listing(dir: c_int, path: Text) -> Option<Call<'static>> {
    // SAFETY: the caller gave libc this as a C string.
    let path = unsafe { c_text(path) }.filter(|path| !path.is_empty())?;
    runs::any_has(feature::READ_ROOTS).then(|| Call::open(dir, path, O_RDONLY | libc::O_DIRECTORY))
}

/// Opens the file here, so that the open carries a pass, and leaves libc only the stream to make.
unsafe fn open_stream(path: Text, mode: Text, flags: c_int) -> *mut FILE {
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
    fn fopen | fopen64 | _IO_fopen (path: Text, mode: Text) -> *mut FILE {
        match flags_of(mode) {
            None => real!(),
            // `fdopen` knows neither the `c` flag nor `,ccs=`.
            Some(_) if c_text(mode).is_some_and(|mode| mode.contains(&b'c')) => {
                through_libc(opening(path, mode), null_mut(), || real!())
            }
            Some(flags) => open_stream(path, mode, flags),
        }
    }
    fn freopen | freopen64 (path: Text, mode: Text, stream: *mut FILE) -> *mut FILE {
        let call = match path.is_null() {
            true => flags_of(mode).map(|flags| Call::Open(At::descriptor(libc::fileno(stream)), OpenFlags(flags))),
            false => opening(path, mode),
        };
        through_libc(call, null_mut(), || real!())
    }
    fn setmntent | __setmntent (path: Text, mode: Text) -> *mut FILE {
        through_libc(opening(path, mode), null_mut(), || real!())
    }
    fn tmpfile | tmpfile64 () -> *mut FILE {
        undisturbed(|| real!())
    }

    fn opendir (path: Text) -> *mut libc::DIR {
        through_libc(listing(AT_FDCWD, path), null_mut(), || real!())
    }
    #[not_in_libc_crate]
    fn scandir | scandir64 (path: Text, list: *mut c_void, keep: Callback, order: Callback) -> c_int {
        through_libc(listing(AT_FDCWD, path), -1, || real!())
    }
    #[not_in_libc_crate]
    fn scandirat | scandirat64 (dir: c_int, path: Text, list: *mut c_void, keep: Callback, order: Callback) -> c_int {
        through_libc(listing(dir, path), -1, || real!())
    }
}
