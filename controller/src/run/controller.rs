//! The life of a run: start the command, follow it, report, and stay for its daemons.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::Access;
use testfence_policy::call::{At, Call};

use super::ceilings::Meter;
use super::environment::Variable;
use super::follow::{End, follow};
use super::front::{Front, Word};
use super::launcher::Launcher;
use super::setup::{Lanes, Setup};
use super::surroundings::{Changes, Surroundings};
use crate::config::Settings;
use crate::error::{Error, Result, status};
use crate::guard::{Answer, Guard};
use crate::judge::Caller;
use crate::lanes::Choice;
use crate::os::{self, Pid, signals};
use crate::report::{Ledger, Outcome, Report, Unguarded};
use crate::{adapters, text};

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
    ledger.set_tier(settings.run.tier.as_ref().map(|tier| &*tier.name));
    os::name_controller();
    os::adopt_orphans();
    let mut setup = Setup::new(settings, run_id.clone())?;
    let surroundings = Surroundings::prepare(&mut setup)?;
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
    surroundings.serve(&guard).inspect_err(|_| guard.files.remove())?;

    let settings = &guard.judge.policy.settings;
    let mut meter = Meter::new(&settings.run, &guard.judge.members);
    let started = start(&launcher, &guard, build(&command, &surroundings.changes, &variables), has_kernel);
    let end = started.map_or_else(
        |error| End::Exited { status: error.tell(), leaves_others: false },
        |pid| follow(&launcher, front, pid, &mut meter),
    );
    let tests = guard.blame.tests();
    let (status, ceiling, leaves_others) = match end {
        End::Exited { status, leaves_others } => (status, None, leaves_others),
        End::Hit(ceiling) => {
            ceiling.end_tree(&guard.judge.members);
            (status::CEILING, Some(ceiling.to_string()), !guard.judge.members.all().is_empty())
        }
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
        mode: settings.mode,
        lanes: [(has_shim, "shim"), (has_kernel, "kernel")]
            .iter()
            .filter(|lane| lane.0)
            .map(|lane| lane.1.to_owned())
            .collect(),
        peak_memory_bytes: meter.peak(),
        tests,
        tier: settings.run.tier.as_ref().map(|tier| tier.name.clone()),
        ceiling,
        warnings: surroundings.finish(&guard),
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

fn build(words: &[OsString], changes: &Changes, variables: &[Variable]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    changes.apply(&mut command);
    for variable in variables {
        command.env(variable.name, variable.applied_to(changes.get(variable.name).as_deref()));
    }
    command
}

fn start(launcher: &Launcher, guard: &Guard, mut command: Command, has_kernel: bool) -> Result<Pid> {
    let name = text::of(command.get_program());
    let program = find_program(Path::new(command.get_program()));
    // No shim is there yet to ask about this first exec.
    if !has_kernel && let Some(program) = &program {
        let call = Call::Exec(At::cwd(text::bytes(program), true));
        if !matches!(guard.decide(&Caller::own(), &call), Answer::Go) {
            return Err(Error::NotRunnable(name, io::Error::from_raw_os_error(libc::EACCES)));
        }
    }
    adapters::lend_to(&mut command, &guard.files);
    let mut command = os::fit_to_shim(command, program.as_deref());
    signals::restore_in(&mut command);
    // A Ctrl-C that came before the command did must still be passed on to it.
    [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT].into_iter().for_each(|signal| _ = signals::take(signal));
    launcher.start(command).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Error::NotFound(name),
        _ => Error::NotRunnable(name, error),
    })
}
