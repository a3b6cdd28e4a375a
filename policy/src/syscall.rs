//! The Linux system calls that can leak. One list drives the seccomp filter, the kernel lane's
//! dispatch and the shim's hooks.

use core::ffi::c_long;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW};

use crate::call::{At, Call, Change, Existing, Recipient, SocketUse};

// Newer than the libc crate's lists, and the same on every architecture.
pub const SYS_FCHMODAT2: c_long = 452;
pub const SYS_SETXATTRAT: c_long = 463;
pub const SYS_REMOVEXATTRAT: c_long = 466;
pub const SYS_FILE_SETATTR: c_long = 469;
pub const SYS_FCHROOT: c_long = 472;
/// aarch64 has it too, though the libc crate leaves it out there.
pub const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

const PIDFD_SIGNAL_PROCESS_GROUP: i32 = 4;
/// With this flag, an open of the empty path reopens the descriptor.
const O_EMPTYPATH: i32 = 1 << 26;

/// The caller's memory. `None` is a bad pointer, which the kernel will refuse by itself.
pub trait Memory<'a> {
    fn string(&self, address: usize) -> Option<&'a [u8]>;
    fn bytes(&self, address: usize, len: usize) -> Option<&'a [u8]>;
}

/// When the filter hands a call to the controller.
#[derive(Clone, Copy, Debug)]
pub enum When {
    Always,
    /// If the open flags in this argument write, or the policy names read roots.
    Opens(u8),
    /// If this argument is not zero.
    Given(u8),
}

pub const PASS_FACTORS: [u32; 2] = [0x9e37_79b1, 0x85eb_ca6b];

/// What a cleared call carries in the upper half of its sixth argument, which even `sendto` leaves
/// unused. It depends on the call, so a value left in the register clears no other one.
pub fn pass(key: u32, number: c_long, args: &[usize; 6]) -> u32 {
    let mixed = (args[1] as u32).wrapping_mul(PASS_FACTORS[0]) ^ args[0] as u32;
    mixed.wrapping_mul(PASS_FACTORS[1]) ^ number as u32 ^ key
}

struct Args<'m, M> {
    values: &'m [usize; 6],
    memory: &'m M,
}

impl<'a, M: Memory<'a>> Args<'_, M> {
    fn int(&self, index: usize) -> i32 {
        self.values[index] as i32
    }

    fn has(&self, index: usize, flag: i32) -> bool {
        self.int(index) & flag != 0
    }

    /// Returns `None` for an empty path too, since the kernel refuses that with `ENOENT`.
    fn nonempty_string(&self, index: usize) -> Option<&'a [u8]> {
        let text = self.memory.string(self.values[index])?;
        (!text.is_empty()).then_some(text)
    }

    fn path(&self, index: usize, follow: bool) -> Option<At<'a>> {
        Some(At::cwd(self.nonempty_string(index)?, follow))
    }

    /// A directory descriptor and the path after it, for calls that act on the entry itself.
    fn entry(&self, index: usize) -> Option<At<'a>> {
        Some(At::new(self.int(index), self.nonempty_string(index + 1)?, false))
    }

    /// The descriptor and the path in the first two arguments, as these `AT_*` flags interpret them.
    fn at_with_flags(&self, flags: i32) -> Option<At<'a>> {
        let path = match self.nonempty_string(1) {
            Some(path) => path,
            None if flags & AT_EMPTY_PATH != 0 => b"",
            None => return None,
        };
        Some(At::new(self.int(0), path, flags & AT_SYMLINK_NOFOLLOW == 0))
    }

    fn change_path(&self, change: Change, follow: bool) -> Option<Call<'a>> {
        Some(Call::Change(change, self.path(0, follow)?))
    }

    fn change_at(&self, change: Change, flags: i32) -> Option<Call<'a>> {
        Some(Call::Change(change, self.at_with_flags(flags)?))
    }

    fn change_descriptor(&self, change: Change) -> Option<Call<'a>> {
        Some(Call::Change(change, At::descriptor(self.int(0))))
    }

    /// A null path means the descriptor.
    fn times(&self, flags: i32) -> Option<Call<'a>> {
        match self.values[1] {
            0 if self.int(0) != AT_FDCWD => self.change_descriptor(Change::Times),
            _ => self.change_at(Change::Times, flags),
        }
    }

    fn open(&self, dir: i32, path: usize, flags: i32) -> Option<Call<'a>> {
        let path = self.memory.string(self.values[path])?;
        if flags & libc::O_PATH != 0 || path.is_empty() && flags & O_EMPTYPATH == 0 {
            return None;
        }
        Some(Call::open(dir, path, flags))
    }

    fn word(&self, address: usize) -> Option<usize> {
        Some(usize::from_ne_bytes(*self.memory.bytes(address, 8)?.first_chunk()?))
    }

    fn openat2(&self) -> Option<Call<'a>> {
        let how = self.values[2];
        let mut call = self.open(self.int(0), 1, self.word(how)? as i32)?;
        let in_root = self.word(how.wrapping_add(16))? as u64 & libc::RESOLVE_IN_ROOT != 0;
        if let (true, Call::Open(at, _)) = (in_root, &mut call) {
            while let [b'/', rest @ ..] | [b'.', b'.', b'/', rest @ ..] = at.path {
                at.path = rest;
            }
        }
        Some(call)
    }

    fn socket(&self, using: SocketUse, address: usize, len: usize) -> Option<Call<'a>> {
        let len = (len as u32 as usize).min(size_of::<libc::sockaddr_storage>());
        Call::socket(using, self.int(0), self.memory.bytes(address, len)?)
    }

    /// A `msghdr` starts with its address and that address's length.
    fn message(&self, header: usize) -> Option<Call<'a>> {
        let (address, len) = (self.word(header)?, self.word(header.wrapping_add(8))?);
        self.socket(SocketUse::Send, address, len)
    }

    fn signal(&self, recipient: Recipient, index: usize) -> Option<Call<'a>> {
        (self.int(index) != 0).then_some(Call::Signal(recipient, self.int(index)))
    }
}

