//! Safe forms of the calls that describe other processes.

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::ptr::null_mut;

use rustix::io::{Errno, Result};

use crate::os::Pid;
use crate::text;

/// What libproc can say of a process.
///
/// # Safety
/// It must be the plain data that this flavour fills in.
pub unsafe trait Record: Sized {
    const FLAVOUR: c_int;
}

macro_rules! records {
    ($($record:ident: $flavour:ident,)*) => {$(
        // SAFETY: `sys/proc_info.h` pairs them.
        unsafe impl Record for libc::$record {
            const FLAVOUR: c_int = libc::$flavour;
        }
    )*};
}

records! {
    proc_bsdinfo: PROC_PIDTBSDINFO,
    proc_bsdshortinfo: PROC_PIDT_SHORTBSDINFO,
    proc_taskinfo: PROC_PIDTASKINFO,
    proc_vnodepathinfo: PROC_PIDVNODEPATHINFO,
    proc_regionwithpathinfo: PROC_PIDREGIONPATHINFO,
}

/// libproc returns 0 on failure.
fn filled(len: c_int) -> Result<usize> {
    let failure = || Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::SRCH);
    if len > 0 { Ok(len as usize) } else { Err(failure()) }
}

/// libproc has many errors for a process or a descriptor that is gone, hidden or of another kind.
pub fn if_there<T>(result: Result<T>) -> std::io::Result<Option<T>> {
    match result.map_err(std::io::Error::from) {
        Err(error) if crate::os::is_shortage(&error) => Err(error),
        result => Ok(result.ok()),
    }
}

pub fn record<T: Record>(pid: Pid, argument: u64) -> Result<T> {
    let mut record = MaybeUninit::<T>::zeroed();
    // SAFETY: there is room for the record, and all zeros is one too.
    unsafe {
        filled(libc::proc_pidinfo(pid, T::FLAVOUR, argument, record.as_mut_ptr().cast(), size_of::<T>() as c_int))?;
        Ok(record.assume_init())
    }
}

pub fn path_in(vnode: &libc::vnode_info_path) -> PathBuf {
    let letters = vnode.vip_path.as_flattened().iter().map(|&letter: &c_char| letter as u8);
    text::path(&letters.take_while(|&byte| byte != 0).collect::<Vec<_>>()).to_owned()
}

/// What libproc says of one descriptor, for [`super::portable::records`] to read.
pub fn descriptor(pid: Pid, number: i32, flavour: c_int) -> Result<Vec<u8>> {
    let mut bytes = vec![0; 2048];
    // SAFETY: the buffer has this length.
    let len = unsafe { libc::proc_pidfdinfo(pid, number, flavour, bytes.as_mut_ptr().cast(), bytes.len() as c_int) };
    bytes.truncate(filled(len)?);
    Ok(bytes)
}

/// The numbers of a process's descriptors of one `PROX_FDTYPE`.
pub fn descriptors(pid: Pid, kind: c_int) -> Vec<i32> {
    // SAFETY: with no buffer it only says how large one must be.
    let room = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, null_mut(), 0) }.max(0);
    let mut all =
        vec![libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; room as usize / size_of::<libc::proc_fdinfo>()];
    // SAFETY: the buffer has this length.
    let len = unsafe {
        libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, all.as_mut_ptr().cast(), size_of_val(&*all) as c_int)
    };
    all.truncate(filled(len).unwrap_or(0) / size_of::<libc::proc_fdinfo>());
    all.iter().filter(|entry| entry.proc_fdtype == kind as u32).map(|entry| entry.proc_fd).collect()
}

pub fn sysctl(name: &mut [c_int]) -> Option<Vec<u8>> {
    // SAFETY: the name has this length, and `read_value` vouches for the rest.
    read_value(|room, len| unsafe { libc::sysctl(name.as_mut_ptr(), name.len() as _, room.cast(), len, null_mut(), 0) })
}

pub fn sysctl_called(name: &CStr) -> Option<Vec<u8>> {
    // SAFETY: the name is a C string, and `read_value` vouches for the rest.
    read_value(|room, len| unsafe { libc::sysctlbyname(name.as_ptr(), room.cast(), len, null_mut(), 0) })
}

/// `ask` gets no room at first, and then as much as the length says. The value may grow in between.
fn read_value(mut ask: impl FnMut(*mut u8, &mut usize) -> c_int) -> Option<Vec<u8>> {
    (0..3).find_map(|_| {
        let mut len = 0;
        (ask(null_mut(), &mut len) == 0).then_some(())?;
        len += 4096;
        let mut value = vec![0; len];
        (ask(value.as_mut_ptr(), &mut len) == 0).then_some(())?;
        value.truncate(len);
        Some(value)
    })
}
