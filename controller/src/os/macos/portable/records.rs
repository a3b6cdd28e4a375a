//! Reads the kernel's records that the libc crate has no type for. CI holds each number that is
//! marked `C:` against Apple's headers.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use crate::os::{Endpoint, Listener};
use crate::text;

pub const FILE_FLAVOUR: i32 = 2; // C: PROC_PIDFDVNODEPATHINFO
const FILE_FLAGS: usize = 0; // C: offsetof(struct vnode_fdinfowithpath, pfi.fi_openflags)
const FILE_PATH: usize = 176; // C: offsetof(struct vnode_fdinfowithpath, pvip.vip_path)
const OPEN_FOR_WRITING: u32 = 2; // C: FWRITE

pub const SOCKET_FLAVOUR: i32 = 3; // C: PROC_PIDFDSOCKETINFO
const SOCKET_HANDLE: usize = 160; // C: offsetof(struct socket_fdinfo, psi.soi_so)
const SOCKET_TYPE: usize = 176; // C: offsetof(struct socket_fdinfo, psi.soi_type)
const SOCKET_OPTIONS: usize = 188; // C: offsetof(struct socket_fdinfo, psi.soi_options)
const SOCKET_KIND: usize = 256; // C: offsetof(struct socket_fdinfo, psi.soi_kind)
const SOCKET_PROTOCOL: usize = 264; // C: offsetof(struct socket_fdinfo, psi.soi_proto)
const UNIX_PATH: usize = 18; // C: offsetof(struct un_sockinfo, unsi_addr.ua_sun.sun_path)
const FOREIGN_PORT: usize = 0; // C: offsetof(struct in_sockinfo, insi_fport)
const KIND_TCP: u32 = 2; // C: SOCKINFO_TCP
const KIND_UNIX: u32 = 3; // C: SOCKINFO_UN
const DATAGRAM: u32 = 2; // C: SOCK_DGRAM
const ACCEPTING: u16 = 2; // C: SO_ACCEPTCONN
const LISTENING: u32 = 1; // C: TSI_S_LISTEN
const IPV6: u8 = 2; // C: INI_IPV6

/// Where a record has a socket's own end.
struct Layout {
    port: usize,
    generation: usize,
    versions: usize,
    address: usize,
}

const BY_LIBPROC: Layout = {
    const PORT: usize = 4; // C: offsetof(struct in_sockinfo, insi_lport)
    const GENERATION: usize = 8; // C: offsetof(struct in_sockinfo, insi_gencnt)
    const VERSIONS: usize = 24; // C: offsetof(struct in_sockinfo, insi_vflag)
    const ADDRESS: usize = 48; // C: offsetof(struct in_sockinfo, insi_laddr)
    Layout { port: PORT, generation: GENERATION, versions: VERSIONS, address: ADDRESS }
};

/// `struct xinpcb_n`. It and the next three are in XNU's sources, but not in the public headers.
const BY_SYSCTL: Layout = Layout { port: 18, generation: 28, versions: 44, address: 64 };
const ADDRESSES_RECORD: u32 = 0x10;
const TCP_RECORD: u32 = 0x20;
const TCP_STATE: usize = 36;

fn field<const N: usize>(record: &[u8], at: usize) -> Option<[u8; N]> {
    record.get(at..)?.first_chunk().copied()
}

fn number(record: &[u8], at: usize) -> Option<u32> {
    field(record, at).map(u32::from_ne_bytes)
}

fn path(record: &[u8], at: usize) -> Option<PathBuf> {
    let name = record.get(at..)?.split(|&byte| byte == 0).next()?;
    (!name.is_empty()).then(|| text::path(name).to_owned())
}

impl Layout {
    fn listener(&self, record: &[u8]) -> Option<Listener> {
        let ip = match record.get(self.versions)? & IPV6 {
            0 => IpAddr::from(field::<4>(record, self.address + 12)?),
            _ => IpAddr::from(field::<16>(record, self.address)?),
        };
        let endpoint = Endpoint::Tcp(SocketAddr::new(ip, u16::from_be_bytes(field(record, self.port)?)));
        Some(Listener { endpoint, id: u64::from_ne_bytes(field(record, self.generation)?) })
    }
}

pub fn file_path(file: &[u8]) -> Option<PathBuf> {
    path(file, FILE_PATH)
}

pub fn is_open_for_writing(file: &[u8]) -> bool {
    number(file, FILE_FLAGS).is_some_and(|flags| flags & OPEN_FOR_WRITING != 0)
}

pub fn is_tcp(socket: &[u8]) -> bool {
    number(socket, SOCKET_KIND) == Some(KIND_TCP)
}

/// A TCP socket's own port, and its peer's.
pub fn tcp_ports(socket: &[u8]) -> Option<(u16, u16)> {
    let port = |at| field(socket, SOCKET_PROTOCOL + at).map(u16::from_be_bytes);
    port(BY_LIBPROC.port).zip(port(FOREIGN_PORT)).filter(|_| is_tcp(socket))
}

/// A Unix socket's path is as it was bound, so it may be relative.
pub fn listener(socket: &[u8]) -> Option<Listener> {
    let accepts = u16::from_ne_bytes(field(socket, SOCKET_OPTIONS)?) & ACCEPTING != 0;
    match number(socket, SOCKET_KIND)? {
        KIND_TCP if accepts => BY_LIBPROC.listener(socket.get(SOCKET_PROTOCOL..)?),
        KIND_UNIX if accepts || number(socket, SOCKET_TYPE)? == DATAGRAM => Some(Listener {
            endpoint: Endpoint::Path(path(socket, SOCKET_PROTOCOL + UNIX_PATH)?),
            id: u64::from_ne_bytes(field(socket, SOCKET_HANDLE)?),
        }),
        _ => None,
    }
}

