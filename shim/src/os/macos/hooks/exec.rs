//! `execve` and `posix_spawn`, through which libc starts every program.

use core::ffi::{c_char, c_int};

use libc::{AT_FDCWD, pid_t};
use testfence_policy::darwin::{INSERT_VARIABLE, SHEBANG_LEN, other_libraries};

use super::open::open_call;
use super::{CStrPtr, at, check_all, fail};
use crate::buffer::{PathBuffer, c_strings, is_readable};
use crate::environ::{self, CStrList};
use crate::guard::{self, Route};
use crate::os::macos::descriptor::open_directory;
use crate::os::macos::program::Program;
use crate::os::macos::system::replace_errno;
use crate::os::{Descriptor, Errno};
use crate::scratch::{with_joined, with_list};

const NO_MEMORY: Errno = Errno(libc::ENOMEM);

/// Starts a path with an `argv` and an `envp`. Error 0 is success.
type Start<'a> = &'a dyn Fn(CStrPtr, CStrList, CStrList) -> Errno;

fn pointer(word: &[u8]) -> CStrPtr {
    word.as_ptr().cast()
}

/// Passes the closure `envp` with the shim taken out, because dyld kills a program that can't load an inserted
/// library.
unsafe fn without_the_shim(envp: CStrList, with: impl FnOnce(CStrList) -> Errno) -> Errno {
    fn libraries(entry: &[u8]) -> Option<&[u8]> {
        entry.strip_prefix(INSERT_VARIABLE.as_bytes())?.strip_prefix(b"=")
    }
    // SAFETY: the caller gave libc this for an exec.
    let entries = unsafe { c_strings(envp) };
    let others = entries.clone().filter_map(libraries).flat_map(other_libraries);
    let pieces = others.enumerate().flat_map(|(index, path)| [if index == 0 { b"=" } else { b":" }, path]);
    let compose =
        |write: &mut dyn FnMut(&[u8])| [INSERT_VARIABLE.as_bytes()].into_iter().chain(pieces.clone()).for_each(write);
    let result = with_joined(&compose, |inserted| {
        let rest = entries.filter(|entry| libraries(entry).is_none()).map(pointer);
        with_list(rest.chain(pieces.clone().next().map(|_| pointer(inserted))), with)
    });
    result.flatten().unwrap_or(NO_MEMORY)
}

/// Starts the program, or its twin. `dir` is where the child will be.
#[inline(never)]
unsafe fn start_with_shim(dir: c_int, path: CStrPtr, argv: CStrList, envp: CStrList, start: Start) -> Errno {
    let (mut head, mut twin) = ([0; SHEBANG_LEN], PathBuffer::new());
    let (program, line) = match Program::at(dir, path, &mut head, &mut twin) {
        Program::Script(line) => (Program::at(dir, pointer(line.interpreter()), &mut [], &mut twin), Some(line)),
        program => (program, None),
    };
    // SAFETY: the caller gave libc these for an exec.
    unsafe {
        match (program, line) {
            (Program::Twinned, None) => start(twin.as_c_str().as_ptr(), argv, envp),
            // The kernel would run the original interpreter, so this does what the kernel does.
            (Program::Twinned, Some(line)) => {
                let words = line.words().map(pointer).chain([path]).chain(c_strings(argv).skip(1).map(pointer));
                with_list(words, |argv| start(twin.as_c_str().as_ptr(), argv, envp)).unwrap_or(NO_MEMORY)
            }
            (Program::Protected, _) => without_the_shim(envp, |envp| start(path, argv, envp)),
            (Program::Injectable | Program::Script(_), _) => start(path, argv, envp),
        }
    }
}

unsafe fn start_guarded(dir: c_int, path: CStrPtr, argv: CStrList, envp: CStrList, start: Start) -> Errno {
    // SAFETY: the caller gave libc these for an exec.
    unsafe {
        if let Some(program) = at(dir, path, true)
            && let Err(errno) = guard::check_exec(program, argv, envp, Route::KernelLaneIfAny).unless_refused()
        {
            return errno;
        }
        environ::with_patched(argv, envp, |argv, envp| start_with_shim(dir, path, argv, envp, start))
            .unwrap_or(NO_MEMORY)
    }
}

/// What a `posix_spawn_file_actions_t` points to, as XNU's `spawn_internal.h` lays it out.
#[repr(C)]
struct FileActions {
    capacity: c_int,
    count: c_int,
    actions: [Action; 0],
}

#[repr(C)]
struct Action {
    kind: c_int,
    descriptor: c_int,
    /// A `chdir` keeps its path here, in place of these three.
    flags: c_int,
    mode: libc::mode_t,
    path: [c_char; libc::PATH_MAX as usize],
}

/// Checks what the child will open, and returns the directory that it will have moved to.
unsafe fn check_actions(actions: *const *const FileActions) -> Result<Option<Descriptor>, Errno> {
    const OPEN: c_int = 0;
    const CHDIR: c_int = 5;
    const FCHDIR: c_int = 6;
    let mut child_directory: Option<Descriptor> = None;
    // SAFETY: libc built these records, and keeps its own copy of each path in them.
    unsafe {
        if !is_readable(actions as usize) || (*actions).is_null() {
            return Ok(None);
        }
        let first = (&raw const (**actions).actions).cast::<Action>();
        for action in (0..(**actions).count as usize).map(|index| first.add(index)) {
            let dir = child_directory.as_ref().map_or(AT_FDCWD, Descriptor::number);
            match (*action).kind {
                OPEN => check_all(&[open_call(dir, (&raw const (*action).path).cast(), (*action).flags)])?,
                CHDIR => child_directory = Some(open_directory(dir, (&raw const (*action).flags).cast())?),
                FCHDIR => child_directory = Some(open_directory((*action).descriptor, c".".as_ptr())?),
                _ => {}
            }
        }
    }
    Ok(child_directory)
}

hooks! {
    fn execve (path: CStrPtr, argv: CStrList, envp: CStrList) -> c_int {
        let start = |path, argv, envp| {
            real(path, argv, envp);
            replace_errno(Errno(0))
        };
        fail(start_guarded(AT_FDCWD, path, argv, envp, &start), -1)
    }
    fn posix_spawn (
        pid: *mut pid_t, path: CStrPtr, actions: *const libc::posix_spawn_file_actions_t,
        how: *const libc::posix_spawnattr_t, argv: *const *mut c_char, envp: *const *mut c_char
    ) -> c_int {
        let start = |path, argv: CStrList, envp: CStrList| {
            Errno(real(pid, path, actions, how, argv.cast(), envp.cast()))
        };
        let errno = check_actions(actions.cast()).map(|child_directory| {
            let dir = child_directory.as_ref().map_or(AT_FDCWD, Descriptor::number);
            start_guarded(dir, path, argv.cast(), envp.cast(), &start)
        });
        errno.unwrap_or_else(|errno| errno).0
    }
}
