//! The kernel lane: seccomp hands over each call that the shim did not clear.

pub mod filter;
mod gate;
pub mod loan;
mod memory;
mod needs;
mod plain;
mod relay;
mod traffic;

use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use testfence_policy::call::Call;
use testfence_policy::syscall;
use testfence_policy::table::{STATUS_LEN, Table, feature};

use self::loan::{Borrower, Loan, Token};
use self::memory::Remote;
pub use self::needs::check_machine;
use self::traffic::Traffic;
use crate::error::{Context, Result};
use crate::gates::DatabaseGates;
use crate::guard::Guard;
use crate::model::{Answer, Caller};
use crate::os::seccomp::Notifications;
use crate::os::{self, Pid};

pub struct Lane {
    listener: Notifications,
    /// Its own for each run, so that an inner run's pass never clears an outer filter.
    pub key: u32,
    /// For a listener that outlives the run.
    borrower: Option<Borrower>,
}

pub fn new_key() -> u32 {
    (os::random() as u32).max(1)
}

impl Lane {
    /// Puts the calling thread, and all that it starts, under the lane, or says why it can't. After an error the
    /// thread may have a filter that nobody serves, and so must start nothing.
    pub fn install(traps_reads: bool) -> std::result::Result<Self, String> {
        needs::check_reading()?;
        let key = new_key();
        let listener =
            Notifications::install(&filter::program(key, traps_reads)).map_err(|error| match error.raw_os_error() {
                Some(libc::EBUSY) => "another seccomp listener is installed, as in a nested run or on WSL2".to_owned(),
                Some(libc::EPERM | libc::EACCES) => "seccomp is forbidden here, as in some containers".to_owned(),
                _ => format!("this kernel or emulator has no seccomp user notification: {error}"),
            })?;
        needs::check_listener(&listener)?;
        Ok(Self { listener, key, borrower: None })
    }

    /// A lane that serves another process's listener until the loan ends.
    pub fn borrow(listener: Notifications, key: u32) -> io::Result<(Self, Loan)> {
        let (loan, borrower) = loan::new()?;
        Ok((Self { listener, key, borrower: Some(borrower) }, loan))
    }

    pub fn disables_setuid(&self) -> bool {
        self.listener.disables_setuid
    }

    /// Call this from a thread that is not under the lane. `table` is the file that the shim maps.
    pub fn serve(self, gates: Arc<DatabaseGates>, table: Vec<u8>) -> Result<()> {
        let guard = gates.guard().clone();
        let listener = Arc::new(self.listener);
        let (waiting, waiting_guard, traffic) = (listener.clone(), guard.clone(), Mutex::<Traffic>::default());
        let next = move || {
            let (trapped, token) = match &self.borrower {
                Some(borrower) => borrower.next(&waiting).map(|(trapped, token)| (trapped, Some(token)))?,
                None => (waiting.next().inspect_err(|cause| waiting_guard.count_unjudged(cause)).ok()??, None),
            };
            if let Some(wake) = traffic.lock().unwrap().count(trapped.pid as Pid) {
                waiting.set_wake(wake);
            }
            Some((trapped, token))
        };
        let handle = move |(trapped, _token): (libc::seccomp_notif, Option<Token>)| {
            let caller = Caller::by_kernel(trapped.pid as Pid);
            let sent = match guard.answer_or_refuse(&caller, || decide(&guard, &table, &caller, &trapped.data)) {
                Answer::Proceed => listener.proceed(trapped.id),
                Answer::Done => listener.succeed(trapped.id),
                Answer::Fail(errno) => listener.fail(trapped.id, errno),
                Answer::Kill => listener.fail(trapped.id, libc::EACCES),
                Answer::File(file) => listener.return_file(trapped.id, file.as_fd()),
                Answer::Gate(server) => match gate::connect(&listener, &trapped, &gates, &caller, &server) {
                    Ok(()) => listener.succeed(trapped.id),
                    Err(errno) => listener.fail(trapped.id, errno.raw_os_error()),
                },
            };
            if let Err(cause) = sent {
                // Nothing else would ever end its wait.
                guard.count_unjudged(&cause);
                os::signals::send(caller.pid(), libc::SIGKILL);
            }
        };
        relay::serve(super::most_threads(), next, handle).context("start a thread")
    }
}

fn decide(guard: &Guard, table: &[u8], caller: &Caller, trapped: &libc::seccomp_data) -> io::Result<Answer> {
    if trapped.arch != filter::ARCHITECTURE {
        return Ok(guard.decide(caller, &Call::Foreign));
    }
    let (number, args) = (trapped.nr.into(), trapped.args.map(|value| value as usize));
    if syscall::argv_position(number).is_some() {
        guard.note_exec(caller);
    }
    memory::with_arena(|arena| {
        let memory = Remote::new(caller.tid, arena);
        // Once the run has mounted something, a path's text no longer says which file it is.
        let table = if guard.is_remounted() { None } else { Table::new(&table[STATUS_LEN..]) };
        // This lane never sees a call's result, so it has to know beforehand whether an overlay is in the way.
        let may_cross_overlay =
            |table: Table, call: &Call| table.features() & feature::OVERLAY != 0 && call.needs_one_mount();
        let answer = syscall::decode(number, &args, &memory)
            .filter(|call| {
                table.is_none_or(|table| may_cross_overlay(table, call) || !plain::is_plain(table, caller.tid, call))
            })
            .map(|call| match (call, syscall::argv_position(number)) {
                (Call::Exec(program), Some(argv)) if guard.needs_invocation(caller, program) => {
                    guard.decide(caller, &Call::ExecWith(program, memory.invocation(args[argv], args[argv + 1])))
                }
                _ => guard.decide(caller, &call),
            })
            .find(|answer| !matches!(answer, Answer::Proceed));
        // A process that has the table mapped has a shim, which has reported its variables already.
        if let Some(argv) = syscall::argv_position(number)
            && !guard.settings().env.is_empty()
            && !os::has_mapped(caller.tid, &guard.files().table_path())?
        {
            memory.strings(args[argv + 1]).for_each(|entry| _ = guard.decide(caller, &Call::PassVariable(entry)));
        }
        match memory.take_failure() {
            // Programs such as ssh-agent make themselves private, and refusing all their calls would break clean suites.
            // Under Yama, an attached program's orphans are out of reach in the same way.
            Some(cause)
                if cause.raw_os_error() == Some(libc::EPERM)
                    && (os::is_private(caller.tid) || os::reader::is_in_use()) =>
            {
                let why = "the controller may not look into it, so some of its calls went unchecked";
                guard.note_unguarded(caller.unguarded(why));
            }
            Some(cause) => return Err(cause),
            None => {}
        }
        Ok(answer.unwrap_or(Answer::Proceed))
    })
}
