//! Makes system calls directly, without libc.

use core::arch::asm;
use core::ffi::c_long;

use testfence_policy::syscall::pass;

use crate::os::Errno;
use crate::runs;

pub type Args = [usize; 6];
pub type SyscallResult = Result<usize, Errno>;

/// Makes [`Args`] of up to six integers and pointers.
macro_rules! args {
    ($($value:expr),*) => {{
        let [a, b, c, d, e, f, ..] = [$($value as usize,)* 0, 0, 0, 0, 0, 0];
        [a, b, c, d, e, f]
    }};
}
pub(crate) use args;

/// # Safety
/// The arguments must be valid for this system call.
#[inline]
pub unsafe fn call(number: c_long, args: Args) -> SyscallResult {
    let result: isize;
    // SAFETY: as the caller promises. The sixth register is cleared in the same block, so that no
    // later call finds a pass in it.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "syscall",
            "xor r9d, r9d",
            inlateout("rax") number as isize => result,
            in("rdi") args[0], in("rsi") args[1], in("rdx") args[2], in("r10") args[3], in("r8") args[4],
            inlateout("r9") args[5] => _,
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "svc 0",
            "mov x5, xzr",
            in("x8") number,
            inlateout("x0") args[0] => result,
            in("x1") args[1], in("x2") args[2], in("x3") args[3], in("x4") args[4],
            inlateout("x5") args[5] => _,
            options(nostack),
        );
    }
    match result {
        -4095..0 => Err(Errno(-result as i32)),
        _ => Ok(result as usize),
    }
}

/// Makes a call with a pass, so that the kernel lane lets it by.
///
/// # Safety
/// As for [`call`]; and the call must ignore the upper half of its sixth argument.
pub unsafe fn call_with_pass(number: c_long, mut args: Args) -> SyscallResult {
    args[5] = args[5] as u32 as usize | (pass(runs::pass_key(), number, &args) as usize) << 32;
    // SAFETY: as the caller promises.
    unsafe { call(number, args) }
}

/// Repeats a call of the shim's own until no signal interrupts it.
pub fn retry_on_eintr(mut call: impl FnMut() -> SyscallResult) -> SyscallResult {
    loop {
        match call() {
            Err(Errno(libc::EINTR)) => {}
            result => return result,
        }
    }
}

/// Runs the closure with asynchronous signals blocked.
pub fn with_signals_blocked<T>(with: impl FnOnce() -> T) -> T {
    // A fault or a seccomp trap that finds its signal blocked kills the process.
    let synchronous = [libc::SIGSEGV, libc::SIGBUS, libc::SIGSYS, libc::SIGTRAP];
    let held = synchronous.iter().fold(u64::MAX, |set, signal| set & !(1 << (signal - 1)));
    let mut before = 0_u64;
    // SAFETY: both sets are the kernel's eight bytes.
    let _ = unsafe { call(libc::SYS_rt_sigprocmask, args![libc::SIG_BLOCK, &raw const held, &raw mut before, 8]) };
    let result = with();
    // SAFETY: as above.
    let _ = unsafe { call(libc::SYS_rt_sigprocmask, args![libc::SIG_SETMASK, &raw const before, 0, 8]) };
    result
}
