//! Threads that take turns waiting for work. One is always waiting, up to a limit, so a caller that
//! stalls holds up no other.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::event::{PollFd, PollFlags};

/// A thread ends if it finishes a job and finds this many waiting already.
const MOST_IDLE: usize = 16;
/// How long a failing system call is tried again before the controller gives up on it.
const RETRY_TIME: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(10);

struct Pool<N, H> {
    next: N,
    handle: H,
    idle: AtomicUsize,
    threads: ThreadCount,
}

/// Counts the threads that serve one listener.
pub struct ThreadCount {
    running: AtomicUsize,
    most: usize,
}

impl ThreadCount {
    pub fn new(most: usize) -> Self {
        Self { running: AtomicUsize::new(0), most }
    }

    /// Counts one more, unless that would be too many.
    pub fn add(&self) -> io::Result<()> {
        let added = self.running.fetch_update(SeqCst, SeqCst, |count| (count < self.most).then_some(count + 1));
        added.map(drop).map_err(|_| io::ErrorKind::QuotaExceeded.into())
    }

    pub fn remove(&self) {
        self.running.fetch_sub(1, SeqCst);
    }
}

/// Handles each job that `next` gives, until it gives none, on at most `most_threads` threads.
pub fn serve<J, N, H>(most_threads: usize, next: N, handle: H) -> io::Result<()>
where
    N: Fn() -> Option<J> + Send + Sync + 'static,
    H: Fn(J) + Send + Sync + 'static,
{
    Arc::new(Pool { next, handle, idle: AtomicUsize::new(0), threads: ThreadCount::new(most_threads) }).grow()
}

impl<J, N, H> Pool<N, H>
where
    N: Fn() -> Option<J> + Send + Sync + 'static,
    H: Fn(J) + Send + Sync + 'static,
{
    fn grow(self: &Arc<Self>) -> io::Result<()> {
        self.threads.add()?;
        self.idle.fetch_add(1, SeqCst);
        let pool = self.clone();
        thread::Builder::new().spawn(move || pool.work()).map(drop).inspect_err(|_| {
            self.idle.fetch_sub(1, SeqCst);
            self.threads.remove();
        })
    }

    fn work(self: Arc<Self>) {
        while let Some(job) = (self.next)() {
            if self.idle.fetch_sub(1, SeqCst) == 1 {
                // If no further thread can be started, callers queue.
                let _ = self.grow();
            }
            (self.handle)(job);
            if self.idle.fetch_update(SeqCst, SeqCst, |idle| (idle < MOST_IDLE).then_some(idle + 1)).is_err() {
                break;
            }
        }
        self.threads.remove();
    }
}

/// Repeats a call that fails, since a shortage often passes once some other caller is done.
pub fn retry<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut first_failure = None;
    loop {
        match call() {
            Err(_) if first_failure.get_or_insert_with(Instant::now).elapsed() < RETRY_TIME => {
                thread::sleep(RETRY_PAUSE)
            }
            result => return result,
        }
    }
}

/// Waits for a connection. If one is waiting and can't be accepted for some time, this closes the
/// listener, so that its callers fail rather than hang.
pub fn accept_or_close<L: AsFd, C>(listener: &L, accept: impl Fn(&L) -> io::Result<C>) -> io::Result<C> {
    accept(listener).or_else(|_| {
        // With no descriptor left, `accept` fails even while nobody is calling, which does no harm.
        let _ = rustix::io::retry_on_intr(|| rustix::event::poll(&mut [PollFd::new(listener, PollFlags::IN)], None));
        retry(|| accept(listener)).inspect_err(|_| super::descriptors::close_in_place(listener.as_fd()))
    })
}
