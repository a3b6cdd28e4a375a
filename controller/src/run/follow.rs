//! Follows the running command, and keeps the front in step with it.

use std::io;
use std::os::unix::net::UnixStream;

use crossbeam_channel::Sender;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::RecvFlags;

use super::ceilings::{Ceiling, Meter};
use super::front::{ControlMessage, Front};
use super::launcher::{Event, Launcher};
use crate::os::{self, Pid, signals};

pub enum End {
    Exited {
        status: u8,
        leaves_others: bool,
    },
    Hit(Ceiling),
    /// The controller can no longer tell when the command ends.
    Lost(io::Error),
}

pub fn follow(launcher: &Launcher, front: &Front, command: Pid, meter: &mut Meter) -> End {
    front.send(ControlMessage::Started(command));
    // The sender stays here, so that the channel stays quiet after the front's last signal.
    let (sender, forwarded) = crossbeam_channel::unbounded();
    let (mut is_listening, mut is_stopped, mut stop_signal_seen) = (false, false, None);
    loop {
        let end = crossbeam_channel::select! {
            recv(forwarded) -> signal => {
                // The command has had the signal that stopped it, and must not get it twice.
                if let Ok(signal) = signal.map(i32::from) && stop_signal_seen.take_if(|seen| *seen == signal).is_none() {
                    forward(signal, command);
                    if signal == libc::SIGINT {
                        front.send(ControlMessage::GotInterrupt);
                    }
                }
                continue;
            }
            recv(launcher.events) -> event => match event {
                Ok(Event::Stopped(signal)) => {
                    // Taken now, because the `SIGCONT` of a quick `fg` would discard it.
                    (is_stopped, stop_signal_seen) = (true, signals::take(signal).then_some(signal));
                    front.send(ControlMessage::Stop(signal));
                    continue;
                }
                Ok(Event::Continued | Event::Started(_)) => None,
                Ok(Event::Exited { status, signal, leaves_others }) => {
                    report_signals(front, signal);
                    Some(End::Exited { status, leaves_others })
                }
                Ok(Event::WaitFailed(cause)) => Some(End::Lost(cause)),
                Err(_) => Some(End::Lost(io::Error::other("the launcher is gone"))),
            },
            default(meter.pause()) => match meter.check() {
                Some(ceiling) => Some(End::Hit(ceiling)),
                None => {
                    // Start the signal thread only after the first poll, so that a short run never needs it.
                    is_listening = is_listening || listen(&front.socket, &sender).is_ok();
                    if !is_listening {
                        pass_on(&front.socket, &sender, RecvFlags::DONTWAIT);
                    }
                    continue;
                }
            },
        };
        if std::mem::take(&mut is_stopped) {
            wake(front);
        }
        if let Some(end) = end {
            return end;
        }
    }
}

/// Sends the front what it needs to choose its own ending, now that the command has ended.
fn report_signals(front: &Front, killed_by: Option<i32>) {
    // One that is pending here went to the whole group, and so to the command too.
    if signals::take(libc::SIGINT) {
        front.send(ControlMessage::GotInterrupt);
    }
    if let Some(signal) = killed_by {
        front.send(ControlMessage::KilledBy(signal));
    }
}

fn listen(socket: &UnixStream, sender: &Sender<u8>) -> io::Result<()> {
    let (socket, sender) = (socket.try_clone()?, sender.clone());
    std::thread::Builder::new().spawn(move || pass_on(&socket, &sender, RecvFlags::empty())).map(drop)
}

/// Moves signals from the front's socket into the channel, until the socket gives no more.
fn pass_on(socket: &UnixStream, sender: &Sender<u8>, flags: RecvFlags) {
    let mut signal = [0];
    loop {
        match retry_on_intr(|| rustix::net::recv(socket, &mut signal, flags)) {
            Ok((1, _)) => _ = sender.send(signal[0]),
            // The front can't catch `SIGKILL`, but its socket closes. Whoever killed it meant to kill the command.
            Ok(_) | Err(Errno::CONNRESET) => {
                let _ = sender.send(libc::SIGKILL as u8);
                return;
            }
            Err(_) => return,
        }
    }
}

/// A signal that we got too went to the whole group, as Ctrl-C does, so the command has it already.
fn forward(signal: i32, command: Pid) {
    let group_of = |pid| os::process(pid).ok().flatten().map(|process| process.group);
    if !(signals::take(signal) && group_of(command) == group_of(os::own_pid())) {
        signals::send(command, signal);
    }
}

/// The front stops with the command, and must go on when that alone is continued.
fn wake(front: &Front) {
    if os::process(os::own_pid()).ok().flatten().is_some_and(|own| own.parent == front.pid) {
        // After a brief stop it may still be on its way to stopping.
        let is_stopped = || os::process(front.pid).ok().flatten().is_some_and(|front| front.is_stopped);
        if !is_stopped() {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        if !is_stopped() {
            return;
        }
        signals::send(os::own_pid(), libc::SIGCONT);
        signals::send(front.pid, libc::SIGCONT);
    }
}
