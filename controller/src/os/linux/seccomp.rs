//! The kernel's side of seccomp user notification.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::{seccomp_notif, sock_filter};
use rustix::event::{PollFd, PollFlags};
use rustix::process::{PidfdFlags, PidfdGetfdFlags};

use super::processes::{entry, open_flags};
use super::reader;
use crate::os::descriptors::close_in_place;
use crate::os::pool::retry;
use crate::os::{Pid, read_file};

/// Where a caller and its server wake each other. The values are the listener's flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wake {
    OnAnyCore = 0,
    #[default]
    OnSameCore = 1,
}

pub struct Notifications {
    file: OwnedFd,
    /// Whether installing it took `no_new_privs`, under which setuid programs gain nothing.
    pub disables_setuid: bool,
}

fn set_filter(program: &[sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    let set = |flags: libc::c_ulong| {
        // Without `SPEC_ALLOW`, older kernels slow a filtered process with speculation defences.
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the program has this length, and a result that is not -1 is a new descriptor.
        unsafe {
            match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) {
                -1 => Err(io::Error::last_os_error()),
                listener => Ok(OwnedFd::from_raw_fd(listener as i32)),
            }
        }
    };
    match set(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => set(0),
        result => result,
    }
}

impl AsFd for Notifications {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Notifications {
    /// Puts the calling thread, and all that it starts, under a filter.
    pub fn install(program: &[sock_filter]) -> io::Result<Self> {
        let (file, disables_setuid) = match set_filter(program) {
            Err(error) if error.raw_os_error() == Some(libc::EACCES) => {
                rustix::thread::set_no_new_privs(true)?;
                (set_filter(program)?, true)
            }
            result => (result?, false),
        };
        Ok(Self::adopt(file, disables_setuid))
    }

    /// Takes the listener of a filter that is installed already.
    pub fn adopt(file: OwnedFd, disables_setuid: bool) -> Self {
        let listener = Self { file, disables_setuid };
        listener.set_wake(Wake::default());
        listener
    }

    pub fn set_wake(&self, wake: Wake) {
        // SAFETY: this request takes a value. Kernels before 6.6 refuse it, and are only slower.
        unsafe { libc::ioctl(self.file.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, wake as libc::c_ulong) };
    }

    /// `None` if the call is no longer waiting, because its thread was interrupted or killed.
    ///
    /// # Safety
    /// `argument` must be the type that this request takes.
    unsafe fn request<T>(&self, request: libc::Ioctl, argument: *mut T) -> io::Result<Option<i32>> {
        loop {
            // SAFETY: as the caller promises.
            let result = unsafe { libc::ioctl(self.file.as_raw_fd(), request, argument) };
            let error = io::Error::last_os_error();
            match (result, error.raw_os_error()) {
                (0.., _) => return Ok(Some(result)),
                (_, Some(libc::EINTR)) => {}
                (_, Some(libc::ENOENT | libc::ESRCH)) => return Ok(None),
                _ => return Err(error),
            }
        }
    }

