//! Whether the shim will be in a program, and how to start one that it would not be in.

use core::ffi::c_char;

use testfence_policy::darwin::{Cpu, Image, SHEBANG_LEN, Shebang, TWIN_LINK, twin_directory};
use testfence_policy::plain::ProgramKind;

use super::descriptor::open_to_read;
use super::paths::status;
use super::system::call;
use crate::buffer::{Buffer, PathBuffer};
use crate::runs;

pub type TwinPath = Buffer<160>;

pub enum Program<'a> {
    /// The shim will be loaded into it, or the kernel won't run it.
    Injectable,
    /// It is part of macOS. The path of its twin, a copy that accepts the shim, has been filled in.
    Twinned,
    /// The shim can't be loaded into it.
    Protected,
    Script(Shebang<'a>),
}

fn may_run(dir: i32, path: *const c_char) -> bool {
    // SAFETY: the kernel checks the path.
    call(|| unsafe { libc::faccessat(dir, path, libc::X_OK, libc::AT_EACCESS) }).is_ok()
}

/// The controller makes a twin when it is first asked about the program.
fn find_twin(original: &libc::stat, twin: &mut TwinPath) -> Option<()> {
    let mut parent = Buffer::new();
    runs::active().next()?.file_path("../", &mut parent)?;
    let directory = twin_directory(original.st_ino, original.st_size as u64, original.st_mtime);
    twin.set(&[parent.bytes(), &directory, b"/", TWIN_LINK.as_bytes()])?;
    if may_run(libc::AT_FDCWD, twin.as_c_str().as_ptr()) { Some(()) } else { None }
}

impl<'a> Program<'a> {
    /// `head` is room for a script's first line. An interpreter needs none, since it can't be a script.
    #[inline(never)]
    pub fn at(dir: i32, path: *const c_char, head: &'a mut [u8], twin: &mut TwinPath) -> Self {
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
            Image::System(_) if find_twin(&found, twin).is_some() => Self::Twinned,
            Image::System(_) | Image::Closed(_) => Self::Protected,
        }
    }
}

#[inline(never)]
pub fn inspect_program(dir: i32, path: &mut PathBuffer) -> ProgramKind {
    match Program::at(dir, path.as_c_str().as_ptr(), &mut [0; SHEBANG_LEN], &mut TwinPath::new()) {
        Program::Injectable | Program::Twinned => ProgramKind::Guarded,
        Program::Script(line) if path.set(&[line.interpreter()]).is_some() => ProgramKind::Script,
        _ => ProgramKind::Unknown,
    }
}
