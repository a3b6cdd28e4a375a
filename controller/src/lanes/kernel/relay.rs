//! One thread serves the lane, and another takes over whenever it is held up.
//!
//! A pool won't do here: the kernel wakes every thread that waits on a listener, for every call.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread};
use std::time::Duration;

use crate::os::pool::ThreadCount;

/// A job that takes this long, or at most twice this, holds up the others no further.
const HOLD_UP: Duration = Duration::from_millis(2);

struct Relay<N, H> {
    next: N,
    handle: H,
    /// Whether some thread is waiting for a job.
    is_served: AtomicBool,
    jobs: AtomicU64,
    is_watched: AtomicBool,
    servers: ThreadCount,
}

/// Handles each job that `next` gives, until it gives none.
pub fn serve<J, N, H>(most_threads: usize, next: N, handle: H) -> io::Result<()>
where
    N: Fn() -> Option<J> + Send + Sync + 'static,
    H: Fn(J) + Send + Sync + 'static,
{
    let relay = Arc::new(Relay {
        next,
        handle,
        is_served: true.into(),
        jobs: 0.into(),
        is_watched: false.into(),
        servers: ThreadCount::new(most_threads),
    });
    let watched = relay.clone();
    let watcher = thread::Builder::new().spawn(move || watched.watch())?;
    // The first server starts here. If that were left to the watcher, the command might use up the limit on
    // threads first, and then wait for good.
    relay.start_thread(move |relay| relay.work(watcher.thread()))
}

impl<J, N, H> Relay<N, H>
where
    N: Fn() -> Option<J> + Send + Sync + 'static,
    H: Fn(J) + Send + Sync + 'static,
{
    /// Starts a server, unless one is waiting for a job.
    fn ensure_server(self: &Arc<Self>, watcher: Thread) -> io::Result<()> {
        if self.is_served.load(SeqCst) {
            return Ok(());
        }
        // Only a thread that is running may say that it serves. The one that was held up leaves when it
        // sees that, so a claim made for a thread that then failed to start would leave nobody.
        self.start_thread(move |relay| {
            if !relay.is_served.swap(true, SeqCst) {
                relay.work(&watcher);
            }
        })
    }

    fn start_thread(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) -> io::Result<()> {
        self.servers.add()?;
        let relay = self.clone();
        let counted = move || {
            work(&relay);
            relay.servers.remove();
        };
        thread::Builder::new().spawn(counted).map(drop).inspect_err(|_| self.servers.remove())
    }

    fn work(&self, watcher: &Thread) {
        while let Some(job) = (self.next)() {
            self.is_served.store(false, SeqCst);
            self.jobs.fetch_add(1, SeqCst);
            if !self.is_watched.swap(true, SeqCst) {
                watcher.unpark();
            }
            (self.handle)(job);
            if self.is_served.swap(true, SeqCst) {
                return;
            }
        }
    }

    /// Sleeps for as long as the lane is quiet.
    fn watch(self: Arc<Self>) {
        loop {
            // Cleared first, so that a job which comes in between sets it again.
            self.is_watched.store(false, SeqCst);
            // If no thread can be started, callers queue until the next try.
            let has_server = self.ensure_server(thread::current()).is_ok();
            while has_server && !self.is_watched.load(SeqCst) {
                thread::park();
            }
            let mut seen = None;
            while seen.replace(self.jobs.load(SeqCst)) != seen {
                thread::sleep(HOLD_UP);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    #[test]
    fn a_job_that_stalls_holds_up_no_other() {
        const JOBS: usize = 5;
        let ((job_sender, jobs), (done_sender, done)) =
            (crossbeam_channel::unbounded(), crossbeam_channel::unbounded());
        // No job of a round ends before all have begun.
        let all_begun = Barrier::new(JOBS);
        super::serve(JOBS + 1, move || jobs.recv().ok(), move |()| done_sender.send(all_begun.wait()).unwrap())
            .unwrap();
        for _round in 0..3 {
            (0..JOBS).for_each(|_| job_sender.send(()).unwrap());
            let finished = (0..JOBS).flat_map(|_| done.recv_timeout(std::time::Duration::from_secs(60)));
            assert_eq!(finished.count(), JOBS);
        }
    }
}
