//! `testfence stop`
//!
//! It runs under the shim itself, which refuses much once the controller is dead. rustix goes round libc
//! on Linux, and so round the shim.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};
use testfence_policy::wire::{Question, Request, SOCKET_FILE, TABLE_FILE};

use crate::config::project::Project;
use crate::error::{Doing, Error, Result};
use crate::os;
use crate::report::{self, Output, Report};
use crate::run::environment::{self, RUN_ID};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    reports: report::Options,
}

pub fn run(options: &Options) -> Result<u8> {
    let Some(directory) = environment::outer_runs().pop() else {
        return Err(Error::own("there is no run to stop; begin one with: eval \"$(testfence start)\""));
    };
    // A bad report path must leave the run going, so that nothing is lost.
    let output = Output::prepare(&options.reports, &std::env::var(RUN_ID).unwrap_or_default(), &Project::find()?)?;
    match fetch(&directory) {
        Ok(Some(report)) => Ok(output.deliver(report)),
        Ok(None) => Err(Error::own("this run was not begun by your `testfence start`, so `stop` can't end it")),
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
            // Without its directory, the run's variables do nothing.
            remove(&directory).doing("remove the dead run's files")?;
            Err(Error::own(
                "the controller died, so there is no report; until now, calls that needed its word were refused",
            ))
        }
        Err(error) => Err(error).doing("get the report from the controller"),
    }
}

fn fetch(directory: &Path) -> io::Result<Option<Report>> {
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(directory.join(SOCKET_FILE))?)?;
    let mut connection = UnixStream::from(socket);
    let request = Request { pid: os::own_pid(), tid: os::own_pid(), question: Question::Stop };
    let frame = postcard::to_stdvec(&request).map_err(io::Error::other)?;
    connection.write_all(&[&(frame.len() as u32).to_le_bytes()[..], &frame].concat())?;
    let file = os::receive_file(&connection)?;
    file.map(|file| Ok(serde_json::from_reader(BufReader::new(File::from(file)))?)).transpose()
}

fn remove(directory: &Path) -> io::Result<()> {
    rustix::fs::unlink(directory.join(TABLE_FILE))?;
    rustix::fs::unlink(directory.join(SOCKET_FILE))?;
    // An adapter's files may keep it, for `prune` to remove.
    let _ = rustix::fs::rmdir(directory);
    Ok(())
}
