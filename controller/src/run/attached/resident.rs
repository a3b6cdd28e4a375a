//! The process that holds a program's listener, and lets its calls through between runs.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use testfence_policy::syscall;

use super::controller;
use super::messages::{self, Filter, Greeting, Handover, Program, Request, TakeOver};
use crate::config::Settings;
use crate::error::{Context, Error, Result, status};
use crate::lanes::kernel;
use crate::lanes::kernel::loan::{self, Loan};
use crate::os::seccomp::Notifications;
use crate::os::{self, signals};
use crate::rules::ReadRules;
use crate::state::install::Installed;
use crate::text;

/// `socket` leads to the program. This returns at once in the process that the program has started.
pub fn start(socket: UnixStream, settings: &Settings) -> Result<()> {
    kernel::check_machine().map_err(|why| Error::own(format!("a running program needs the kernel lane: {why}")))?;
    let (pid, _) = os::peer(&socket).context("find the program to attach to")?;
    let traps_reads = ReadRules::new(settings)?.has_live();
    let script = Installed::find_or_make(&settings.project.environment)?.directory.join("python/testfence_attach.py");
    // Tests may wait for all the program's children or kill them, and Ctrl-C goes to its whole group.
    if os::fork().context("start a process")?.is_some() {
        return Ok(());
    }
    os::descriptors::start_session();
    signals::block();
    os::name_controller();

    let key = kernel::new_key();
    let handover = || {
        messages::send(&socket, &Greeting { script: text::bytes(&script).to_vec() })?;
        let handover: Handover = messages::receive(&socket)?;
        messages::send(&socket, &filter(key, traps_reads, &handover))?;
        Ok::<_, io::Error>((handover.message, os::receive_file(&socket)?))
    };
    // A program that can't install the filter says why itself.
    let (probe, Some(listener)) = handover().context("hear from the program")? else { return Ok(()) };
    rustix::io::fcntl_setfd(&listener, rustix::io::FdFlags::CLOEXEC).context("keep the listener")?;
    os::descriptors::detach();
    serve(&socket, &Notifications::adopt(listener, false).into(), Program { pid, probe, key, traps_reads })
        .context("serve the program")
}

fn filter(key: u32, traps_reads: bool, handover: &Handover) -> Filter {
    let pass = syscall::pass(key, libc::SYS_sendmsg, &[handover.socket, handover.message, 0, 0, 0, 0]);
    let program = kernel::filter::program(key, traps_reads);
    Filter {
        instructions: program.iter().map(|step| (step.code, step.jt, step.jf, step.k)).collect(),
        seccomp: libc::SYS_seccomp,
        sendmsg: libc::SYS_sendmsg,
        pass: u64::from(pass) << 32,
    }
}

/// A thread that lets every call through.
struct PassThrough {
    loan: Loan,
    thread: JoinHandle<()>,
}

impl PassThrough {
    fn start(listener: &Arc<Notifications>) -> io::Result<Self> {
        let ((loan, borrower), listener) = (loan::new()?, listener.clone());
        let pass_all = move || {
            while let Some((call, _token)) = borrower.next(&listener) {
                if listener.proceed(call.id).is_err() {
                    loan::abandon();
                }
            }
        };
        Ok(Self { loan, thread: thread::Builder::new().spawn(pass_all)? })
    }
}

/// Returns once no process has the filter. After an error the listener closes, so that trapped calls fail and none hangs.
fn serve(socket: &UnixStream, listener: &Arc<Notifications>, program: Program) -> io::Result<()> {
    let mut passing = PassThrough::start(listener)?;
    while let Ok(run) = messages::receive_descriptor(socket) {
        // Where this fails, the program sees the run's socket close, and runs no test.
        let Ok((mut controller, link)) = start_controller(run.into(), listener, program) else { continue };
        if messages::receive::<TakeOver>(&link).is_err() {
            controller.wait()?;
            continue;
        }
        passing.loan.end();
        // If the controller has died, its status will show that.
        let _ = messages::send(&link, &TakeOver);
        if !matches!(controller.wait()?.code(), Some(code) if code == 0 || code == i32::from(status::OWN_ERROR)) {
            return Err(io::Error::other("the controller died, and may have left calls without an answer"));
        }
        passing = PassThrough::start(listener)?;
    }
    // The program has ended, but its daemons have the filter too.
    passing.thread.join().map_err(|_| io::Error::other("a thread panicked"))
}

/// Returns the controller, and a socket that leads to it.
fn start_controller(run: UnixStream, listener: &Notifications, program: Program) -> io::Result<(Child, UnixStream)> {
    let (mut command, errors) = controller_for(&run, program)?;
    let started = UnixStream::pair().and_then(|(link, theirs)| {
        os::send_with(&link, &[0], Some(listener.as_fd()))?;
        os::send_with(&link, &[0], Some(run.as_fd()))?;
        messages::send(&link, &program)?;
        Ok((command.stdin(OwnedFd::from(theirs)).spawn()?, link))
    });
    started.inspect_err(|cause| {
        let _ =
            os::descriptors::write_all(errors, format!("testfence: can't start a controller: {cause}\n").as_bytes());
    })
}

/// The controller gets the variables, the working directory and the output that the program has now. This also
/// returns the program's standard error.
fn controller_for(run: &UnixStream, program: Program) -> io::Result<(Command, OwnedFd)> {
    let (output, errors) = (messages::receive_descriptor(run)?, messages::receive_descriptor(run)?);
    let Request { environment } = messages::receive(run)?;
    let variables = environment.iter().map(|(name, value)| (text::path(name), text::path(value)));
    let mut command = Command::new("/proc/self/exe");
    command.arg0("testfence").arg(controller::COMMAND).env_clear().envs(variables);
    command.current_dir(format!("/proc/{}/cwd", program.pid)).stdout(output).stderr(errors.try_clone()?);
    Ok((command, errors))
}
