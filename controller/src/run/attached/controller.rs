//! The life of a run in a program that was already running.

use std::ffi::OsString;
use std::io;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags};

use super::messages::{self, Begin, Begun, Bytes, Ended, Prepared, Program, TakeOver};
use crate::config::{CommandEnvironment, Environment, Settings};
use crate::error::{Context, Error, Result, status};
use crate::guard::Guard;
use crate::lanes::kernel::Lane;
use crate::model::{Mode, Outcome, ShadowMethod};
use crate::os::seccomp::{self, Notifications};
use crate::os::{self, Moment, Pid, reader};
use crate::report::Output;
use crate::rules::PolicyBuilder;
use crate::run::services::RunServices;
use crate::run::setup::{Lanes, OpenRun, Setup};
use crate::shadow::{NO_OVERLAY, Shadow};
use crate::state::{RunResources, Variable};
use crate::text;

/// The hidden command by which the resident starts a controller.
pub const COMMAND: &str = "attached-run";
const WHY_NO_OVERLAY: &str = "a program that is already running can't be moved under one";

pub struct Plan {
    pub settings: Settings,
    pub run_id: String,
    pub wants_shim: bool,
    pub output: Output,
}

/// `resident` has the listener and the program's socket waiting. The run's status goes to the program.
pub fn control(plan: Plan, resident: &UnixStream) -> Result<()> {
    let Plan { settings, run_id, wants_shim, output } = plan;
    os::name_controller();
    os::descriptors::raise_limit();
    let from_resident = || {
        let (listener, socket) = (messages::receive_descriptor(resident)?, messages::receive_descriptor(resident)?);
        Ok::<_, io::Error>((listener, UnixStream::from(socket), messages::receive::<Program>(resident)?))
    };
    let (listener, socket, program) = from_resident().context("hear from the process that holds the listener")?;
    let mut ledger = output.ledger();
    ledger.set_tier(settings.run.tier.as_ref().map(|tier| &*tier.name));
    let environment = settings.project.environment.clone();
    let mut setup = prepare(settings, run_id.clone(), program)?;
    let begin = meet(&socket, program, &setup).context("read the program's memory")?;
    if let Some((host, port)) = &begin.debugger {
        setup.policy.allow_debugger(host, port)?;
    }
    let services = RunServices::prepare(&mut setup)?;

    messages::send(resident, &TakeOver)
        .and_then(|()| messages::receive::<TakeOver>(resident))
        .context("take over the listener")?;
    let listener = Notifications::adopt(listener, begin.disables_setuid);
    let (lane, loan) = Lane::borrow(listener, program.key).context("make a socket pair")?;
    let lanes = Lanes { shim: wants_shim, kernel: Some(lane), stops: None };
    let command = os::argv(program.pid).unwrap_or_default();
    let mut outcome = Outcome { run_id, command, lanes: lanes.names(), ..Outcome::default() };
    let OpenRun { guard, databases, variables } = setup.open(lanes, ledger)?;
    let began = Moment::now();
    let ended = services.serve(&guard).map(|()| {
        let begun = Begun { variables: changes(&environment, &services.variables, &variables) };
        messages::send(&socket, &begun).and_then(|()| wait_for_end(&socket, program.pid))
    });
    let ended = ended.map(|ended| {
        outcome.tests = guard.tests();
        outcome.command_status = ended.as_ref().map_or(status::OWN_ERROR, |ended| ended.status);
        services.finish_into(&guard, &mut outcome);
        if ended.is_err() {
            outcome.warnings.push("the program ended in the middle of the run, so its status is unknown".into());
        }
        outcome.warnings.extend(processes_left(&guard, began));
        outcome.warnings.extend(databases.finish());
    });
    let status = ended
        .and_then(|()| guard.leave_shadow(&mut outcome, false).context("get back to the real files"))
        .map_or_else(|error| error.print(), |()| output.deliver(guard.close(outcome)));
    guard.stop();
    guard.remove_files();
    loan.end();
    // If the program has gone, nobody needs the status.
    let _ = messages::send(&socket, &Ended { status });
    Ok(())
}