/// Reads `net.inet.tcp.pcblist_n`: a header, then several records for each socket, each of which
/// starts with its length and its kind.
pub fn tcp_listeners(table: &[u8]) -> Vec<Listener> {
    let after = |rest: &&[u8]| number(rest, 0).filter(|&len| len > 0).map(|len| (len as usize).next_multiple_of(8));
    let records = std::iter::successors(Some(table), |rest| rest.get(after(rest)?..)).skip(1);
    let (mut found, mut socket) = (Vec::new(), None);
    for record in records {
        match number(record, 4) {
            Some(ADDRESSES_RECORD) => socket = BY_SYSCTL.listener(record),
            Some(TCP_RECORD) => found.extend(socket.take().filter(|_| number(record, TCP_STATE) == Some(LISTENING))),
            _ => {}
        }
    }
    found
}

/// Reads `KERN_PROCARGS2` into the words and the variables. It has a count, the program's path,
/// padding to a multiple of eight, and then C strings.
pub fn arguments(block: &[u8]) -> Option<[Vec<Vec<u8>>; 2]> {
    let (count, strings) = (number(block, 0)? as usize, &block[4..]);
    let path_len = strings.iter().position(|&byte| byte == 0)?;
    let mut strings = strings.get((path_len + 1).next_multiple_of(8)..)?;
    // A twin has shortened its path to its original's.
    while let Some(rest) = strings.strip_prefix(&[0; 8]) {
        strings = rest;
    }
    let mut strings = strings.split(|&byte| byte == 0).map(<[u8]>::to_vec);
    let words = strings.by_ref().take(count).collect();
    Some([words, strings.take_while(|entry| !entry.is_empty()).collect()])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(len: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
        let mut record = vec![0; len];
        fields.iter().for_each(|(at, bytes)| record[*at..][..bytes.len()].copy_from_slice(bytes));
        record
    }

    fn tcp(address: &str, id: u64) -> Listener {
        Listener { endpoint: Endpoint::Tcp(address.parse().unwrap()), id }
    }

    #[test]
    fn a_descriptor_tells_its_path_and_whether_it_writes() {
        let file = |flags| record(1200, &[(0, &[flags]), (176, b"/Users/ada/file")]);
        assert_eq!(file_path(&file(1)), Some("/Users/ada/file".into()));
        assert_eq!([1, 2, 3].map(|flags| is_open_for_writing(&file(flags))), [false, true, true]);
    }

    #[test]
    fn only_a_socket_that_accepts_is_a_listener() {
        let socket = |options| {
            let port = 6379_u16.to_be_bytes();
            record(
                792,
                &[(188, &[options]), (256, &[2]), (268, &port), (272, &[7]), (288, &[1]), (324, &[127, 0, 0, 1])],
            )
        };
        assert_eq!(tcp_ports(&socket(0)), Some((6379, 0)));
        assert_eq!(listener(&socket(4)), None);
        assert_eq!(listener(&socket(6)), Some(tcp("127.0.0.1:6379", 7)));
    }

    #[test]
    fn a_bound_datagram_socket_is_a_listener() {
        let socket = |name| record(792, &[(160, &[9]), (176, &[2]), (256, &[3]), (282, name)]);
        assert_eq!(
            listener(&socket(b"/tmp/log")),
            Some(Listener { endpoint: Endpoint::Path("/tmp/log".into()), id: 9 })
        );
        assert_eq!(listener(&socket(b"")), None);
    }

    #[test]
    fn the_tcp_table_gives_its_listeners_however_it_is_cut_short() {
        let socket = |port: u8, versions: u8, state: u8| {
            let addresses =
                record(104, &[(0, &[104]), (4, &[0x10]), (19, &[port]), (28, &[port]), (44, &[versions]), (79, &[1])]);
            let other = record(32, &[(0, &[28]), (4, &[2])]);
            [addresses, other, record(208, &[(0, &[204]), (4, &[0x20]), (36, &[state])])].concat()
        };
        let header = record(24, &[(0, &[24]), (4, &[0x10])]);
        let table = [header.clone(), socket(22, 2, 1), socket(23, 1, 4), socket(24, 1, 1), header].concat();
        let expected = [tcp("[::1]:22", 22), tcp("0.0.0.1:24", 24)];
        assert_eq!(tcp_listeners(&table), expected);
        assert!((0..table.len()).all(|len| expected.starts_with(&tcp_listeners(&table[..len]))));
    }

    #[test]
    fn a_twins_words_are_found_after_it_has_shortened_its_path() {
        let mut entry = *b"executable_path=/twin-0123456789abcdef/root/bin/uv";
        testfence_policy::darwin::name_original(&mut entry);
        let block = [b"\x02\0\0\0", &entry[16..], b"\0\0\0\0\0\0uv\0run\0A=1\0"].concat();
        assert_eq!(arguments(&block).unwrap()[0], [&b"uv"[..], b"run"]);
    }

    #[test]
    fn an_empty_first_word_is_not_taken_for_padding() {
        let block = b"\x03\0\0\0/bin/echo\0\0\0\0\0\0\0\0a b\0\0A=1\0B=2\0\0\0ptr_munge=\0";
        let [words, variables] = arguments(block).unwrap();
        assert_eq!(words, [&b""[..], b"a b", b""]);
        assert_eq!(variables, [b"A=1", b"B=2"]);
        assert_eq!(arguments(b"\x01\0"), None);
    }
}
