//! The life of a run: start the command, follow it, report, and stay for its daemons.

use std::ffi::OsString;
use std::sync::LazyLock;

use super::ceilings::{self, Meter};
use super::command;
use super::follow::{End, follow};
use super::front::{ControlMessage, Front};
use super::launcher::Launcher;
use super::services::RunServices;
use super::setup::{Lanes, OpenRun, Setup};
use crate::config::Settings;
use crate::error::{Context, Result, status};
use crate::guard::Guard;
use crate::lanes::{Choice, Kernel};
use crate::model::{Mode, Outcome, Report, Unguarded};
use crate::os::{self, namespaces, signals};
use crate::report::Ledger;
use crate::rules::tools::TOOLS;
use crate::rules::{PolicyBuilder, ReadRules};
use crate::shadow::Shadow;
use crate::state::RunResources;
use crate::text;

pub struct Plan {
    pub settings: Settings,
    pub run_id: String,
    pub lanes: Choice,
    pub command: Vec<OsString>,
    pub ledger: Ledger,
}

/// `deliver` gets the report, and returns the status to exit with.
pub fn control(plan: Plan, front: &Front, deliver: impl FnOnce(Report) -> u8) -> Result<ControlMessage> {
    let Plan { settings, run_id, lanes: choice, command, mut ledger } = plan;
    ledger.set_tier(settings.run.tier.as_ref().map(|tier| &*tier.name));
    os::name_controller();
    os::descriptors::raise_limit();
    os::adopt_orphans().context("adopt the run's orphans")?;
    let prepare = if settings.mode == Mode::Shadow { prepare_with_shadow } else { prepare };
    let (launcher, kernel, mut setup) = prepare(settings, choice, run_id.clone())?;
    if namespaces::is_in_user_namespace() {
        setup.find_outside = Some(front.finder_of_sockets().context("reach the front process")?);
    }
    let words = Vec::from_iter(command.iter().map(text::of));
    setup.policy.allow_debugger_of(&words)?;
    setup.policy.allow_cargo_target_of(&words)?;
    let services = RunServices::prepare(&mut setup)?;
    let kernel = match kernel {
        Kernel::On(lane) => Some(lane),
        Kernel::Off => None,
        Kernel::Missing(why) => {
            log::debug!("run: there is no kernel lane: {why}");
            ledger.note(Unguarded::new(Unguarded::KERNEL_LANE, why));
            None
        }
    };
    let lanes = Lanes { shim: choice.wants_shim(), kernel, stops: None };
    let mut outcome = Outcome { run_id, command: words, lanes: lanes.names(), ..Outcome::default() };
    let OpenRun { guard, databases, variables } = setup.open(lanes, ledger)?;
    services.serve(&guard).inspect_err(|_| guard.remove_files())?;

    let mut meter = Meter::new(&guard.settings().run, guard.members());
    let end = match command::start(&launcher, &guard, &command, &services.variables, &variables) {
        Ok(pid) => follow(&launcher, front, pid, &mut meter),
        Err(error) => {
            let status = error.print();
            // If its exec could not be judged, the fault is not the command's.
            End::Exited { status: if guard.has_unjudged() { status::OWN_ERROR } else { status }, leaves_others: false }
        }
    };
    // Before a ceiling ends them, since the report says which were running.
    outcome.tests = guard.tests();
    let leaves_others = conclude(end, &guard, &mut outcome);
    outcome.peak_memory_bytes = meter.peak();
    services.finish_into(&guard, &mut outcome);
    if leaves_others {
        outcome.warnings.extend(guard.servers_left());
    }
    outcome.warnings.extend(databases.finish());
    // Written under the overlay, a report in the home would be thrown away with it.
    guard
        .leave_shadow(&mut outcome, leaves_others)
        .context("get back to the real files")
        .inspect_err(|_| guard.remove_files())?;
    let status = deliver(guard.close(outcome));
    if leaves_others {
        os::descriptors::detach();
        signals::become_terminable();
        front.send(ControlMessage::Staying(status));
        launcher.events.iter().for_each(drop);
    }
    guard.remove_files();
    Ok(ControlMessage::Done(status))
}

fn prepare(settings: Settings, choice: Choice, run_id: String) -> Result<(Launcher, Kernel, Setup)> {
    let reads = ReadRules::new(&settings)?;
    let traps_reads = reads.has_live();
    let environment = settings.project.environment.clone();
    // The launcher makes the files and the filter while this thread builds the policy. That takes longer, so the
    // launcher first reads the table of tools for it.
    let (launcher, prepared) = Launcher::new(move || {
        LazyLock::force(&TOOLS);
        Ok((RunResources::create(&environment)?, choice.install_kernel(traps_reads)?))
    })?;
    let policy = PolicyBuilder::with_reads(reads, settings);
    let prepared: Result<_> = prepared.recv().context("hear from the launcher")?;
    let (policy, (resources, kernel)) = (policy?, prepared?);
    Ok((usable(launcher, &kernel)?, kernel, Setup::new(policy, resources, run_id)?))
}

/// A process can enter a user namespace only while it has one thread, so here the launcher comes last.
fn prepare_with_shadow(settings: Settings, choice: Choice, run_id: String) -> Result<(Launcher, Kernel, Setup)> {
    let resources = RunResources::create(&settings.project.environment)?;
    let policy = PolicyBuilder::new(settings)?;
    let traps_reads = policy.so_far().read().has_live();
    let shadow = Shadow::create(policy.so_far(), resources.files.directory())?;
    let mut setup = Setup::new(policy, resources, run_id)?;
    setup.shadow = Some(shadow);
    let (launcher, kernel) = Launcher::new(move || choice.install_kernel(traps_reads))?;
    let kernel = kernel.recv().context("hear from the launcher")??;
    Ok((usable(launcher, &kernel)?, kernel, setup))
}

/// Some of the kernel lane's needs can be checked only with its filter installed, and a thread can't shed a filter.
fn usable(launcher: Launcher, kernel: &Kernel) -> Result<Launcher> {
    if !matches!(kernel, Kernel::Missing(_)) {
        return Ok(launcher);
    }
    drop(launcher);
    Launcher::new(|| ()).map(|(launcher, _)| launcher)
}

/// Enters how the command ended, and says whether any of the run's processes are left.
fn conclude(end: End, guard: &Guard, outcome: &mut Outcome) -> bool {
    match end {
        End::Exited { status, leaves_others } => {
            outcome.command_status = status;
            leaves_others
        }
        End::Lost(cause) => {
            ceilings::kill_tree(guard.members());
            guard.note_unchecked(format!("the controller could not wait for the command, and killed it: {cause}"));
            outcome.command_status = status::OWN_ERROR;
            true
        }
        End::Hit(ceiling) => {
            ceiling.end_tree(guard.members());
            (outcome.command_status, outcome.ceiling) = (status::CEILING, Some(ceiling.to_string()));
            guard.members().all().map_or(true, |left| !left.is_empty())
        }
    }
}