macro_rules! calls {
    ($a:ident, $nth:ident; $($(#[$cfg:meta])? $number:path, $when:expr => $call:expr;)*) => {
        /// Each call that the shim checks, and when the filter traps it, if ever.
        pub const CALLS: &[(c_long, Option<When>)] = &[$($(#[$cfg])? ($number, $when),)*];

        pub fn is_checked(number: c_long) -> bool {
            match number {
                $($(#[$cfg])? $number => true,)*
                _ => false,
            }
        }

        fn decode_nth<'a>(number: c_long, $a: &Args<impl Memory<'a>>, $nth: usize) -> Option<Call<'a>> {
            match number {
                $($(#[$cfg])? $number => $call,)*
                _ => None,
            }
        }
    };
}

const ALWAYS: Option<When> = Some(When::Always);
/// The filter does not trap these. Runtimes signal their own threads constantly, and do not expect that to fail
/// with `EINTR`.
const SHIM_ONLY: Option<When> = None;

calls! { a, nth;
    libc::SYS_openat, Some(When::Opens(2)) => a.open(a.int(0), 1, a.int(2));
    libc::SYS_openat2, ALWAYS => a.openat2();
    libc::SYS_truncate, ALWAYS => a.change_path(Change::Truncate, true);
    libc::SYS_unlinkat, ALWAYS => {
        let change = if a.has(2, libc::AT_REMOVEDIR) { Change::Rmdir } else { Change::Unlink };
        Some(Call::Change(change, a.entry(0)?))
    };
    libc::SYS_mkdirat, ALWAYS => Some(Call::Change(Change::Mkdir, a.entry(0)?));
    libc::SYS_mknodat, ALWAYS => Some(Call::Change(Change::Mknod, a.entry(0)?));
    libc::SYS_symlinkat, ALWAYS => Some(Call::Change(Change::Symlink, a.entry(1)?));
    self::SYS_RENAMEAT, ALWAYS => Some(Call::Rename(a.entry(0)?, a.entry(2)?, Existing::Replace));
    libc::SYS_renameat2, ALWAYS => {
        let (from, to) = (a.entry(0)?, a.entry(2)?);
        let existing = if a.has(4, libc::RENAME_NOREPLACE as i32) { Existing::Keep } else { Existing::Replace };
        Some(if a.has(4, libc::RENAME_EXCHANGE as i32) { Call::Exchange(from, to) } else { Call::Rename(from, to, existing) })
    };
    libc::SYS_linkat, ALWAYS => {
        let from = At { follow: a.has(4, AT_SYMLINK_FOLLOW), ..a.at_with_flags(a.int(4))? };
        Some(Call::Link(from, a.entry(2)?))
    };
    libc::SYS_fchmod, ALWAYS => a.change_descriptor(Change::Chmod);
    libc::SYS_fchmodat, ALWAYS => a.change_at(Change::Chmod, 0);
    self::SYS_FCHMODAT2, ALWAYS => a.change_at(Change::Chmod, a.int(3));
    // It sets flags such as "immutable", which count as part of the mode.
    self::SYS_FILE_SETATTR, ALWAYS => a.change_at(Change::Chmod, a.int(4));
    libc::SYS_fchown, ALWAYS => a.change_descriptor(Change::Chown);
    libc::SYS_fchownat, ALWAYS => a.change_at(Change::Chown, a.int(4));
    libc::SYS_utimensat, ALWAYS => a.times(a.int(3));
    libc::SYS_setxattr, ALWAYS => a.change_path(Change::SetXattr, true);
    libc::SYS_lsetxattr, ALWAYS => a.change_path(Change::SetXattr, false);
    libc::SYS_fsetxattr, ALWAYS => a.change_descriptor(Change::SetXattr);
    self::SYS_SETXATTRAT, ALWAYS => a.change_at(Change::SetXattr, a.int(2));
    libc::SYS_removexattr, ALWAYS => a.change_path(Change::RemoveXattr, true);
    libc::SYS_lremovexattr, ALWAYS => a.change_path(Change::RemoveXattr, false);
    libc::SYS_fremovexattr, ALWAYS => a.change_descriptor(Change::RemoveXattr);
    self::SYS_REMOVEXATTRAT, ALWAYS => a.change_at(Change::RemoveXattr, a.int(2));

    libc::SYS_execve, ALWAYS => Some(Call::Exec(a.path(0, true)?));
    libc::SYS_execveat, ALWAYS => Some(Call::Exec(a.at_with_flags(a.int(4))?));

    libc::SYS_connect, ALWAYS => a.socket(SocketUse::Connect, a.values[1], a.values[2]);
    libc::SYS_bind, ALWAYS => a.socket(SocketUse::Bind, a.values[1], a.values[2]);
    libc::SYS_sendto, Some(When::Given(4)) => a.socket(SocketUse::Send, a.values[4], a.values[5]);
    libc::SYS_sendmsg, ALWAYS => a.message(a.values[1]);
    libc::SYS_sendmmsg, ALWAYS => a.message(a.values[1].wrapping_add(nth * size_of::<libc::mmsghdr>()));

    libc::SYS_kill, Some(When::Given(1)) => a.signal(Recipient::Pid(a.int(0)), 1);
    libc::SYS_rt_sigqueueinfo, Some(When::Given(1)) => a.signal(Recipient::Pid(a.int(0)), 1);
    libc::SYS_pidfd_send_signal, Some(When::Given(1)) => {
        a.signal(Recipient::Descriptor(a.int(0), a.has(3, PIDFD_SIGNAL_PROCESS_GROUP)), 1)
    };
    libc::SYS_tgkill, SHIM_ONLY => a.signal(Recipient::Pid(a.int(0)), 2);
    libc::SYS_rt_tgsigqueueinfo, SHIM_ONLY => a.signal(Recipient::Pid(a.int(0)), 2);
    libc::SYS_tkill, SHIM_ONLY => a.signal(Recipient::Pid(a.int(0)), 1);

    libc::SYS_chroot, ALWAYS => Some(Call::Remount);
    self::SYS_FCHROOT, ALWAYS => Some(Call::Remount);
    libc::SYS_pivot_root, ALWAYS => Some(Call::Remount);
    libc::SYS_mount, ALWAYS => Some(Call::Remount);
    libc::SYS_move_mount, ALWAYS => Some(Call::Remount);
    libc::SYS_setns, ALWAYS => (a.int(1) == 0 || a.has(1, libc::CLONE_NEWNS)).then_some(Call::Remount);
    libc::SYS_io_uring_setup, ALWAYS => Some(Call::IoUring);

    #[cfg(target_arch = "x86_64")]
    libc::SYS_open, Some(When::Opens(1)) => a.open(AT_FDCWD, 0, a.int(1));
    #[cfg(target_arch = "x86_64")]
    libc::SYS_creat, ALWAYS => a.open(AT_FDCWD, 0, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC);
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink, ALWAYS => a.change_path(Change::Unlink, false);
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rmdir, ALWAYS => a.change_path(Change::Rmdir, false);
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir, ALWAYS => a.change_path(Change::Mkdir, false);
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mknod, ALWAYS => a.change_path(Change::Mknod, false);
    #[cfg(target_arch = "x86_64")]
    libc::SYS_symlink, ALWAYS => Some(Call::Change(Change::Symlink, a.path(1, false)?));
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename, ALWAYS => Some(Call::Rename(a.path(0, false)?, a.path(1, false)?, Existing::Replace));
    #[cfg(target_arch = "x86_64")]
    libc::SYS_link, ALWAYS => Some(Call::Link(a.path(0, false)?, a.path(1, false)?));
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod, ALWAYS => a.change_path(Change::Chmod, true);
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown, ALWAYS => a.change_path(Change::Chown, true);
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown, ALWAYS => a.change_path(Change::Chown, false);
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime, ALWAYS => a.change_path(Change::Times, true);
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes, ALWAYS => a.change_path(Change::Times, true);
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat, ALWAYS => a.times(0);
}

/// What a system call asks for: nothing that needs a verdict, one call, or one for each message.
pub fn decode<'a, 'm, M: Memory<'a>>(
    number: c_long,
    values: &'m [usize; 6],
    memory: &'m M,
) -> impl Iterator<Item = Call<'a>> + use<'a, 'm, M> {
    let count = match number {
        libc::SYS_sendmmsg => (values[2] as u32 as usize).min(libc::UIO_MAXIOV as usize),
        _ => 1,
    };
    (0..count).filter_map(move |nth| decode_nth(number, &Args { values, memory }, nth))
}

/// Where an exec keeps its `argv`, with its `envp` right after.
pub fn argv_position(number: c_long) -> Option<usize> {
    match number {
        libc::SYS_execve => Some(1),
        libc::SYS_execveat => Some(2),
        _ => None,
    }
}
