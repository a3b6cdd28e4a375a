//! The process that the user started. To whoever started it, it behaves as the command does: it
//! takes signals, stops when the command stops, and ends as the command ended.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use rustix::process::{WaitOptions, WaitStatus};

use super::launcher::exit_status;
use crate::error::{Context, Error, Result, status};
use crate::judge::FindOutside;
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
    /// A `SIGINT` has reached the command, which may have handled it.
    GotInterrupt,
    /// The command died of this signal.
    KilledBy(i32),
    /// A socket's id is waiting on the line for questions.
    FindSocket,
}

/// How the front must end.
pub struct Exit {
    pub status: u8,
    /// The signal to die of, in place of exiting.
    pub signal: Option<i32>,
}

impl Exit {
    /// Dies of the signal if there is one, and otherwise returns the status to exit with.
    pub fn carry_out(self) -> u8 {
        let Some(signal) = self.signal else { return self.status };
        signals::die_by(signal);
        status::SIGNALLED + signal as u8
    }
}

/// What the front has heard about the command.
#[derive(Default)]
struct CommandState {
    pid: Option<Pid>,
    got_interrupt: bool,
    killed_by: Option<i32>,
}

impl CommandState {
    /// A shell ends a loop or a script at Ctrl-C only if its child dies of `SIGINT`, and whoever sends another signal
    /// expects the same of that one. So the front dies of those too. For a command that crashed or killed itself,
    /// it exits with 128+N, which is what callers other than shells have been promised.
    fn exit_with(&self, status: u8) -> Exit {
        let shared = self.killed_by.filter(|&signal| signal == libc::SIGINT || signals::was_received(signal));
        // A Ctrl-C just before or after a short command has missed it, but must still end the caller's loop.
        let was_missed = signals::was_received(libc::SIGINT) && !self.got_interrupt;
        Exit { status, signal: shared.or(was_missed.then_some(libc::SIGINT)) }
    }
}

/// The controller's end of its socket to the front.
pub struct Front {
    pub pid: Pid,
    pub socket: UnixStream,
    /// It takes a socket's id, and gives back the id of its process, or 0.
    questions: UnixStream,
}

impl Front {
    pub fn send(&self, message: ControlMessage) {
        let pair: [i32; 2] = match message {
            ControlMessage::Started(pid) => [0, pid],
            ControlMessage::Stop(signal) => [1, signal],
            ControlMessage::Done(status) => [2, status.into()],
            ControlMessage::Staying(status) => [3, status.into()],
            ControlMessage::GotInterrupt => [4, 0],
            ControlMessage::KilledBy(signal) => [5, signal],
            ControlMessage::FindSocket => [6, 0],
        };
        // This fails only if the front was killed, and then nobody is left to inform.
        let _ = (&self.socket).write_all(pair.map(i32::to_ne_bytes).as_flattened());
    }

    /// Has the front find the process behind a socket, since it stays outside the controller's user namespace.
    pub fn finder_of_sockets(&self) -> io::Result<FindOutside> {
        let front = Self { pid: self.pid, socket: self.socket.try_clone()?, questions: self.questions.try_clone()? };
        let front = Mutex::new(front);
        Ok(Arc::new(move |id| {
            let (mut front, mut owner) = (front.lock().ok()?, [0; 4]);
            front.questions.write_all(&id.to_ne_bytes()).ok()?;
            front.send(ControlMessage::FindSocket);
            front.questions.read_exact(&mut owner).ok()?;
            Some(Pid::from_ne_bytes(owner)).filter(|&pid| pid != 0)
        }))
    }
}

fn find_socket(mut questions: &UnixStream) -> io::Result<()> {
    let mut id = [0; 8];
    questions.read_exact(&mut id)?;
    let owner = os::owner_of_socket(u64::from_ne_bytes(id)).ok().flatten();
    questions.write_all(&owner.unwrap_or(0).to_ne_bytes())
}

fn receive(mut socket: &UnixStream) -> Option<ControlMessage> {
    let mut pair = [[0; 4]; 2];
    socket.read_exact(pair.as_flattened_mut()).ok()?;
    Some(match pair.map(i32::from_ne_bytes) {
        [0, pid] => ControlMessage::Started(pid),
        [1, signal] => ControlMessage::Stop(signal),
        [2, status] => ControlMessage::Done(status as u8),
        [3, status] => ControlMessage::Staying(status as u8),
        [4, _] => ControlMessage::GotInterrupt,
        [5, signal] => ControlMessage::KilledBy(signal),
        _ => ControlMessage::FindSocket,
    })
}

/// As [`stand_in`], for a process that has nothing to do afterwards. It returns the status, or dies of a signal.
pub fn run(control: impl FnOnce(&Front) -> Result<ControlMessage>) -> Result<u8> {
    stand_in(control).map(Exit::carry_out)
}

/// Forks a controller that runs `control`, and stands in for it until it has a status.
/// The process must have no other thread.
pub fn stand_in(control: impl FnOnce(&Front) -> Result<ControlMessage>) -> Result<Exit> {
    signals::block();
    os::adopt_orphans().context("adopt the run's orphans")?;
    let (socket, other_end) = UnixStream::pair().context("make a socket pair")?;
    let (questions, asking_end) = UnixStream::pair().context("make a socket pair")?;
    let front = Front { pid: os::own_pid(), socket: other_end, questions: asking_end };
    let Some(controller) = os::fork().context("start the controller")? else {
        drop((socket, questions));
        front.send(control(&front).unwrap_or_else(|error| ControlMessage::Done(error.print())));
        // What the caller does next is the front's work.
        std::process::exit(0);
    };
    drop(front);
    let _forwarding = signals::Forwarding::to(socket.as_fd());

    let mut command = CommandState::default();
    let status = loop {
        match receive(&socket) {
            Some(ControlMessage::Started(pid)) => command.pid = Some(pid),
            Some(ControlMessage::Stop(signal)) => signals::stop_by(signal),
            Some(ControlMessage::GotInterrupt) => command.got_interrupt = true,
            Some(ControlMessage::KilledBy(signal)) => command.killed_by = Some(signal),
            Some(ControlMessage::FindSocket) => drop(find_socket(&questions)),
            Some(ControlMessage::Staying(status)) => break status,
            Some(ControlMessage::Done(status)) => {
                wait_for(controller);
                break status;
            }
            None => break outlive(controller, &mut command),
        }
    };
    Ok(command.exit_with(status))
}

fn wait_for(pid: Pid) -> Option<WaitStatus> {
    let (_, ended) = rustix::process::waitpid(rustix::process::Pid::from_raw(pid), WaitOptions::empty()).ok()??;
    Some(ended)
}

/// The command goes on without its controller, and whatever would need a verdict is refused. Returns the status.
fn outlive(controller: Pid, command: &mut CommandState) -> u8 {
    wait_for(controller);
    let ended = command.pid.and_then(|pid| {
        signals::forward_straight_to(pid);
        wait_for(pid)
    });
    if let Some(ended) = ended {
        command.got_interrupt = signals::was_received(libc::SIGINT);
        command.killed_by = ended.terminating_signal();
    }
    Error::own("the controller died, so there is no report; from then on, calls that needed a verdict were refused")
        .print();
    ended.and_then(exit_status).filter(|&status| status != 0).unwrap_or(status::OWN_ERROR)
}
