//! The few things that the detector asks of the file system.

use core::ffi::CStr;

use testfence_policy::buffer::Buffer;

use crate::lists::List;

/// A program with a longer path is not looked at by the hooks.
pub type Path = Buffer<1024>;

pub fn exists(path: &CStr) -> bool {
    // SAFETY: the path is a C string.
    unsafe { libc::access(path.as_ptr(), libc::F_OK) == 0 }
}

pub fn is_program(path: &mut Path) -> bool {
    // SAFETY: the path is a C string.
    let may_run = unsafe { libc::access(path.as_c_str().as_ptr(), libc::X_OK) == 0 };
    let len = path.len();
    let is_directory = may_run && path.push(b"/").is_some() && exists(path.as_c_str());
    path.truncate(len);
    may_run && !is_directory
}

/// Puts the path of the program that an exec would run into `found`. Returns `None` if there is no such program.
pub fn find_program(name: &[u8], searches_path: bool, found: &mut Path) -> Option<()> {
    if !searches_path || name.contains(&b'/') {
        return is_program(found.set(&[name])?).then_some(());
    }
    let directories = List::of_own_variables().value("PATH").unwrap_or(b"/bin:/usr/bin").split(|&byte| byte == b':');
    let mut directories = directories.map(|directory| if directory.is_empty() { b"." } else { directory });
    directories.any(|directory| found.set(&[directory, b"/", name]).is_some_and(is_program)).then_some(())
}

pub struct File(i32);

impl File {
    pub fn open(path: &CStr) -> Option<Self> {
        // SAFETY: the path is a C string.
        let descriptor = unsafe { libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC | libc::O_NONBLOCK) };
        (descriptor >= 0).then(|| Self(descriptor))
    }

    #[cfg(target_os = "macos")]
    pub fn number(&self) -> i32 {
        self.0
    }

    /// Returns how much it read. It takes nothing from a pipe, which has no offsets.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> usize {
        // SAFETY: the buffer has this length.
        let len = unsafe { libc::pread(self.0, buffer.as_mut_ptr().cast(), buffer.len(), offset as libc::off_t) };
        len.try_into().unwrap_or(0)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is this value's own.
        unsafe { libc::close(self.0) };
    }
}
