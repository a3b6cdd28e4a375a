//! Threads that take turns waiting for work. There is always one waiting, so a caller that stalls
//! holds up no other.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

/// A thread that finds this many waiting already ends.
const MOST_IDLE: usize = 16;

struct Pool<N, H> {
    next: N,
    handle: H,
    idle: AtomicUsize,
}

/// Handles each job that `next` gives.
pub fn serve<J, N, H>(next: N, handle: H) -> std::io::Result<()>
where
    N: Fn() -> J + Send + Sync + 'static,
    H: Fn(J) + Send + Sync + 'static,
{
    grow(Arc::new(Pool { next, handle, idle: AtomicUsize::new(0) }))
}

fn grow<J, N, H>(pool: Arc<Pool<N, H>>) -> std::io::Result<()>
where
    N: Fn() -> J + Send + Sync + 'static,
    H: Fn(J) + Send + Sync + 'static,
{
    pool.idle.fetch_add(1, SeqCst);
    let shared = pool.clone();
    let work = move || {
        loop {
            let job = (pool.next)();
            if pool.idle.fetch_sub(1, SeqCst) == 1 {
                // With no thread to be had, callers queue.
                let _ = grow(pool.clone());
            }
            (pool.handle)(job);
            if pool.idle.fetch_update(SeqCst, SeqCst, |idle| (idle < MOST_IDLE).then_some(idle + 1)).is_err() {
                return;
            }
        }
    };
    thread::Builder::new().spawn(work).map(drop).inspect_err(|_| {
        shared.idle.fetch_sub(1, SeqCst);
    })
}

/// Repeats an `accept` that fails, as it does out of descriptors until some other caller is done.
pub fn patiently<T>(accept: impl Fn() -> std::io::Result<T>) -> T {
    loop {
        match accept() {
            Ok(accepted) => return accepted,
            Err(_) => thread::sleep(std::time::Duration::from_millis(10)),
        }
    }
}
