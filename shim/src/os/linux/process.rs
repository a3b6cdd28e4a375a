//! This process.

use core::mem::MaybeUninit;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::raw::{self, args};
use crate::environ::{self, CStrList};
use crate::{runs, variables};

static CONSTRUCTED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn start() {
        runs::start();
        CONSTRUCTED.store(true, Relaxed);
        let preloaded = variables::initial_value(b"LD_PRELOAD").unwrap_or_default();
        if preloaded.split(|&byte| byte == b'/').any(|name| name.starts_with(b"vgpreload")) {
            super::paths::avoid_openat2();
        }
        // SAFETY: libc keeps `environ` a writable list of C strings, and the program's own code has yet to run.
        unsafe { environ::restore(environment()) };
        super::consent::introduce();
    }
    start
};

/// AddressSanitizer aborts if it is not the first library loaded, unless this option turns that check off.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const core::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}

// These are weak references, which stable Rust can't express. Each is null under the libc that lacks its symbol.
core::arch::global_asm!(
    ".weak gnu_get_libc_version",
    ".pushsection .data.rel.ro.testfence_glibc,\"aw\"",
    ".balign 8",
    ".globl testfence_glibc",
    ".hidden testfence_glibc",
    "testfence_glibc: .quad gnu_get_libc_version",
    ".weak __freadptrinc",
    ".globl testfence_musl",
    ".hidden testfence_musl",
    "testfence_musl: .quad __freadptrinc",
    ".weak __libc_stack_end",
    ".globl testfence_stack_end",
    ".hidden testfence_stack_end",
    "testfence_stack_end: .quad __libc_stack_end",
    ".weak __libc_single_threaded",
    ".globl testfence_single_threaded",
    ".hidden testfence_single_threaded",
    "testfence_single_threaded: .quad __libc_single_threaded",
    ".popsection",
);

unsafe extern "C" {
    #[link_name = "environ"]
    static mut ENVIRON: CStrList;
    safe static testfence_glibc: usize;
    safe static testfence_musl: usize;
    safe static testfence_single_threaded: Option<&'static AtomicBool>;
    static testfence_stack_end: *const *const usize;
}

/// Alpine's gcompat gives musl some of glibc's symbols, but none of its layouts.
pub fn is_glibc() -> bool {
    testfence_glibc != 0 && testfence_musl == 0
}

/// Returns false if libc does not keep track, as musl does not.
pub fn is_single_threaded() -> bool {
    testfence_single_threaded.is_some_and(|flag| flag.load(Relaxed))
}

pub fn environment() -> CStrList {
    // SAFETY: this reads it as libc's own functions do. The loader's variable points at `argc`,
    // which `argv` and then the environment follow.
    unsafe {
        match testfence_stack_end.as_ref() {
            // A `.preinit_array` function runs before glibc has set `environ`.
            Some(&argc) if ENVIRON.is_null() && !CONSTRUCTED.load(Relaxed) => argc.add(*argc + 2).cast(),
            _ => ENVIRON,
        }
    }
}

fn own_id(number: core::ffi::c_long) -> i32 {
    // SAFETY: `getpid` and `gettid` take nothing.
    unsafe { raw::call(number, args![]) }.unwrap_or(0) as i32
}

pub fn thread_id() -> i32 {
    own_id(libc::SYS_gettid)
}

/// The process's id and the thread's.
pub fn ids() -> (i32, i32) {
    (own_id(libc::SYS_getpid), thread_id())
}

pub fn is_self_or_child(pid: i32) -> bool {
    let mut info = MaybeUninit::<libc::siginfo_t>::uninit();
    let peek = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    pid == own_id(libc::SYS_getpid)
        // SAFETY: there is room for the answer, and `WNOWAIT` leaves the child as it is.
        || unsafe { raw::call(libc::SYS_waitid, args![libc::P_PID, pid, info.as_mut_ptr(), peek]) }.is_ok()
}

pub fn die() -> ! {
    // SAFETY: `kill` takes no pointer.
    let _ = unsafe { raw::call_with_pass(libc::SYS_kill, args![own_id(libc::SYS_getpid), libc::SIGKILL]) };
    // The first process of a PID namespace ignores even its own `SIGKILL`.
    exit(128 + libc::SIGKILL)
}

pub fn exit(status: i32) -> ! {
    loop {
        // SAFETY: `exit_group` takes no pointer.
        let _ = unsafe { raw::call(libc::SYS_exit_group, args![status]) };
    }
}

/// Passes `len` bytes of newly mapped memory to the closure. It is not called if there is no memory.
pub fn with_mapped(len: usize, with: &mut dyn FnMut(*mut u8)) {
    if let Some(memory) = map_zeroed(len) {
        with(memory);
        // SAFETY: the closure is done with the memory, and nothing else knows of it.
        let _ = unsafe { raw::call(libc::SYS_munmap, args![memory, len]) };
    }
}

pub fn map_zeroed(len: usize) -> Option<*mut u8> {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping disturbs no memory that is in use.
    Some(unsafe { raw::call(libc::SYS_mmap, args![0, len, access, kind, -1_isize]) }.ok()? as *mut u8)
}
