//! A call as the judge sees it, whichever lane or libc entry it came through.

use core::net::{IpAddr, Ipv6Addr};

use serde::{Deserialize, Serialize};

pub use crate::message::RESERVED;

/// Takes messages as [`RESERVED`] does. It is for Deno, which opens nothing below `/dev` unless it may do everything.
pub const RESERVED_OUTSIDE_DEV: &[u8] = b"/.testfence-messages/";

/// The adapter's message in a path, if that is a reserved one.
pub fn message_in(path: &[u8]) -> Option<&[u8]> {
    path.strip_prefix(RESERVED).or_else(|| path.strip_prefix(RESERVED_OUTSIDE_DEV))
}

#[deprecated = "use `message::Verb::Take`"]
pub const TAKE: &[u8] = b"take";

/// How many symlinks the kernel follows in one path.
pub const MAX_LINKS: usize = 40;

/// A path and the directory descriptor that it starts from. An empty path means the descriptor.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct At<'a> {
    pub dir: i32,
    pub path: &'a [u8],
    /// Whether the kernel follows a symlink in the last component.
    pub follow: bool,
}

impl<'a> At<'a> {
    pub fn new(dir: i32, path: &'a [u8], follow: bool) -> Self {
        Self { dir, path, follow }
    }

    pub fn cwd(path: &'a [u8], follow: bool) -> Self {
        Self::new(libc::AT_FDCWD, path, follow)
    }

    pub fn descriptor(fd: i32) -> Self {
        Self::new(fd, c"".to_bytes(), true)
    }

    pub fn is_absolute(&self) -> bool {
        self.path.first() == Some(&b'/')
    }
}

/// The flags of an `open`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct OpenFlags(pub i32);

impl OpenFlags {
    #[cfg(target_os = "linux")]
    const UNNAMED: i32 = libc::O_TMPFILE & !libc::O_DIRECTORY;
    #[cfg(not(target_os = "linux"))]
    const UNNAMED: i32 = 0;

    /// An open with none of these bits changes nothing.
    pub const WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

    fn has(self, bits: i32) -> bool {
        self.0 & bits != 0
    }

    /// With `O_DIRECTORY`, the kernel refuses every writing flag.
    pub fn writes(self) -> bool {
        self.has(Self::WRITING) && (self.unnamed() || !self.has(libc::O_DIRECTORY))
    }

    pub fn reads(self) -> bool {
        !self.has(libc::O_WRONLY)
    }

    /// Whether a file that is already there could change, which `O_CREAT` alone can't bring about.
    pub fn modifies(self) -> bool {
        self.has(Self::WRITING & !libc::O_CREAT)
    }

    pub fn creates(self) -> bool {
        self.has(libc::O_CREAT)
    }

    pub fn exclusive(self) -> bool {
        self.creates() && self.has(libc::O_EXCL)
    }

    /// `O_TMPFILE`: the path names the directory of a file with no name.
    pub fn unnamed(self) -> bool {
        self.has(Self::UNNAMED)
    }

    pub fn follows(self) -> bool {
        !self.has(libc::O_NOFOLLOW) && !self.exclusive()
    }
}

/// A write that names one path and opens nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Truncate,
    Unlink,
    Rmdir,
    Mkdir,
    Mknod,
    Symlink,
    Bind,
    Chmod,
    Chown,
    Times,
    SetXattr,
    RemoveXattr,
}

impl Change {
    pub fn removes(self) -> bool {
        matches!(self, Self::Unlink | Self::Rmdir)
    }

    pub fn creates(self) -> bool {
        matches!(self, Self::Mkdir | Self::Mknod | Self::Symlink | Self::Bind)
    }
}

