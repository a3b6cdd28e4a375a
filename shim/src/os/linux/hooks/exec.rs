//! The `exec` family.

use core::arch::naked_asm;
use core::ffi::c_int;

use super::{CStrPtr, MutCStrList, checked, fail, to_libc};
use crate::buffer::{c_string, c_strings};
use crate::environ::{self, CStrList};
use crate::os::linux::process::is_glibc;
use crate::os::linux::raw::args;
use crate::os::{self, Errno};
use crate::scratch;

const SHELL: CStrPtr = c"/bin/sh".as_ptr();

/// Tries a name in each directory of `PATH`, while `attempt` fails as a missing or forbidden file does.
pub unsafe fn search_path(name: CStrPtr, attempt: &mut dyn FnMut(CStrPtr) -> Result<(), Errno>) -> Result<(), Errno> {
    // SAFETY: the caller gave libc this as a C string.
    let text = unsafe { c_string(name) }.ok_or(Errno(libc::EFAULT))?;
    if text.is_empty() || text.contains(&b'/') {
        return attempt(name);
    }
    let default: &[u8] = if is_glibc() { b"/bin:/usr/bin" } else { b"/usr/local/bin:/bin:/usr/bin" };
    let mut failure = Errno(libc::ENOENT);
    // SAFETY: libc keeps `environ` a list of C strings, and its own search reads `PATH` in the same way.
    let directories = unsafe { environ::value_in(os::environment(), b"PATH") };
    for directory in directories.unwrap_or(default).split(|&byte| byte == b':') {
        let pieces = [directory, if directory.is_empty() { b"" } else { b"/" }, text];
        let result =
            scratch::with_joined(&|write| pieces.into_iter().for_each(write), |path| attempt(path.as_ptr().cast()));
        match result.unwrap_or(Err(Errno(libc::ENOMEM))) {
            Err(
                errno @ Errno(
                    libc::EACCES | libc::ENOENT | libc::ENOTDIR | libc::ESTALE | libc::ENODEV | libc::ETIMEDOUT,
                ),
            ) => {
                if failure != Errno(libc::EACCES) {
                    failure = errno;
                }
            }
            result => return result,
        }
    }
    Err(failure)
}

unsafe fn exec_on_path(name: CStrPtr, argv: CStrList, envp: CStrList) -> c_int {
    // SAFETY: the caller gave libc these for an exec.
    let result = unsafe {
        search_path(name, &mut |path| match checked::call(libc::SYS_execve, args![path, argv, envp]) {
            Err(Errno(libc::ENOEXEC)) if is_glibc() => exec_as_script(path, argv, envp),
            result => result.map(drop),
        })
    };
    to_libc(result.map(|()| 0)) as c_int
}

/// Runs a file that the kernel can't run as a shell script, as glibc does.
unsafe fn exec_as_script(path: CStrPtr, argv: CStrList, envp: CStrList) -> Result<(), Errno> {
    // SAFETY: the caller gave libc these for an exec.
    let result = unsafe {
        let words = [SHELL, path].into_iter().chain(c_strings(argv).skip(1).map(|word| word.as_ptr().cast()));
        scratch::with_list(words, |argv| checked::call(libc::SYS_execve, args![SHELL, argv, envp]))
    };
    result.unwrap_or(Err(Errno(libc::ENOMEM))).map(drop)
}

hooks! {
    fn execve (path: CStrPtr, argv: CStrList, envp: CStrList) -> c_int { sys!(SYS_execve, path, argv, envp) }
    fn execv (path: CStrPtr, argv: CStrList) -> c_int { sys!(SYS_execve, path, argv, os::environment()) }
    fn execvp (name: CStrPtr, argv: CStrList) -> c_int { exec_on_path(name, argv, os::environment()) }
    fn execvpe (name: CStrPtr, argv: CStrList, envp: CStrList) -> c_int { exec_on_path(name, argv, envp) }
    fn execveat (dir: c_int, path: CStrPtr, argv: MutCStrList, envp: MutCStrList, flags: c_int) -> c_int {
        sys!(SYS_execveat, dir, path, argv, envp, flags)
    }
    fn fexecve (file: c_int, argv: CStrList, envp: CStrList) -> c_int {
        match file < 0 || argv.is_null() || envp.is_null() {
            true => fail(Errno(libc::EINVAL), -1),
            false => sys!(SYS_execveat, file, c"".as_ptr(), argv, envp, libc::AT_EMPTY_PATH),
        }
    }
}

/// Exports a function whose arguments after the first are a list of any length. It stores the ones
/// in registers just below the ones on the stack, which makes them all one array.
macro_rules! list_hook {
    ($name:ident, |$path:ident, $argv:ident| $body:expr) => {
        const _: unsafe extern "C" fn(CStrPtr, CStrPtr, ...) -> c_int = libc::$name;

        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            unsafe extern "C" fn with_array($path: CStrPtr, $argv: CStrList) -> c_int {
                // SAFETY: the caller gave libc these for an exec.
                unsafe { $body }
            }
            #[cfg(target_arch = "x86_64")]
            naked_asm!(
                "pop rax",
                "push r9", "push r8", "push rcx", "push rdx", "push rsi",
                "mov rsi, rsp",
                "push rax",
                "call {}",
                "pop rcx",
                "add rsp, 40",
                "push rcx",
                "ret",
                sym with_array,
            );
            #[cfg(target_arch = "aarch64")]
            naked_asm!(
                "stp x6, x7, [sp, #-16]!", "stp x4, x5, [sp, #-16]!", "stp x2, x3, [sp, #-16]!",
                "stp x30, x1, [sp, #-16]!",
                "add x1, sp, #8",
                "bl {}",
                "ldr x30, [sp], #64",
                "ret",
                sym with_array,
            );
        }
    };
}

list_hook!(execl, |path, argv| sys!(SYS_execve, path, argv, os::environment()));
list_hook!(execlp, |name, argv| exec_on_path(name, argv, os::environment()));
list_hook!(execle, |path, argv| sys!(SYS_execve, path, argv, *argv.add(c_strings(argv).count() + 1)));
