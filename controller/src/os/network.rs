//! This machine's addresses, and looking up a host's.

use std::ffi::{CStr, CString};
use std::io;
use std::net::IpAddr;
use std::ptr::{null, null_mut};

use serde::{Deserialize, Serialize};

use super::{is_shortage, read_file};
use crate::text;

/// # Safety
/// `address` must be null, or point to an address of the family that it gives.
unsafe fn ip_in(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: as the caller promises.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => {
                Some(address.cast::<libc::sockaddr_in>().read_unaligned().sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => Some(address.cast::<libc::sockaddr_in6>().read_unaligned().sin6_addr.s6_addr.into()),
            _ => None,
        }
    }
}

/// The addresses of this machine's interfaces.
pub fn own_addresses() -> io::Result<Vec<IpAddr>> {
    let mut first = null_mut();
    // SAFETY: the list is read only until it is freed.
    unsafe {
        if libc::getifaddrs(&raw mut first) != 0 {
            return Err(io::Error::last_os_error());
        }
        let interfaces = std::iter::successors(first.as_ref(), |interface| interface.ifa_next.as_ref());
        let addresses = interfaces.filter_map(|interface| ip_in(interface.ifa_addr)).collect();
        libc::freeifaddrs(first);
        Ok(addresses)
    }
}

/// The hidden command that prints a [`LookUpAnswer`] for a host.
pub const LOOK_UP_COMMAND: &str = "look-up";

/// The result of [`look_up_here`], in a form that can go to another process.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LookUpAnswer {
    Addresses(Vec<IpAddr>),
    Errno(i32),
    Failure(String),
}

impl From<io::Result<Vec<IpAddr>>> for LookUpAnswer {
    fn from(result: io::Result<Vec<IpAddr>>) -> Self {
        match result {
            Ok(addresses) => Self::Addresses(addresses),
            Err(error) => error.raw_os_error().map_or_else(|| Self::Failure(error.to_string()), Self::Errno),
        }
    }
}

#[cfg(target_os = "linux")]
pub use look_up_here as addresses_of;

/// Use `addresses_of`, since on macOS the controller must not do this in its own process.
///
/// The list is empty if there is no such host, and it is an error if no name server said either way.
/// The standard library's look-up does not tell the two apart.
pub fn look_up_here(host: &str) -> io::Result<Vec<IpAddr>> {
    let (host, mut first) = (CString::new(host)?, null_mut());
    // SAFETY: the host is a C string, the list is read only until it is freed, and libc's messages are constants.
    unsafe {
        // `errno` may be left from an earlier shortage. Closing no descriptor replaces it with `EBADF`.
        libc::close(-1);
        let code = libc::getaddrinfo(host.as_ptr(), null(), null(), &raw mut first);
        let errno = io::Error::last_os_error();
        match code {
            0 => {}
            // glibc says "no such host" also when it could not open its files.
            _ if code == libc::EAI_SYSTEM || is_shortage(&errno) && errno.kind() != io::ErrorKind::WouldBlock => {
                return Err(errno);
            }
            libc::EAI_NONAME | libc::EAI_NODATA => return Ok(Vec::new()),
            _ => return Err(io::Error::other(CStr::from_ptr(libc::gai_strerror(code)).to_string_lossy())),
        }
        let entries = std::iter::successors(first.as_ref(), |entry| entry.ai_next.as_ref());
        let addresses = entries.filter_map(|entry| ip_in(entry.ai_addr)).collect();
        libc::freeaddrinfo(first);
        Ok(addresses)
    }
}

/// The words of each line in one of the resolver's files, in lower case and without comments.
fn lines_of(file: &str) -> io::Result<Vec<Vec<String>>> {
    let content = text::of_bytes(&read_file(file)?.unwrap_or_default()).to_lowercase();
    let lines = content.lines().map(|line| line.split_once('#').map_or(line, |(before, _)| before));
    Ok(lines.map(|line| line.split_whitespace().map(str::to_owned).collect()).collect())
}

pub fn name_servers() -> io::Result<Vec<IpAddr>> {
    let address_in = |words: Vec<String>| match &words[..] {
        [key, address, ..] if key == "nameserver" => address.parse().ok(),
        _ => None,
    };
    Ok(lines_of("/etc/resolv.conf")?.into_iter().filter_map(address_in).collect())
}

pub fn is_in_hosts_file(name: &str) -> io::Result<bool> {
    Ok(lines_of("/etc/hosts")?.iter().any(|words| words.iter().skip(1).any(|word| word.eq_ignore_ascii_case(name))))
}

/// The names that the hosts file gives an address, in its order.
pub fn names_in_hosts_file(ip: IpAddr) -> io::Result<Vec<String>> {
    let is_its_line = |words: &Vec<String>| words.first().is_some_and(|first| first.parse() == Ok(ip));
    Ok(lines_of("/etc/hosts")?.into_iter().filter(is_its_line).flat_map(|words| words.into_iter().skip(1)).collect())
}
