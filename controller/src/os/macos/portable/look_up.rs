//! Looks a host up in a process of its own.
//!
//! From macOS 26 on, `getaddrinfo` can crash in a process that has forked with no exec, as the controller has. It can
//! also crash the next fork of a process that has called it, and the controller forks to start the command.

use std::io;
use std::net::IpAddr;
use std::process::{Command, Output, Stdio};

use crate::os::{self, LOOK_UP_COMMAND, LookUpAnswer};

/// The list is empty if there is no such host, and it is an error if no name server said either way.
pub fn addresses_of(host: &str) -> io::Result<Vec<IpAddr>> {
    if let Ok(address) = host.parse() {
        return Ok(vec![address]);
    }
    ask(Command::new(std::env::current_exe()?).args([LOOK_UP_COMMAND, "--", host]))
}

fn ask(helper: &mut Command) -> io::Result<Vec<IpAddr>> {
    let Output { status, stdout, .. } = os::children::output(helper.stdin(Stdio::null()))?;
    match serde_json::from_slice(&stdout) {
        Ok(LookUpAnswer::Addresses(addresses)) => Ok(addresses),
        Ok(LookUpAnswer::Errno(errno)) => Err(io::Error::from_raw_os_error(errno)),
        Ok(LookUpAnswer::Failure(cause)) => Err(io::Error::other(cause)),
        Err(_) => Err(io::Error::other(format!("the process that looked it up gave no answer ({status})"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passed_on(result: io::Result<Vec<IpAddr>>) -> io::Result<Vec<IpAddr>> {
        ask(Command::new("echo").arg(serde_json::to_string(&LookUpAnswer::from(result)).unwrap()))
    }

    #[test]
    fn each_kind_of_answer_keeps_its_meaning() {
        let addresses: Vec<IpAddr> = ["192.0.2.1", "::1"].map(|text| text.parse().unwrap()).into();
        assert_eq!(passed_on(Ok(addresses.clone())).unwrap(), addresses);
        assert!(passed_on(Ok(Vec::new())).unwrap().is_empty());
        assert!(os::is_shortage(&passed_on(Err(io::Error::from_raw_os_error(libc::EMFILE))).unwrap_err()));
        assert_eq!(passed_on(Err(io::Error::other("try again"))).unwrap_err().to_string(), "try again");
    }

    #[test]
    fn a_helper_that_dies_has_not_said_that_the_host_is_unknown() {
        assert!(ask(Command::new("sh").args(["-c", "kill -KILL $$"])).is_err());
    }
}
