//! Who is listening.

use std::fs;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::path::PathBuf;

use procfs::FromReadSI;
use procfs::net::{TcpNetEntries, TcpNetEntry, TcpState};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use super::processes::{all_processes, entry, shares_network};
use super::threads::working_directory;
use crate::os::{Client, Endpoint, Listener, Pid, own_pid};
use crate::text;

pub fn listeners() -> Vec<Listener> {
    let mut listeners = tcp_listeners(own_pid());
    listeners.extend(unix_listeners());
    listeners
}

/// In the network that this process sees.
pub fn tcp_listeners(pid: Pid) -> Vec<Listener> {
    // /proc walks every connection's bucket, which takes milliseconds on a large machine.
    let asked = || Some([ask_kernel(libc::AF_INET)?, ask_kernel(libc::AF_INET6)?].concat());
    shares_network(pid).then(asked).flatten().unwrap_or_else(|| {
        let listening = tcp_sockets(pid).filter(|socket| socket.state == TcpState::Listen);
        listening.map(|socket| Listener { endpoint: Endpoint::Tcp(socket.local_address), id: socket.inode }).collect()
    })
}

fn tcp_sockets(pid: Pid) -> impl Iterator<Item = TcpNetEntry> {
    let read =
        move |name| TcpNetEntries::from_file(entry(pid, name), procfs::current_system_info()).map(|table| table.0);
    ["net/tcp", "net/tcp6"].into_iter().flat_map(read).flatten()
}

pub fn client_of(connection: &TcpStream) -> Option<Client> {
    let ports = (connection.peer_addr().ok()?.port(), connection.local_addr().ok()?.port());
    let socket =
        tcp_sockets(own_pid()).find(|socket| (socket.local_address.port(), socket.remote_address.port()) == ports)?;
    let is_foreign = socket.inode != 0 && socket.uid != rustix::process::geteuid().as_raw();
    owner_of_socket(socket.inode).map(Client::Process).or(is_foreign.then_some(Client::Foreign))
}

/// One `sock_diag` dump of listening TCP sockets. The offsets are those of `linux/inet_diag.h`.
fn ask_kernel(family: i32) -> Option<Vec<Listener>> {
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const LISTENING: u32 = 1 << 10;
    const HEADER: usize = 16;

    let mut request = [0; HEADER + 56];
    request[..4].copy_from_slice(&(HEADER as u32 + 56).to_ne_bytes());
    request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    request[6..8].copy_from_slice(&((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
    request[HEADER..HEADER + 2].copy_from_slice(&[family as u8, libc::IPPROTO_TCP as u8]);
    request[HEADER + 4..HEADER + 8].copy_from_slice(&LISTENING.to_ne_bytes());
    let socket = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )
    .ok()?;
    rustix::net::send(&socket, &request, SendFlags::empty()).ok()?;

    let (mut found, mut buffer) = (Vec::new(), [0; 8192]);
    loop {
        let (len, _) = rustix::net::recv(&socket, &mut buffer, RecvFlags::empty()).ok()?;
        let mut rest = &buffer[..len];
        while !rest.is_empty() {
            let len = u32::from_ne_bytes(*rest.first_chunk()?) as usize;
            let body = rest.get(HEADER..len)?;
            match u16::from_ne_bytes(*rest[4..].first_chunk()?) {
                SOCK_DIAG_BY_FAMILY => {}
                kind => return (i32::from(kind) == libc::NLMSG_DONE && body.starts_with(&[0; 4])).then_some(found),
            }
            let ip = match family {
                libc::AF_INET => IpAddr::from(*body.get(8..)?.first_chunk::<4>()?),
                _ => IpAddr::from(*body.get(8..)?.first_chunk::<16>()?),
            };
            let address = SocketAddr::new(ip, u16::from_be_bytes(*body[4..].first_chunk()?));
            let id = u32::from_ne_bytes(*body.get(68..)?.first_chunk()?).into();
            found.push(Listener { endpoint: Endpoint::Tcp(address), id });
            rest = rest.get(len.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

/// Read by hand, since a socket's name need not be UTF-8 and may have spaces in it.
fn unix_listeners() -> Vec<Listener> {
    const ACCEPTING: &[u8] = b"00010000";
    const DATAGRAM: &[u8] = b"0002";
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let parse = |mut line: &[u8]| {
        let [_, _, _, flags, kind, _, inode] = [(); 7].map(|()| {
            let word = line.trim_ascii_start();
            let (word, rest) = word.split_at(word.iter().position(|&byte| byte == b' ').unwrap_or(word.len()));
            line = rest;
            word
        });
        let id = str::from_utf8(inode).ok()?.parse().ok().filter(|_| flags == ACCEPTING || kind == DATAGRAM)?;
        let endpoint = match line.get(1..)? {
            [b'@', name @ ..] => {
                Endpoint::Abstract(name.iter().map(|&byte| if byte == b'@' { 0 } else { byte }).collect())
            }
            name @ [b'/', ..] => Endpoint::Path(text::path(name).to_owned()),
            name => Endpoint::Path(working_directory(owner_of_socket(id)?)?.join(text::path(name))),
        };
        Some(Listener { endpoint, id })
    };
    table.split(|&byte| byte == b'\n').filter_map(parse).collect()
}

pub fn owner_of_socket(id: u64) -> Option<Pid> {
    let name = PathBuf::from(format!("socket:[{id}]"));
    all_processes().into_iter().find(|&pid| {
        let mut descriptors = fs::read_dir(entry(pid, "fd")).into_iter().flatten().flatten();
        descriptors.any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|target| target == name))
    })
}

/// Whether a thread's socket is known not to be TCP.
pub fn is_datagram(tid: Pid, socket: i32) -> bool {
    let mut protocol = [0; 32];
    let len = rustix::fs::getxattr(entry(tid, format!("fd/{socket}")), "system.sockprotoname", &mut protocol);
    len.is_ok() && !protocol.starts_with(b"TCP") && !protocol.starts_with(b"MPTCP")
}
