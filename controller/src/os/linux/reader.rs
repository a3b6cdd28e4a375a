//! Reads memory by way of a thread in an attached program.
//!
//! Yama lets a process read only its descendants. A program can make an exception for itself, but not for its children.
//! So it runs a thread, from `shim/src/os/linux/reader.rs`, that reads them for the controller.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::os::Pid;

static SOCKET: OnceLock<Mutex<UnixStream>> = OnceLock::new();

pub fn use_socket(socket: UnixStream) {
    let _ = SOCKET.set(socket.into());
}

pub fn is_in_use() -> bool {
    SOCKET.get().is_some()
}

/// `None` if there is no such thread, or it has gone.
pub(super) fn read(tid: Pid, address: usize, buffer: &mut [u8]) -> Option<io::Result<usize>> {
    let mut socket = SOCKET.get()?.lock().unwrap_or_else(PoisonError::into_inner);
    let mut len = 0;
    // One answer may have less than was asked for. Only an error shows that the mapped memory has ended.
    while len < buffer.len() {
        let request = [tid as usize, address.wrapping_add(len), buffer.len() - len];
        socket.write_all(request.map(usize::to_ne_bytes).as_flattened()).ok()?;
        let mut result = [0; size_of::<isize>()];
        socket.read_exact(&mut result).ok()?;
        match isize::from_ne_bytes(result) {
            errno @ ..0 if len == 0 => return Some(Err(io::Error::from_raw_os_error(-errno as i32))),
            ..=0 => break,
            more => {
                socket.read_exact(buffer.get_mut(len..len + more as usize)?).ok()?;
                len += more as usize;
            }
        }
    }
    Some(Ok(len))
}
