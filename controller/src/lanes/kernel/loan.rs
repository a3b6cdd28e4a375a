//! Gives back a listener that the lane has only borrowed.
//!
//! A call that has been received and not answered waits for as long as any process holds the listener. So before the
//! controller exits, the lane must stop receiving, and answer all that it has.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rustix::event::{PollFd, PollFlags};

use crate::os::seccomp::Notifications;

const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// The lane holds one for each call until it has answered, and one more for as long as it receives.
pub type Token = Sender<()>;

pub struct Loan {
    /// Closing it tells the lane to stop.
    stop: UnixStream,
    /// It disconnects when the last token is dropped.
    tokens: Receiver<()>,
}

/// The lane's side of a [`Loan`].
pub struct Borrower {
    stop: UnixStream,
    token: Mutex<Option<Token>>,
}

pub fn new() -> io::Result<(Loan, Borrower)> {
    let ((one_end, other_end), (token, tokens)) = (UnixStream::pair()?, crossbeam_channel::bounded(0));
    Ok((Loan { stop: one_end, tokens }, Borrower { stop: other_end, token: Some(token).into() }))
}

/// Exits, for a process that may leave a call without an answer. Every holder then closes the listener, so that
/// trapped calls fail rather than hang.
pub fn abandon() -> ! {
    std::process::exit(1)
}

impl Loan {
    /// Stops the lane, and waits until it has answered every call that it took.
    pub fn end(self) {
        drop(self.stop);
        if self.tokens.recv_timeout(LONGEST_WAIT) == Err(RecvTimeoutError::Timeout) {
            abandon();
        }
    }
}

impl Borrower {
    /// Waits for a call. `None` once the loan has ended, or no process has the filter.
    pub fn next(&self, listener: &Notifications) -> Option<(libc::seccomp_notif, Token)> {
        self.try_next(listener).unwrap_or_else(|_| abandon())
    }

    fn try_next(&self, listener: &Notifications) -> io::Result<Option<(libc::seccomp_notif, Token)>> {
        let mut token = self.token.lock().unwrap_or_else(PoisonError::into_inner);
        while token.is_some() {
            let mut events = [PollFd::new(listener, PollFlags::IN), PollFd::new(&self.stop, PollFlags::IN)];
            rustix::io::retry_on_intr(|| rustix::event::poll(&mut events, None))?;
            if !events[1].revents().is_empty() || events[0].revents().contains(PollFlags::HUP) {
                *token = None;
            } else if events[0].revents().contains(PollFlags::IN)
                && let Some(call) = listener.receive()?
            {
                return Ok(token.clone().map(|token| (call, token)));
            }
        }
        Ok(None)
    }
}
