//! Follows the running command, and keeps the front in step with it.

use std::io;
use std::os::unix::net::UnixStream;

use crossbeam_channel::Sender;
use rustix::io::retry_on_intr;
use rustix::net::RecvFlags;

use super::ceilings::{Ceiling, Meter};
use super::front::{Front, Word};
use super::launcher::{Event, Launcher};
use crate::error::status;
use crate::os::{self, Pid, signals};

pub enum End {
    Exited { status: u8, leaves_others: bool },
    Hit(Ceiling),
}

pub fn follow(launcher: &Launcher, front: &Front, command: Pid, meter: &mut Meter) -> End {
    front.tell(Word::Started(command));
    // The sender stays here, so that the channel stays quiet if the front is killed.
    let (sender, forwarded) = crossbeam_channel::unbounded();
    let (mut is_listening, mut is_stopped, mut witnessed) = (false, false, None);
    loop {
        let end = crossbeam_channel::select! {
            recv(forwarded) -> signal => {
                let unseen = signal.into_iter().map(i32::from).filter(|&signal| witnessed.take_if(|seen| *seen == signal).is_none());
                unseen.for_each(|signal| forward(signal, command));
                continue;
            }
            recv(launcher.events) -> event => match event {
                Ok(Event::Stopped(signal)) => {
                    // Taken now, because the `SIGCONT` of a quick `fg` would discard it.
                    (is_stopped, witnessed) = (true, signals::take(signal).then_some(signal));
                    front.tell(Word::Stop(signal));
                    continue;
                }
                Ok(Event::Continued | Event::Started(_)) => None,
                Ok(Event::Exited { status, leaves_others }) => Some(End::Exited { status, leaves_others }),
                Err(_) => Some(End::Exited { status: status::OWN_ERROR, leaves_others: false }),
            },
            default(meter.pause()) => match meter.check() {
                Some(ceiling) => Some(End::Hit(ceiling)),
                None => {
                    // Signals wait in the line until this first pause, which spares a brief run a thread.
                    is_listening = is_listening || listen(&front.line, &sender).is_ok();
                    if !is_listening {
                        pass_on(&front.line, &sender, RecvFlags::DONTWAIT);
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

fn listen(line: &UnixStream, sender: &Sender<u8>) -> io::Result<()> {
    let (line, sender) = (line.try_clone()?, sender.clone());
    std::thread::Builder::new().spawn(move || pass_on(&line, &sender, RecvFlags::empty())).map(drop)
}

/// Moves signals from the front's line into the channel, until the line gives no more.
fn pass_on(line: &UnixStream, sender: &Sender<u8>, flags: RecvFlags) {
    let mut signal = [0];
    while matches!(retry_on_intr(|| rustix::net::recv(line, &mut signal, flags)), Ok((1, _))) {
        let _ = sender.send(signal[0]);
    }
}

/// A signal that we got too went to the whole group, as Ctrl-C does, so the command has it already.
fn forward(signal: i32, command: Pid) {
    let group_of = |pid| os::process(pid).map(|process| process.group);
    if !(signals::take(signal) && group_of(command) == group_of(os::own_pid())) {
        signals::send(command, signal);
    }
}

/// The front stops with the command, and must go on when that alone is continued.
fn wake(front: &Front) {
    if os::process(os::own_pid()).is_some_and(|own| own.parent == front.pid) {
        // After a brief stop it may still be on its way to stopping.
        let is_stopped = || os::process(front.pid).is_some_and(|front| front.is_stopped);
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
