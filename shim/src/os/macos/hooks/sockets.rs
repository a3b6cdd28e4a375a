//! Connecting, binding, sending to an address, and looking up names.

use core::ffi::{c_int, c_uint, c_void};
use core::ptr::null_mut;

use libc::{msghdr, sa_endpoints_t, sockaddr, socklen_t};
use testfence_policy::call::Call;
use testfence_policy::call::SocketUse::{self, Bind, Connect, Send};

use super::{CStrPtr, Pointer, fail, if_allowed, unless_settled};
use crate::buffer::is_readable;
use crate::lookups;

const TRY_AGAIN: c_int = 2; // C: TRY_AGAIN

#[inline(never)]
unsafe fn socket_call<'a>(
    using: SocketUse,
    socket: c_int,
    address: *const sockaddr,
    len: socklen_t,
) -> Option<Call<'a>> {
    let len = (len as usize).min(u8::MAX.into());
    // SAFETY: the caller gave libc this as an address of at least that length.
    let bytes = is_readable(address as usize).then(|| unsafe { core::slice::from_raw_parts(address.cast(), len) });
    Call::socket(using, socket, bytes?)
}

unsafe fn readable<'a, T>(pointer: *const T) -> Option<&'a T> {
    // SAFETY: the caller gave libc this as a `T`.
    is_readable(pointer as usize).then(|| unsafe { &*pointer })
}

/// If the lookup is refused, fails as the old resolver functions do when no name server answers.
unsafe fn resolve_host(name: CStrPtr, real: impl FnOnce() -> Pointer) -> Pointer {
    unsafe extern "C" {
        static mut h_errno: c_int;
    }
    // SAFETY: the caller gave libc this as a C string, and libc's own resolver writes `h_errno` in the same way.
    unsafe {
        if let Err(errno) = lookups::begin(name) {
            h_errno = TRY_AGAIN;
            return fail(errno, null_mut());
        }
        let entry = real();
        lookups::report_entry(name, entry.cast());
        entry
    }
}

checked! {
    fn bind (socket: c_int, address: *const sockaddr, len: socklen_t) => socket_call(Bind, socket, address, len);
}

hooks! {
    fn connect | "connect$NOCANCEL" (socket: c_int, address: *const sockaddr, len: socklen_t) -> c_int {
        unless_settled(socket_call(Connect, socket, address, len), || real!())
    }
    fn connectx (
        socket: c_int, ends: *const sa_endpoints_t, association: u32, flags: c_uint,
        data: *const libc::iovec, count: c_uint, sent: *mut usize, connection: *mut u32
    ) -> c_int {
        // With data, it is a send that also connects.
        let using = if count == 0 { Connect } else { Send };
        let call = readable(ends).and_then(|ends| socket_call(using, socket, ends.sae_dstaddr, ends.sae_dstaddrlen));
        unless_settled(call, || real!())
    }
    fn sendto | "sendto$NOCANCEL" (
        socket: c_int, bytes: *const c_void, count: usize, flags: c_int, address: *const sockaddr, len: socklen_t
    ) -> isize {
        if_allowed(&[socket_call(Send, socket, address, len)], -1, || real!())
    }
    fn sendmsg | "sendmsg$NOCANCEL" (socket: c_int, message: *const msghdr, flags: c_int) -> isize {
        let call = readable(message)
            .and_then(|message| socket_call(Send, socket, message.msg_name.cast(), message.msg_namelen));
        if_allowed(&[call], -1, || real!())
    }

    fn getaddrinfo (
        name: CStrPtr, service: CStrPtr, hints: *const libc::addrinfo, found: *mut *mut libc::addrinfo
    ) -> c_int {
        lookups::getaddrinfo(name, hints, found, || real!())
    }
    #[not_in_libc_crate]
    fn gethostbyname (name: CStrPtr) -> Pointer { resolve_host(name, || real!()) }
    #[not_in_libc_crate]
    fn gethostbyname2 (name: CStrPtr, family: c_int) -> Pointer { resolve_host(name, || real!()) }
}
