//! The source line that made a call.
//!
//! It is read from outside, while the caller waits in its call: nothing runs in the caller, and
//! nothing is done until there is a leak. Whatever does not add up ends the search, because a wrong
//! line is worse than none. It all goes by /proc and ELF, so elsewhere than on Linux it finds nothing.

mod binary;
mod go;
mod process;
mod python;
mod sources;
mod unwind;
mod walk;

use std::sync::OnceLock;
// crossbeam's channels yield before they sleep, which on a busy machine costs a time slice for each leak.
use std::sync::mpsc::{self, Sender, SyncSender};
use std::time::{Duration, Instant};

use testfence_policy::wire::Registers;

use crate::config::project::Project;
use crate::model::{Caller, SourceLine};
use crate::os::{self, Pid};

/// How long a caller may be kept waiting, as by gigabytes of debug information on a slow disk.
const PATIENCE: Duration = Duration::from_secs(10);

struct Job {
    tid: Pid,
    registers: Option<Registers>,
    deadline: Instant,
    answer: SyncSender<Option<SourceLine>>,
}

/// Such as `src/acme/store.py:41 in save`. The caller is waiting in its call meanwhile.
pub fn source_line(caller: &Caller, project: &Project) -> Option<SourceLine> {
    static JOBS: OnceLock<Sender<Job>> = OnceLock::new();
    if caller.pid() == os::own_pid() || !project.exists() {
        return None;
    }
    let (answer, answered) = mpsc::sync_channel(1);
    let deadline = Instant::now() + PATIENCE;
    let job = Job { tid: caller.tid, registers: caller.context.registers, deadline, answer };
    JOBS.get_or_init(|| start(project)).send(job).ok()?;
    answered.recv_timeout(PATIENCE).ok()?
}

/// One thread does all the reading, so that if it stalls or dies on an odd file, verdicts go on.
fn start(project: &Project) -> Sender<Job> {
    let (jobs, queue) = mpsc::channel::<Job>();
    let root = project.root.clone();
    let _ = std::thread::Builder::new().spawn(move || {
        let mut walker = walk::Walker::new(sources::Sources::new(root));
        for job in queue.iter().filter(|job| Instant::now() < job.deadline) {
            let _ = job.answer.send(walker.source_line(job.tid, job.registers));
        }
    });
    jobs
}
