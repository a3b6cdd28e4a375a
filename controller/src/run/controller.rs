//! The life of a run: start the command, follow it, report, and stay for its daemons.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::Access;
use testfence_policy::call::{At, Call};

use super::environment::Variable;
use super::front::{Front, Word};
use super::launcher::{Event, Launcher};
use super::setup::{Lanes, Setup};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::guard::{Answer, Guard};
use crate::judge::Caller;
use crate::lanes::Choice;
use crate::os::{self, Pid, signals};
use crate::report::{Ledger, Outcome, Report, Unguarded};
use crate::text;

pub struct Plan {
    pub settings: Settings,
    pub run_id: String,
    pub lanes: Choice,
    pub command: Vec<OsString>,
    pub ledger: Ledger,
}

/// `deliver` gets the report, and returns the status to exit with.
pub fn control(plan: Plan, front: &Front, deliver: impl FnOnce(Report) -> u8) -> Result<Word> {
    let Plan { settings, run_id, lanes: choice, command, mut ledger } = plan;
    os::name_controller();
    os::adopt_orphans();
    let setup = Setup::new(settings, run_id.clone())?;
    let (launcher, kernel) = Launcher::new(choice.wants_kernel().then(|| setup.policy.has_read_roots()))?;
    let kernel = match (kernel.transpose(), choice) {
        (Ok(lane), _) => lane,
        (Err(why), Choice::Auto) => {
            if cfg!(target_os = "linux") {
                ledger.note(Unguarded::new(Unguarded::KERNEL_LANE, why));
            }
            None
        }
        (Err(why), _) => {
            return Err(Error::own(format!("the kernel lane can't be had: {why}; use --lanes auto or --lanes shim")));
        }
    };
    let (has_shim, has_kernel) = (choice.wants_shim(), kernel.is_some());
    let (guard, variables) = setup.open(Lanes { shim: has_shim, kernel, stops: None }, ledger)?;

    let started = start(&launcher, &guard, &command, &variables, has_kernel);
    let (status, leaves_others) = match &started {
        Ok(pid) => follow(&launcher, front, *pid),
        Err(error) => (error.tell(), false),
    };
    if !guard.files.are_intact() {
        guard.note(Unguarded::new(
            "the run",
            "its files were removed while it ran, so later processes had no shim lane",
        ));
    }
    let outcome = Outcome {
        run_id,
        command: command.iter().map(text::of).collect(),
        command_status: status,
        mode: guard.judge.policy.settings.mode,
        lanes: [(has_shim, "shim"), (has_kernel, "kernel")]
            .iter()
            .filter(|lane| lane.0)
            .map(|lane| lane.1.to_owned())
            .collect(),
        peak_memory_bytes: os::peak_memory_of_children(),
        tests: guard.blame.tests(),
        ..Outcome::default()
    };
    let status = deliver(guard.close().into_report(outcome));
    if leaves_others {
        os::detach();
        signals::become_terminable();
        front.tell(Word::Staying(status));
        launcher.events.iter().for_each(drop);
    }
    guard.files.remove();
    Ok(Word::Done(status))
}

/// The file that a shell would run for this name.
pub fn find_program(name: &Path) -> Option<PathBuf> {
    if text::bytes(name).contains(&b'/') {
        return name.exists().then(|| name.to_owned());
    }
    let directories = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    let mut candidates = std::env::split_paths(&directories).map(|directory| directory.join(name));
    candidates.find(|path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok())
}

fn start(
    launcher: &Launcher,
    guard: &Guard,
    words: &[OsString],
    variables: &[Variable],
    has_kernel: bool,
) -> Result<Pid> {
    let name = || text::of(&words[0]);
    // No shim is there yet to ask about this first exec.
    if !has_kernel && let Some(program) = find_program(Path::new(&words[0])) {
        let call = Call::Exec(At::cwd(text::bytes(&program), true));
        if !matches!(guard.decide(&Caller::own(), &call), Answer::Go) {
            return Err(Error::NotRunnable(name(), io::Error::from_raw_os_error(libc::EACCES)));
        }
    }
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    for variable in variables {
        command.env(variable.name, variable.applied_to(std::env::var_os(variable.name).as_deref()));
    }
    signals::restore_in(&mut command);
    launcher.start(command).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Error::NotFound(name()),
        _ => Error::NotRunnable(name(), error),
    })
}

/// Returns the command's status, and whether other processes of the run live on.
fn follow(launcher: &Launcher, front: &Front, command: Pid) -> (u8, bool) {
    front.tell(Word::Started(command));
    let (signal_sender, forwarded) = crossbeam_channel::unbounded();
    // Without this thread the run still works, and so it goes on.
    let _ = front.line.try_clone().and_then(|mut line| {
        std::thread::Builder::new().spawn(move || {
            let mut signal = [0];
            while line.read_exact(&mut signal).is_ok() && signal_sender.send(i32::from(signal[0])).is_ok() {}
            // The channel must stay open, or `select` would spin.
            std::mem::forget(signal_sender);
        })
    });
    loop {
        crossbeam_channel::select! {
            recv(forwarded) -> signal => signal.into_iter().for_each(|signal| forward(signal, command)),
            recv(launcher.events) -> event => match event {
                Ok(Event::Stopped(signal)) => front.tell(Word::Stop(signal)),
                Ok(Event::Continued | Event::Started(_)) => wake(front),
                Ok(Event::Exited { status, leaves_others }) => {
                    wake(front);
                    return (status, leaves_others);
                }
                Err(_) => return (crate::error::status::OWN_ERROR, false),
            },
        }
    }
}

/// A signal that we got too went to the whole group, as Ctrl-C does, so the command has it already.
fn forward(signal: i32, command: Pid) {
    let group_of = |pid| os::process(pid).map(|process| process.group);
    if !(signals::take(signal) && group_of(command) == group_of(os::own_pid())) {
        signals::send(command, signal);
    }
}

/// The front stopped with the command, and must go on when that alone is continued.
fn wake(front: &Front) {
    if os::process(os::own_pid()).is_some_and(|own| own.parent == front.pid)
        && os::process(front.pid).is_some_and(|front| front.is_stopped)
    {
        signals::send(os::own_pid(), libc::SIGCONT);
        signals::send(front.pid, libc::SIGCONT);
    }
}
