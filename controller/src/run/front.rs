//! The process that the user started. Towards its caller it does what the command does: it takes
//! signals, stops, and exits.

use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::process::WaitOptions;

use super::launcher::exit_status;
use crate::error::{Doing, Error, Result, status};
use crate::os::{self, Pid, signals};

/// From the controller to the front. The other way go signals, a byte each.
#[derive(Clone, Copy)]
pub enum Word {
    Started(Pid),
    /// Stop, by this signal.
    Stop(i32),
    /// Exit with this status, once the controller has.
    Done(u8),
    /// Exit with this status now: the controller stays for the run's daemons.
    Staying(u8),
}

/// The controller's end of its line to the front.
pub struct Front {
    pub pid: Pid,
    pub line: UnixStream,
}

impl Front {
    pub fn tell(&self, word: Word) {
        let pair: [i32; 2] = match word {
            Word::Started(pid) => [0, pid],
            Word::Stop(signal) => [1, signal],
            Word::Done(status) => [2, status.into()],
            Word::Staying(status) => [3, status.into()],
        };
        // A front that was killed needs no word.
        let _ = (&self.line).write_all(pair.map(i32::to_ne_bytes).as_flattened());
    }
}

fn hear(mut line: &UnixStream) -> Option<Word> {
    let mut pair = [[0; 4]; 2];
    line.read_exact(pair.as_flattened_mut()).ok()?;
    Some(match pair.map(i32::from_ne_bytes) {
        [0, pid] => Word::Started(pid),
        [1, signal] => Word::Stop(signal),
        [2, status] => Word::Done(status as u8),
        [_, status] => Word::Staying(status as u8),
    })
}

/// Forks a controller that runs `control`, and stands in for it until it has a status.
/// The process must have no other thread.
pub fn run(control: impl FnOnce(&Front) -> Result<Word>) -> Result<u8> {
    signals::block();
    os::adopt_orphans();
    let (line, other_end) = UnixStream::pair().doing("make a socket pair")?;
    let front = Front { pid: os::own_pid(), line: other_end };
    let Some(controller) = os::fork().doing("start the controller")? else {
        drop(line);
        front.tell(control(&front).unwrap_or_else(|error| Word::Done(error.tell())));
        // What the caller does next is the front's work.
        std::process::exit(0);
    };
    drop(front);
    let _forwarding = signals::Forwarding::to(line.as_fd());

    let mut command = None;
    loop {
        match hear(&line) {
            Some(Word::Started(pid)) => command = Some(pid),
            Some(Word::Stop(signal)) => signals::stop_by(signal),
            Some(Word::Staying(status)) => return Ok(status),
            Some(Word::Done(status)) => {
                wait_for(controller);
                return Ok(status);
            }
            None => return outlive(controller, command),
        }
    }
}

fn wait_for(pid: Pid) -> Option<u8> {
    let (_, ended) = rustix::process::waitpid(rustix::process::Pid::from_raw(pid), WaitOptions::empty()).ok()??;
    exit_status(ended)
}

/// The command goes on without its controller, and whatever would need a verdict is refused.
fn outlive(controller: Pid, command: Option<Pid>) -> Result<u8> {
    wait_for(controller);
    let own_status = command.and_then(|pid| {
        signals::forward_straight_to(pid);
        wait_for(pid)
    });
    Error::own("the controller died, so there is no report; from then on, calls that needed its word were refused")
        .tell();
    Ok(own_status.filter(|&status| status != 0).unwrap_or(status::OWN_ERROR))
}
