//! Finds the project's source lines that led to a call, in the caller and in the processes that started it.
//!
//! The stack is read from outside, while the caller waits in its call. Nothing runs in the caller, and no work is done
//! until there is a leak. Any inconsistency ends the search, because a wrong line is worse than none. The search relies
//! on /proc and ELF, so it finds nothing except on Linux.

mod arm64;
mod binary;
mod frames;
mod go;
mod parents;
mod process;
mod python;
mod run_functions;
mod sleep;
mod sources;
mod unwind;
mod walk;

use std::sync::OnceLock;
// crossbeam's channels yield before they sleep, which on a busy machine costs a time slice for each leak.
use std::sync::mpsc::{self, Sender, SyncSender};
use std::time::{Duration, Instant};

use testfence_policy::wire::Registers;

use self::frames::MAX_LINES;
use self::parents::Parents;
use self::process::Thread;
use self::unwind::Frame;
use self::walk::Walker;
use crate::config::project::Project;
use crate::model::{Caller, Presence, SourceLine};
use crate::os::{self, Pid};

/// The longest that a caller is kept waiting, for example while huge debug information is read from a slow disk.
const TIMEOUT: Duration = Duration::from_secs(10);

struct Job {
    /// `None` if only the caller's process is known.
    tid: Option<Pid>,
    registers: Option<Registers>,
    chain: Vec<Pid>,
    deadline: Instant,
    answer: SyncSender<Vec<SourceLine>>,
}

/// Returns places such as `src/acme/store.py:41 in save`, innermost first. The caller must still be waiting in its call.
/// `chain` is its process, and then the ancestors that may be read.
pub fn stack(caller: &Caller, chain: &[Pid], project: &Project) -> Vec<SourceLine> {
    static JOBS: OnceLock<Sender<Job>> = OnceLock::new();
    if caller.pid() == os::own_pid() || !project.exists() {
        return Vec::new();
    }
    let (answer, receiver) = mpsc::sync_channel(1);
    let deadline = Instant::now() + TIMEOUT;
    let tid = if caller.presence == Presence::Unknown { None } else { Some(caller.tid) };
    let job = Job { tid, registers: caller.context.registers, chain: chain.to_vec(), deadline, answer };
    // If the worker has died, the job is dropped, and that ends the wait.
    let _ = JOBS.get_or_init(|| start_worker(project)).send(job);
    receiver.recv_timeout(TIMEOUT).unwrap_or_default()
}

/// Starts the thread that does all the reading. If it stalls or panics on an odd file, calls are still judged.
fn start_worker(project: &Project) -> Sender<Job> {
    let (jobs, queue) = mpsc::channel::<Job>();
    let root = project.root.clone();
    let _ = std::thread::Builder::new().spawn(move || {
        let (mut walker, mut parents) = (Walker::new(sources::Sources::new(root)), Parents::default());
        for job in queue.iter().filter(|job| Instant::now() < job.deadline) {
            let _ = job.answer.send(job.whole_stack(&mut walker, &mut parents));
        }
    });
    jobs
}

impl Job {
    fn whole_stack(&self, walker: &mut Walker, parents: &mut Parents) -> Vec<SourceLine> {
        let mut lines = self.own_lines(walker).unwrap_or_default();
        for (depth, pair) in self.chain.windows(2).enumerate() {
            if lines.len() >= MAX_LINES || self.deadline.saturating_duration_since(Instant::now()) < TIMEOUT / 2 {
                break;
            }
            let outer = parents.lines_that_started(pair[0], pair[1], walker);
            // Until its exec, a forked child has its parent's frames already.
            if depth > 0 || !lines.ends_with(outer) {
                lines.extend_from_slice(outer);
            }
        }
        lines.truncate(MAX_LINES);
        lines
    }

    fn own_lines(&self, walker: &mut Walker) -> Option<Vec<SourceLine>> {
        let thread = Thread::open(self.tid?)?;
        let innermost = match self.registers {
            Some(Registers { pc, sp, fp }) => Frame { fp: Some(fp), ..Frame::at(pc, sp) },
            None => thread.position().map(|(pc, sp)| Frame::at(pc, sp))?,
        };
        Some(walker.frames(&thread, innermost).lines)
    }
}