    /// Takes the next call, and waits if there is none. `None` if that call was interrupted before it could be taken.
    pub fn receive(&self) -> io::Result<Option<seccomp_notif>> {
        let mut call = MaybeUninit::<seccomp_notif>::zeroed();
        // SAFETY: the request takes this type, zeroed, and only success changes it.
        let received = retry(|| unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, call.as_mut_ptr()) })?;
        // SAFETY: the kernel has filled it.
        Ok(received.map(|_| unsafe { call.assume_init() }))
    }

    /// Waits for a call. `None` once no process has the filter. After an error the listener is closed,
    /// so that each trapped call fails with `ENOSYS` rather than hang.
    pub fn next(&self) -> io::Result<Option<seccomp_notif>> {
        loop {
            if let Some(call) = self.receive().inspect_err(|_| close_in_place(self.file.as_fd()))? {
                return Ok(Some(call));
            }
            let mut events = [PollFd::new(&self.file, PollFlags::IN)];
            let _ = rustix::event::poll(&mut events, None);
            if events[0].revents().contains(PollFlags::HUP) {
                return Ok(None);
            }
        }
    }

    fn answer(&self, id: u64, val: i64, error: i32, flags: u32) -> io::Result<()> {
        let mut answer = libc::seccomp_notif_resp { id, val, error, flags };
        // SAFETY: the request takes this type.
        retry(|| unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) }).map(drop)
    }

    pub fn proceed(&self, id: u64) -> io::Result<()> {
        self.answer(id, 0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32)
    }

    pub fn fail(&self, id: u64, errno: i32) -> io::Result<()> {
        self.answer(id, 0, -errno, 0)
    }

    /// Makes the call return a copy of this descriptor.
    pub fn return_file(&self, id: u64, file: BorrowedFd) -> io::Result<()> {
        let (srcfd, newfd_flags) = (file.as_raw_fd() as u32, libc::O_CLOEXEC as u32);
        let mut copy = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
        // SAFETY: the request takes this type.
        match unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw mut copy) } {
            Ok(Some(number)) => self.answer(id, number.into(), 0, 0),
            _ => self.fail(id, libc::EMFILE),
        }
    }

    /// This and the next two try a request before any call is waiting. A kernel that has it finds no such call.
    pub fn try_proceeding(&self) -> io::Result<()> {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let mut answer = libc::seccomp_notif_resp { id: 0, val: 0, error: 0, flags };
        // SAFETY: the request takes this type.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) }.map(drop)
    }

    pub fn try_returning_a_file(&self) -> io::Result<()> {
        let srcfd = self.file.as_raw_fd() as u32;
        let mut copy = libc::seccomp_notif_addfd { id: 0, flags: 0, srcfd, newfd: 0, newfd_flags: 0 };
        // SAFETY: the request takes this type.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw mut copy) }.map(drop)
    }

    /// Call this only if [`Self::try_proceeding`] has worked, since older kernels wait before they check the address.
    pub fn try_receiving(&self) -> io::Result<()> {
        // SAFETY: the kernel checks the address.
        match unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, std::ptr::null_mut::<seccomp_notif>()) } {
            Err(error) if error.raw_os_error() != Some(libc::EFAULT) => Err(error),
            _ => Ok(()),
        }
    }

    /// Makes the call succeed without being made.
    pub fn succeed(&self, id: u64) -> io::Result<()> {
        self.answer(id, 0, 0, 0)
    }

    /// Puts a socket in the place of one of the caller's descriptors, with the same flags.
    pub fn replace_descriptor(&self, call: &seccomp_notif, number: i32, socket: BorrowedFd) -> io::Result<()> {
        let details = read_file(entry(call.pid as Pid, format!("fdinfo/{number}")))?.unwrap_or_default();
        let flags = open_flags(&details).ok_or(rustix::io::Errno::BADF)?;
        rustix::io::ioctl_fionbio(socket, flags & libc::O_NONBLOCK != 0)?;
        let mut copy = libc::seccomp_notif_addfd {
            id: call.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SETFD as u32,
            srcfd: socket.as_raw_fd() as u32,
            newfd: number as u32,
            newfd_flags: (flags & libc::O_CLOEXEC) as u32,
        };
        // SAFETY: the request takes this type.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw mut copy) }.map(drop)
    }
}

/// Reads another process's memory, as far as it is mapped.
pub fn read_memory(tid: Pid, address: usize, buffer: &mut [u8]) -> io::Result<usize> {
    let here = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let there = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes only to the buffer, and checks the other address itself.
    let len = unsafe { libc::process_vm_readv(tid, &raw const here, 1, &raw const there, 1, 0) };
    usize::try_from(len).map_err(|_| io::Error::last_os_error()).or_else(|error| match error.raw_os_error() {
        Some(libc::EPERM) => reader::read(tid, address, buffer).unwrap_or(Err(error)),
        _ => Err(error),
    })
}

/// A copy of another process's descriptor. Docker's default seccomp profile forbids this.
pub fn copy_descriptor(pid: Pid, number: i32) -> io::Result<OwnedFd> {
    let pid = rustix::process::Pid::from_raw(pid).ok_or(rustix::io::Errno::SRCH)?;
    let process = rustix::process::pidfd_open(pid, PidfdFlags::empty())?;
    Ok(rustix::process::pidfd_getfd(process, number, PidfdGetfdFlags::empty())?)
}
