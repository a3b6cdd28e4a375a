//! The thread that starts the command and reaps the run's processes.
//!
//! A seccomp filter belongs to one thread and to what that thread starts. This one alone has the
//! filter, so the controller holds the listener from the start and is never held up by it.

use std::io;
use std::process::Command;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use rustix::io::Errno;
use rustix::process::{WaitOptions, WaitStatus};

use crate::error::{Context, Result, status};
use crate::os::{self, Pid, children};

pub enum Event {
    Started(io::Result<Pid>),
    /// The command was stopped by this signal.
    Stopped(i32),
    Continued,
    WaitFailed(io::Error),
    Exited {
        status: u8,
        /// The signal that killed it, if one did.
        signal: Option<i32>,
        leaves_others: bool,
    },
}

pub struct Launcher {
    commands: Sender<Command>,
    /// Closes once the run's last process is gone.
    pub events: Receiver<Event>,
}

impl Launcher {
    /// `prepare` runs first on the new thread, and what it returns comes down the channel.
    pub fn new<T: Send + 'static>(prepare: impl FnOnce() -> T + Send + 'static) -> Result<(Self, Receiver<T>)> {
        let (commands, next_command) = crossbeam_channel::bounded(1);
        let (event_sender, events) = crossbeam_channel::unbounded();
        let (result_sender, prepared) = crossbeam_channel::bounded(1);
        let work = move || {
            let _ = result_sender.send(prepare());
            if let Ok(command) = next_command.recv() {
                launch(command, &event_sender);
            }
        };
        thread::Builder::new().spawn(work).context("start a thread")?;
        Ok((Self { commands, events }, prepared))
    }

    pub fn start(&self, command: Command) -> io::Result<Pid> {
        let _ = self.commands.send(command);
        match self.events.recv() {
            Ok(Event::Started(started)) => started,
            _ => Err(io::Error::other("the launcher is gone")),
        }
    }
}

pub fn exit_status(ended: WaitStatus) -> Option<u8> {
    let by_signal = ended.terminating_signal().map(|signal| status::SIGNALLED + signal as u8);
    ended.exit_status().map(|status| status as u8).or(by_signal)
}

fn launch(mut command: Command, event_sender: &Sender<Event>) {
    let started = command.spawn().map(|child| child.id() as Pid);
    let pid = started.as_ref().ok().copied();
    let _ = event_sender.send(Event::Started(started));
    loop {
        let event = match children::reap_any(WaitOptions::UNTRACED | WaitOptions::CONTINUED) {
            Ok(Some((child, change))) if Some(child) == pid => match (exit_status(change), change.stopping_signal()) {
                (Some(status), _) => Event::Exited {
                    status,
                    signal: change.terminating_signal(),
                    leaves_others: has_children() || os::has_orphans(),
                },
                (None, Some(signal)) => Event::Stopped(signal),
                (None, None) => Event::Continued,
            },
            Ok(_) => continue,
            Err(Errno::CHILD) => break,
            Err(errno) => {
                let _ = event_sender.send(Event::WaitFailed(errno.into()));
                break;
            }
        };
        let _ = event_sender.send(event);
    }
    while os::has_orphans() {
        thread::sleep(Duration::from_secs(1));
    }
}

fn has_children() -> bool {
    loop {
        match children::reap_any(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(errno) => return errno != Errno::CHILD,
        }
    }
}
