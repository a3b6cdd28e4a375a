//! The controller's mapping of a thread's journal.

use std::fs::File;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::MemfdFlags;
use rustix::mm::{MapFlags, ProtFlags};
use testfence_policy::journal::Journal as Shared;

use super::processes::{shares_namespace, shares_pids};
use crate::os::{Moment, Pid};

pub struct Journal(AtomicPtr<Shared>);

impl Journal {
    /// Also returns the file for that process to map. `None` if its ids or its clock are not ours.
    pub fn new(writer: Pid) -> Option<(Self, File)> {
        if !shares_pids(writer).ok()? || !shares_namespace(writer, "time").ok()? {
            return None;
        }
        let file = File::from(rustix::fs::memfd_create("testfence-journal", MemfdFlags::CLOEXEC).ok()?);
        file.set_len(size_of::<Shared>() as u64).ok()?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping disturbs no memory that is in use.
        let start = unsafe { rustix::mm::mmap(null_mut(), size_of::<Shared>(), access, MapFlags::SHARED, &file, 0) };
        Some((Self(AtomicPtr::new(start.ok()?.cast())), file))
    }

    /// Gives `receive` each new message, and when it was left.
    pub fn drain(&self, mut receive: impl FnMut(Moment, &[u8])) {
        // SAFETY: it is mapped until the drop, and any bytes are a journal.
        let shared = unsafe { &*self.0.load(Relaxed) };
        shared.drain(|stamp, message| receive(Moment::of_stamp(stamp), &Vec::from_iter(message)));
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and nothing borrows it any more.
        let _ = unsafe { rustix::mm::munmap(self.0.load(Relaxed).cast(), size_of::<Shared>()) };
    }
}
