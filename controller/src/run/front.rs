//! The process that the user started. To whoever started it, it behaves as the command does: it
//! takes signals, stops when the command stops, and exits with the status.

use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::process::WaitOptions;

use super::launcher::exit_status;
use crate::error::{Context, Error, Result, status};
use crate::os::{self, Pid, signals};

/// A message from the controller to the front. In the other direction the socket carries signals, one byte each.
#[derive(Clone, Copy)]
pub enum ControlMessage {
    Started(Pid),
    /// Stop, by this signal.
    Stop(i32),
    /// Exit with this status, once the controller has.
    Done(u8),
    /// Exit with this status now: the controller stays for the run's daemons.
    Staying(u8),
}

/// The controller's end of its socket to the front.
pub struct Front {
    pub pid: Pid,
    pub socket: UnixStream,
}

impl Front {
    pub fn send(&self, message: ControlMessage) {
        let pair: [i32; 2] = match message {
            ControlMessage::Started(pid) => [0, pid],
            ControlMessage::Stop(signal) => [1, signal],
            ControlMessage::Done(status) => [2, status.into()],
            ControlMessage::Staying(status) => [3, status.into()],
        };
        // This fails only if the front was killed, and then nobody is left to inform.
        let _ = (&self.socket).write_all(pair.map(i32::to_ne_bytes).as_flattened());
    }
}

fn receive(mut socket: &UnixStream) -> Option<ControlMessage> {
    let mut pair = [[0; 4]; 2];
    socket.read_exact(pair.as_flattened_mut()).ok()?;
    Some(match pair.map(i32::from_ne_bytes) {
        [0, pid] => ControlMessage::Started(pid),
        [1, signal] => ControlMessage::Stop(signal),
        [2, status] => ControlMessage::Done(status as u8),
        [_, status] => ControlMessage::Staying(status as u8),
    })
}

/// Forks a controller that runs `control`, and stands in for it until it has a status.
/// The process must have no other thread.
pub fn run(control: impl FnOnce(&Front) -> Result<ControlMessage>) -> Result<u8> {
    signals::block();
    os::adopt_orphans().context("adopt the run's orphans")?;
    let (socket, other_end) = UnixStream::pair().context("make a socket pair")?;
    let front = Front { pid: os::own_pid(), socket: other_end };
    let Some(controller) = os::fork().context("start the controller")? else {
        drop(socket);
        front.send(control(&front).unwrap_or_else(|error| ControlMessage::Done(error.print())));
        // What the caller does next is the front's work.
        std::process::exit(0);
    };
    drop(front);
    let _forwarding = signals::Forwarding::to(socket.as_fd());

    let mut command = None;
    loop {
        match receive(&socket) {
            Some(ControlMessage::Started(pid)) => command = Some(pid),
            Some(ControlMessage::Stop(signal)) => signals::stop_by(signal),
            Some(ControlMessage::Staying(status)) => return Ok(status),
            Some(ControlMessage::Done(status)) => {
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
    Error::own("the controller died, so there is no report; from then on, calls that needed a verdict were refused")
        .print();
    Ok(own_status.filter(|&status| status != 0).unwrap_or(status::OWN_ERROR))
}
