//! Whether the shim will be in a program, and how to start one that it would not be in.

use core::ffi::c_char;

use testfence_policy::darwin::{Cpu, FileVersion, Image, SHEBANG_LEN, Shebang, TWIN_LINK, twin_directory};
use testfence_policy::plain::ProgramKind;

use super::descriptor::{Descriptor, open_to_read};
use super::paths::{path_of, read_link, status};
use super::system::call;
use crate::buffer::{Buffer, PathBuffer};
use crate::runs;

pub enum Program<'a> {
    /// The shim will be loaded into it, or the kernel won't run it.
    Injectable,
    /// It is part of macOS, or hardened. The path of its twin, a copy that accepts the shim, has been filled in.
    Twinned,
    /// The shim can't be loaded into it.
    Protected,
    Script(Shebang<'a>),
}

fn may_run(dir: i32, path: *const c_char) -> bool {
    // SAFETY: the kernel checks the path.
    call(|| unsafe { libc::faccessat(dir, path, libc::X_OK, libc::AT_EACCESS) }).is_ok()
}

/// The controller makes a twin when it is first asked about the program. `place` is as for `twin_directory`.
fn find_twin(original: &libc::stat, place: &[u8], twin: &mut PathBuffer) -> Option<()> {
    let (mut parent, mut link) = (Buffer::new(), Buffer::<160>::new());
    runs::active().next()?.file_path("../", &mut parent)?;
    let modified = (original.st_mtime, original.st_mtime_nsec);
    let version = FileVersion { inode: original.st_ino, size: original.st_size as u64, modified };
    link.set(&[parent.bytes(), &twin_directory(version, place), b"/", TWIN_LINK.as_bytes()])?;
    read_link(libc::AT_FDCWD, link.as_c_str().as_ptr(), twin).ok()?;
    if may_run(libc::AT_FDCWD, twin.as_c_str().as_ptr()) { Some(()) } else { None }
}

#[inline(never)]
fn find_twin_of_hardened(original: &libc::stat, file: &Descriptor, twin: &mut PathBuffer) -> Option<()> {
    let mut place = PathBuffer::new();
    path_of(file.number(), &mut place)?;
    find_twin(original, place.bytes(), twin)
}

impl<'a> Program<'a> {
    /// `head` is room for a script's first line. An interpreter needs none, since it can't be a script.
    #[inline(never)]
    pub fn at(dir: i32, path: *const c_char, head: &'a mut [u8], twin: &mut PathBuffer) -> Self {
        let is_runnable = |found: &libc::stat| found.st_mode & libc::S_IFMT == libc::S_IFREG && may_run(dir, path);
        let Some(found) = status(dir, path, 0).ok().filter(is_runnable) else { return Self::Injectable };
        let Ok(file) = open_to_read(dir, path) else { return Self::Protected };
        match Image::read(Cpu::OWN, &|offset, buffer| file.read_at(offset, buffer)) {
            Image::Other => {
                file.read_at(0, head);
                Shebang::parse(head).map_or(Self::Injectable, Self::Script)
            }
            _ if found.st_mode & (libc::S_ISUID | libc::S_ISGID) != 0 => Self::Protected,
            Image::Open => Self::Injectable,
            Image::System(_) if find_twin(&found, b"", twin).is_some() => Self::Twinned,
            Image::Hardened(_) if find_twin_of_hardened(&found, &file, twin).is_some() => Self::Twinned,
            Image::System(_) | Image::Hardened(_) | Image::Closed(_) => Self::Protected,
        }
    }
}

#[inline(never)]
pub fn inspect_program(dir: i32, path: &mut PathBuffer) -> ProgramKind {
    match Program::at(dir, path.as_c_str().as_ptr(), &mut [0; SHEBANG_LEN], &mut PathBuffer::new()) {
        Program::Injectable | Program::Twinned => ProgramKind::Guarded,
        Program::Script(line) if path.set(&[line.interpreter()]).is_some() => ProgramKind::Script,
        _ => ProgramKind::Unknown,
    }
}
