//! Gets a process's consent to being read, which Yama demands of a controller that is not its ancestor.
//!
//! That is so under `testfence start` and in an attached run. Only test names and source lines depend on it.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::Path;

use testfence_policy::wire::{CONSENT_FILE, Reply};

use crate::os::Pid;
#[cfg(target_os = "linux")]
use crate::os::yama::{needs_consent, try_reading};

#[cfg(not(target_os = "linux"))]
fn needs_consent() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
fn try_reading(_pid: Pid) -> io::Result<()> {
    Ok(())
}

/// Has programs introduce themselves as they start, if their consent is needed on this machine.
pub fn want_from_each_program(run_directory: &Path) -> io::Result<()> {
    if needs_consent() { std::fs::write(run_directory.join(CONSENT_FILE), "") } else { Ok(()) }
}

/// Asks the process that is waiting on this connection, unless it can be read already.
pub fn get(mut connection: &UnixStream, pid: Pid) {
    if try_reading(pid).is_err() && needs_consent() {
        // If the process has gone, sending the verdict shows that.
        let _ = super::shim::send(connection, Reply::AllowReading, None).and_then(|()| connection.read(&mut [0]));
    }
}
