//! The kernel lane: seccomp hands over each call that the shim did not clear.

mod filter;
mod memory;
mod plain;
mod relay;
mod traffic;

use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use testfence_policy::call::Call;
use testfence_policy::syscall;
use testfence_policy::table::{STATUS_LEN, Table};

use self::memory::Remote;
use self::traffic::Traffic;
use crate::error::{Context, Result};
use crate::guard::Guard;
use crate::model::{Answer, Caller};
use crate::os::seccomp::Notifications;
use crate::os::{self, Pid};

/// Before this, the kernel could only refuse a call that it had handed over, not let it go on.
const OLDEST_KERNEL: (u32, u32) = (5, 5);

pub struct Lane {
    listener: Notifications,
    /// Its own for each run, so that an inner run's pass never clears an outer filter.
    pub key: u32,
}

impl Lane {
    /// Puts the calling thread, and all that it starts, under the lane, or says why it can't.
    pub fn install(traps_reads: bool) -> std::result::Result<Self, String> {
        let version = procfs::KernelVersion::current().map(|version| (version.major.into(), version.minor.into()));
        if version.is_ok_and(|version| version < OLDEST_KERNEL) {
            return Err("it needs Linux 5.5 or later".into());
        }
        if let Err(error) = os::seccomp::read_memory(os::own_pid(), (&raw const traps_reads).addr(), &mut [0]) {
            return Err(format!("process_vm_readv is refused here, as in some containers: {error}"));
        }
        let key = (os::random() as u32).max(1);
        let listener =
            Notifications::install(&filter::program(key, traps_reads)).map_err(|error| match error.raw_os_error() {
                Some(libc::EBUSY) => "another seccomp listener is installed, as in a nested run or on WSL2".to_owned(),
                Some(libc::EPERM | libc::EACCES) => "seccomp is forbidden here, as in some containers".to_owned(),
                _ => format!("this kernel or emulator has no seccomp user notification: {error}"),
            })?;
        Ok(Self { listener, key })
    }

    pub fn disables_setuid(&self) -> bool {
        self.listener.disables_setuid
    }

    /// Call this from a thread that is not under the lane. `table` is the file that the shim maps.
    pub fn serve(self, guard: Arc<Guard>, table: Vec<u8>) -> Result<()> {
        let listener = Arc::new(self.listener);
        let (waiting, traffic) = (listener.clone(), Mutex::<Traffic>::default());
        let next = move || {
            let trapped = waiting.next()?;
            if let Some(wake) = traffic.lock().unwrap().count(trapped.pid as Pid) {
                waiting.set_wake(wake);
            }
            Some(trapped)
        };
        let handle = move |trapped: libc::seccomp_notif| match decide(&guard, &table, &trapped) {
            Answer::Proceed => listener.go_on(trapped.id),
            Answer::Fail(errno) => listener.fail(trapped.id, errno),
            Answer::Kill => listener.fail(trapped.id, libc::EACCES),
            Answer::File(file) => listener.give(trapped.id, file.as_fd()),
        };
        relay::serve(next, handle).context("start a thread")
    }
}

fn decide(guard: &Guard, table: &[u8], trapped: &libc::seccomp_notif) -> Answer {
    let caller = Caller::by_kernel(trapped.pid as Pid);
    if trapped.data.arch != filter::ARCHITECTURE {
        return guard.decide(&caller, &Call::Foreign);
    }
    let (number, args) = (trapped.data.nr.into(), trapped.data.args.map(|value| value as usize));
    memory::with_arena(|arena| {
        let memory = Remote::new(caller.tid, arena);
        let table = Table::new(&table[STATUS_LEN..]).filter(|_| !guard.is_remounted());
        let answer = syscall::decode(number, &args, &memory)
            .filter(|call| !table.is_some_and(|table| plain::is_plain(table, caller.tid, call)))
            .map(|call| guard.decide(&caller, &call))
            .find(|answer| !matches!(answer, Answer::Proceed));
        // A process that has the table mapped has a shim, which has told of its variables already.
        if let Some(argv) = syscall::argv_position(number).filter(|_| !guard.settings().env.is_empty())
            && !os::has_mapped(caller.tid, &guard.files().table_path())
        {
            memory.strings(args[argv + 1]).for_each(|entry| _ = guard.decide(&caller, &Call::PassVariable(entry)));
        }
        if memory.was_forbidden() {
            guard.note_unreadable(&caller);
        }
        answer.unwrap_or(Answer::Proceed)
    })
}
