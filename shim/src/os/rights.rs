//! Receives a descriptor over a Unix socket (`SCM_RIGHTS`), which works alike on every system.

use core::ffi::c_int;

use super::Errno;

/// Passes `receive` a `msghdr` that points at `buffer` and has room for one descriptor. Returns the closure's
/// result, and the descriptor if one came.
pub fn receive_with_descriptor<T>(
    buffer: &mut [u8],
    receive: impl FnOnce(*mut libc::msghdr) -> Result<T, Errno>,
) -> Result<(T, Option<c_int>), Errno> {
    #[repr(C)]
    struct Rights(libc::cmsghdr, c_int);

    let mut piece = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: all zeros is a value of both.
    let (mut message, mut rights): (libc::msghdr, Rights) = unsafe { core::mem::zeroed() };
    message.msg_iov = &raw mut piece;
    message.msg_iovlen = 1;
    message.msg_control = (&raw mut rights).cast();
    message.msg_controllen = size_of::<Rights>() as _;
    let received = receive(&raw mut message)?;
    Ok((received, (rights.0.cmsg_type == libc::SCM_RIGHTS).then_some(rights.1)))
}