/// What a rename does to a file that has the new name already.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Existing {
    Replace,
    /// The call fails instead.
    Keep,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Address<'a> {
    /// IPv4 travels in its mapped form.
    Ip([u8; 16], u16),
    Path(&'a [u8]),
    Abstract(&'a [u8]),
}

impl<'a> Address<'a> {
    /// Reads a `struct sockaddr`. Other families reach nothing live.
    pub fn parse(raw: &'a [u8]) -> Option<Self> {
        let (head, rest) = raw.split_first_chunk::<2>()?;
        let family = if cfg!(target_os = "linux") { u16::from_ne_bytes(*head) } else { head[1].into() };
        let port = || Some(u16::from_be_bytes(*rest.first_chunk()?));
        match i32::from(family) {
            libc::AF_INET => {
                let ip = core::net::Ipv4Addr::from(*rest.get(2..)?.first_chunk::<4>()?);
                Some(Self::Ip(ip.to_ipv6_mapped().octets(), port()?))
            }
            libc::AF_INET6 => Some(Self::Ip(*rest.get(6..)?.first_chunk()?, port()?)),
            libc::AF_UNIX => match rest.split_first()? {
                (0, name) => Some(Self::Abstract(name)),
                _ => rest.split(|&byte| byte == 0).next().map(Self::Path),
            },
            _ => None,
        }
    }
}

/// The one spelling of an address that has an IPv4 and an IPv4-mapped form.
pub fn canonical_ip(octets: [u8; 16]) -> IpAddr {
    Ipv6Addr::from(octets).to_canonical()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SocketUse {
    Connect,
    Send,
    Bind,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Recipient {
    /// As `kill` reads it: a process, 0, -1 or a negated group.
    Pid(i32),
    /// A pidfd, and whether the signal goes to that process's whole group.
    Descriptor(i32, bool),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Call<'a> {
    Open(#[serde(borrow)] At<'a>, OpenFlags),
    Change(Change, At<'a>),
    Rename(At<'a>, At<'a>, Existing),
    Link(At<'a>, At<'a>),
    Exec(At<'a>),
    Socket(SocketUse, i32, Address<'a>),
    /// A host name lookup. The shim can't see the sockets that libc uses for it.
    Lookup(&'a [u8]),
    Signal(Recipient, i32),
    /// `NAME=value` is set in a process, or a bare name is removed.
    SetVariable(&'a [u8]),
    /// `NAME=value` is passed to a child.
    PassVariable(&'a [u8]),
    /// A mount or a change of root. From then on, a path's text no longer says which file it is.
    Remount,
    IoUring,
    /// A call in another architecture's numbering.
    Foreign,
    /// A rename that swaps two entries.
    Exchange(At<'a>, At<'a>),
    /// An exec, with what its verdict may depend on beside the program. Only a call that is not plain is worth this.
    ExecWith(At<'a>, Invocation<'a>),
    /// The thread is about to look up this name. Like the next, this is news, and gets no verdict.
    LookupBegins(&'a [u8]),
    /// A look-up of this name has given these addresses, 16 bytes each.
    LookupAnswered(&'a [u8], &'a [u8]),
}

/// How a program is started.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Invocation<'a> {
    /// The words after the program's name, each followed by a NUL, up to [`Self::MAX_ARGUMENTS_LEN`] bytes in all.
    pub arguments: &'a [u8],
    /// The values that the program will get for `DISPLAY` and `WAYLAND_DISPLAY`.
    pub displays: [&'a [u8]; 2],
}

impl<'a> Invocation<'a> {
    pub const DISPLAY_VARIABLES: [&'static [u8]; 2] = [b"DISPLAY", b"WAYLAND_DISPLAY"];
    const MAX_ARGUMENTS_LEN: usize = 192 * 1024;
    const MAX_DISPLAY_LEN: usize = 256;

    /// Cuts what would not fit in a request.
    pub fn new(arguments: &'a [u8], displays: [&'a [u8]; 2]) -> Self {
        Self {
            arguments: arguments.get(..Self::MAX_ARGUMENTS_LEN).unwrap_or(arguments),
            displays: displays.map(|display| display.get(..Self::MAX_DISPLAY_LEN).unwrap_or(display)),
        }
    }

    pub fn words(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.arguments.split(|&byte| byte == 0).filter(|word| !word.is_empty())
    }
}

/// Whether what a program looks up is an address already.
pub fn is_numeric_host(name: &[u8]) -> bool {
    name.contains(&b':') || name.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.')
}

impl<'a> Call<'a> {
    pub fn open(dir: i32, path: &'a [u8], flags: i32) -> Self {
        let flags = OpenFlags(flags);
        Self::Open(At::new(dir, path, flags.follows()), flags)
    }

    /// Binding a path makes a file, so it is a write.
    pub fn socket(using: SocketUse, socket: i32, sockaddr: &'a [u8]) -> Option<Self> {
        Some(match (using, Address::parse(sockaddr)?) {
            (SocketUse::Bind, Address::Path(path)) => Self::Change(Change::Bind, At::cwd(path, false)),
            (_, address) => Self::Socket(using, socket, address),
        })
    }

    /// The paths that this call resolves.
    pub fn paths(&self) -> [Option<At<'a>>; 2] {
        match *self {
            Self::Open(at, _) | Self::Change(_, at) | Self::Exec(at) | Self::ExecWith(at, _) => [Some(at), None],
            Self::Rename(from, to, _) | Self::Exchange(from, to) | Self::Link(from, to) => [Some(from), Some(to)],
            Self::Socket(_, _, Address::Path(path)) => [Some(At::cwd(path, true)), None],
            _ => [None, None],
        }
    }

    /// Whether this is a rename or a hard link, which the kernel refuses between two mounts.
    pub fn needs_one_mount(&self) -> bool {
        matches!(self, Self::Rename(..) | Self::Exchange(..) | Self::Link(..))
    }

    /// The adapter's message, if this call opens a reserved path.
    pub fn message(&self) -> Option<&'a [u8]> {
        match self {
            Self::Open(at, flags) if flags.writes() => message_in(at.path),
            _ => None,
        }
    }

    /// The call's name in reports. There is one for each family of calls, so that both lanes give the same.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Open(..) => "openat",
            Self::Change(change, _) => match change {
                Change::Truncate => "truncate",
                Change::Unlink => "unlinkat",
                Change::Rmdir => "rmdir",
                Change::Mkdir => "mkdirat",
                Change::Mknod => "mknodat",
                Change::Symlink => "symlinkat",
                Change::Bind => "bind",
                Change::Chmod => "fchmodat",
                Change::Chown => "fchownat",
                Change::Times => "utimensat",
                Change::SetXattr => "setxattr",
                Change::RemoveXattr => "removexattr",
            },
            Self::Rename(..) | Self::Exchange(..) => "renameat",
            Self::Link(..) => "linkat",
            Self::Exec(_) | Self::ExecWith(..) | Self::PassVariable(_) => "execve",
            Self::Socket(SocketUse::Connect, ..) | Self::Lookup(_) => "connect",
            Self::LookupBegins(_) | Self::LookupAnswered(..) => "getaddrinfo",
            Self::Socket(SocketUse::Send, ..) => "sendto",
            Self::Socket(SocketUse::Bind, ..) => "bind",
            Self::Signal(..) => "kill",
            Self::SetVariable(_) => "setenv",
            Self::Remount => "mount",
            Self::IoUring => "io_uring_setup",
            Self::Foreign => "brk",
        }
    }
}
