//! A thread that reads the memory of a program's children, where Yama forbids that to an attached controller.
//!
//! The program loads the shim only for this function. It can't be Python code, because Python may hold its lock
//! while it waits for a child's exec, which in turn waits for this thread.

use core::ffi::c_void;

use super::raw::{self, SyscallResult, args, retry_on_eintr};

/// A request is a thread's id, an address and a length.
type Request = [usize; 3];

#[repr(C)]
struct Answer {
    /// How many bytes follow, or an error's number, negated.
    result: isize,
    bytes: [u8; 4096],
}

/// Answers the controller's requests until it closes its end, and then closes this one.
///
/// # Safety
/// `socket` must be the number of a stream socket that nothing else uses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn testfence_read_memory(socket: *mut c_void) -> *mut c_void {
    let mut answer = Answer { result: 0, bytes: [0; 4096] };
    let mut request: Request = [0; 3];
    // SAFETY: each buffer has the length that is given with it, and the kernel checks the other process's address.
    unsafe {
        let call = |number, args| -> SyscallResult { retry_on_eintr(|| raw::call(number, args)) };
        let size = size_of::<Request>();
        while call(libc::SYS_recvfrom, args![socket, &raw mut request, size, libc::MSG_WAITALL]) == Ok(size) {
            let [tid, address, len] = request;
            let len = len.min(answer.bytes.len());
            let (here, there) = ([answer.bytes.as_mut_ptr() as usize, len], [address, len]);
            let read = call(libc::SYS_process_vm_readv, args![tid, &raw const here, 1, &raw const there, 1]);
            answer.result = read.map_or_else(|errno| -errno.0 as isize, |len| len as isize);
            let size = size_of::<isize>() + read.unwrap_or(0);
            if call(libc::SYS_sendto, args![socket, &raw const answer, size, libc::MSG_NOSIGNAL]) != Ok(size) {
                break;
            }
        }
        let _ = raw::call(libc::SYS_close, args![socket]);
    }
    core::ptr::null_mut()
}