fn prepare(mut settings: Settings, run_id: String, program: Program) -> Result<Setup> {
    let is_shadow = settings.mode == Mode::Shadow;
    if is_shadow && settings.shadow == ShadowMethod::Overlay {
        return Err(Error::own(NO_OVERLAY.join(WHY_NO_OVERLAY)));
    }
    let why_no_overlay = (settings.shadow == ShadowMethod::Auto).then(|| WHY_NO_OVERLAY.to_owned());
    if is_shadow {
        settings.shadow = ShadowMethod::Home;
    }
    let resources = RunResources::create(&settings.project.environment)?;
    let policy = PolicyBuilder::new(settings)?;
    if policy.so_far().read().has_live() && !program.traps_reads {
        return Err(Error::own(
            "this policy restricts reads, but that of the program's first run did not; start the program again",
        ));
    }
    let mut setup = Setup::new(policy, resources, run_id)?;
    setup.attached_to = Some(program.pid);
    if is_shadow {
        let mut shadow = Shadow::create(setup.policy.so_far(), setup.resources.files.directory())?;
        shadow.why_no_overlay = why_no_overlay;
        setup.shadow = Some(shadow);
    }
    Ok(setup)
}

/// Makes sure that the program's calls can be read. Under Yama, that takes the program's help.
fn meet(socket: &UnixStream, program: Program, setup: &Setup) -> io::Result<Begin> {
    let try_reading = || seccomp::read_memory(program.pid, program.probe, &mut [0]);
    let reader = try_reading().is_err().then(|| text::bytes(&setup.resources.installed.shim()).to_vec());
    let has_reader = reader.is_some();
    messages::send(socket, &Prepared { reader, controller: os::own_pid() })?;
    if has_reader {
        reader::use_socket(messages::receive_descriptor(socket)?.into());
    }
    let begin = messages::receive(socket)?;
    try_reading().map(|_| begin)
}

/// How the program's variables must change, to be those that a wrapped command would start with.
fn changes(before: &Environment, wanted: &CommandEnvironment, guarding: &[Variable]) -> Vec<(Bytes, Option<Bytes>)> {
    let removed = before.names().filter(|name| wanted.is_removed(name)).map(|name| (name.to_owned(), None));
    let set = wanted.names_set().map(|name| (name.to_owned(), wanted.get(&text::of(name)).map(OsString::from)));
    let guarding = guarding.iter().map(|it| (it.name.into(), Some(it.applied_to(wanted.get(it.name)))));
    let bytes = |text: OsString| text::bytes(&text).to_vec();
    removed.chain(set).chain(guarding).map(|(name, value)| (bytes(name), value.map(bytes))).collect()
}

/// The program's forks have its socket too, so that may stay open after the program has died.
fn wait_for_end(socket: &UnixStream, pid: Pid) -> io::Result<Ended> {
    let program = rustix::process::Pid::from_raw(pid).ok_or(io::ErrorKind::NotFound)?;
    // Where a container forbids this call, the socket has to do.
    if let Ok(program) = rustix::process::pidfd_open(program, rustix::process::PidfdFlags::empty()) {
        let mut events = [PollFd::new(socket, PollFlags::IN), PollFd::new(&program, PollFlags::IN)];
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut events, None))?;
        if events[0].revents().is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    messages::receive(socket)
}

/// Warnings about the processes that the tests have left, which a wrapped command's controller would go on guarding.
fn processes_left(guard: &Guard, began: Moment) -> Vec<String> {
    // Age is looked at first, since it is much quicker to find than membership.
    let is_new = |&pid: &Pid| matches!(os::process(pid), Ok(Some(it)) if !it.is_ending && it.birth.is_after(began));
    let is_member = |&pid: &Pid| guard.members().has(pid).unwrap_or(false);
    let left = os::all_processes().unwrap_or_default().into_iter().filter(is_new).filter(is_member);
    let left = Vec::from_iter(left.map(|pid| pid.to_string()));
    if left.is_empty() {
        return Vec::new();
    }
    let mut warnings = vec![format!("the tests left processes that are no longer guarded: {}", left.join(", "))];
    warnings.extend(guard.servers_left());
    warnings
}
