//! The kernel's side of seccomp user notification.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::{seccomp_notif, sock_filter};
use rustix::event::{PollFd, PollFlags};

use crate::os::Pid;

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
        let listener = Self { file, disables_setuid };
        listener.set_wake(Wake::default());
        Ok(listener)
    }

    pub fn set_wake(&self, wake: Wake) {
        // SAFETY: this request takes a value. Kernels before 6.6 refuse it, and are only slower.
        unsafe { libc::ioctl(self.file.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, wake as libc::c_ulong) };
    }

    /// # Safety
    /// `argument` must be the type that this request takes.
    unsafe fn request<T>(&self, request: libc::Ioctl, argument: *mut T) -> bool {
        // SAFETY: as the caller promises.
        unsafe { libc::ioctl(self.file.as_raw_fd(), request, argument) >= 0 }
    }

    /// Waits for a call. `None` once no process has the filter.
    pub fn next(&self) -> Option<seccomp_notif> {
        loop {
            let mut call = MaybeUninit::<seccomp_notif>::zeroed();
            // SAFETY: the request takes this type, zeroed, and success has filled it.
            unsafe {
                if self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, call.as_mut_ptr()) {
                    return Some(call.assume_init());
                }
            }
            // A caller that was interrupted or killed takes its call away again.
            let mut events = [PollFd::new(&self.file, PollFlags::IN)];
            let _ = rustix::event::poll(&mut events, None);
            if events[0].revents().contains(PollFlags::HUP) {
                return None;
            }
        }
    }

    fn answer(&self, id: u64, val: i64, error: i32, flags: u32) {
        let mut answer = libc::seccomp_notif_resp { id, val, error, flags };
        // SAFETY: the request takes this type. It fails only if the caller is gone.
        unsafe { self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) };
    }

    pub fn go_on(&self, id: u64) {
        self.answer(id, 0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    pub fn fail(&self, id: u64, errno: i32) {
        self.answer(id, 0, -errno, 0);
    }

    /// Makes the call return a copy of this descriptor.
    pub fn give(&self, id: u64, file: BorrowedFd) {
        let (srcfd, newfd_flags) = (file.as_raw_fd() as u32, libc::O_CLOEXEC as u32);
        let mut copy = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
        // SAFETY: the request takes this type.
        match unsafe { libc::ioctl(self.file.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw mut copy) } {
            -1 => self.fail(id, libc::EMFILE),
            number => self.answer(id, number.into(), 0, 0),
        }
    }
}

/// Reads another process's memory, as far as it is mapped.
pub fn read_memory(tid: Pid, address: usize, buffer: &mut [u8]) -> io::Result<usize> {
    let here = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let there = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes only to the buffer, and checks the other address itself.
    let len = unsafe { libc::process_vm_readv(tid, &raw const here, 1, &raw const there, 1, 0) };
    usize::try_from(len).map_err(|_| io::Error::last_os_error())
}
