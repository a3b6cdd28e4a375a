//! A listener outside the run, which shows whether anything reached it.

use std::net::{TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Never accepts or reads, so whatever reaches it stays queued.
pub struct Server {
    socket: OwnedFd,
    /// `ip:port`, a socket's path, or `@name`.
    pub address: String,
}

impl Server {
    /// Listens on `ip:port`. Port 0 picks a free one; use any other only in a namespace.
    pub fn tcp(address: &str) -> Self {
        let socket = TcpListener::bind(address).unwrap();
        Self::new(&socket.local_addr().unwrap().to_string(), socket)
    }

    pub fn udp(address: &str) -> Self {
        let socket = UdpSocket::bind(address).unwrap();
        Self::new(&socket.local_addr().unwrap().to_string(), socket)
    }

    /// Listens on a path, or on `@name` in the abstract namespace.
    pub fn unix(address: &str) -> Self {
        let name = match address.strip_prefix('@') {
            #[cfg(target_os = "linux")]
            Some(name) => SocketAddr::from_abstract_name(name),
            _ => SocketAddr::from_pathname(address),
        };
        Self::new(address, UnixListener::bind_addr(&name.unwrap()).unwrap())
    }

    pub fn unix_datagram(path: &str) -> Self {
        Self::new(path, UnixDatagram::bind(path).unwrap())
    }

    fn new(address: &str, socket: impl Into<OwnedFd>) -> Self {
        Self { socket: socket.into(), address: address.to_owned() }
    }

    pub fn port(&self) -> &str {
        self.address.rsplit_once(':').expect("an IP server").1
    }

    pub fn was_reached(&self) -> bool {
        let mut socket = [PollFd::new(&self.socket, PollFlags::IN)];
        poll(&mut socket, Some(&Timespec::default())).unwrap() == 1
    }
}
