//! Waiting for the controller's children.
//!
//! One thread reaps them all, since the run's orphans come to the controller too. It would take the
//! status of a program that another thread has started, so it hands such a status over.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Output};
use std::sync::{Condvar, Mutex};

use rustix::process::{WaitOptions, WaitStatus};

use super::Pid;

/// The programs that [`run`] is waiting for, each with its status once the reaper has taken it.
static HELPERS: Mutex<BTreeMap<Pid, Option<ExitStatus>>> = Mutex::new(BTreeMap::new());
static REAPED: Condvar = Condvar::new();

/// Waits for any child to change. `None` only with `NOHANG`.
pub fn reap_any(options: WaitOptions) -> rustix::io::Result<Option<(Pid, WaitStatus)>> {
    let Some((child, change)) = rustix::io::retry_on_intr(|| rustix::process::wait(options))? else { return Ok(None) };
    if (change.exited() || change.signaled())
        && let Some(slot) = HELPERS.lock().unwrap().get_mut(&child.as_raw_pid())
    {
        *slot = Some(ExitStatus::from_raw(change.as_raw()));
        REAPED.notify_all();
    }
    Ok(Some((child.as_raw_pid(), change)))
}

/// Runs one of the controller's own helpers to its end.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    // The lock is held from before the child exists, so that the reaper finds it listed however soon it ends.
    let mut helpers = HELPERS.lock().unwrap();
    let mut child = command.spawn()?;
    let pid = child.id() as Pid;
    helpers.insert(pid, None);
    drop(helpers);

    let waited = child.wait();
    let mut helpers = HELPERS.lock().unwrap();
    if waited.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::ECHILD)) {
        helpers = REAPED.wait_while(helpers, |helpers| helpers[&pid].is_none()).unwrap();
    }
    helpers.remove(&pid).flatten().map_or(waited, Ok)
}

/// As [`run`], and returns what the helper has printed.
pub fn output(command: &mut Command) -> io::Result<Output> {
    let (stdout, stderr) = (super::unnamed_file(|_| Ok(()))?, super::unnamed_file(|_| Ok(()))?);
    let status = run(command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?))?;
    Ok(Output { status, stdout: content_of(stdout)?, stderr: content_of(stderr)? })
}

fn content_of(mut file: File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut content))?;
    Ok(content)
}
