//! What the program and testfence say to each other. Each message is a line of JSON, and the two take turns.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::os::{self, Pid};

/// A name, a value or a path, which need not be UTF-8.
pub type Bytes = Vec<u8>;

/// The resident's first message. The pytest plugin reads this one, so it may only gain fields.
#[derive(Serialize)]
pub struct Greeting {
    /// The Python file that speaks the rest of this protocol.
    pub script: Bytes,
}

/// The program will hand over the listener by a `sendmsg` with these arguments.
#[derive(Deserialize)]
pub struct Handover {
    pub socket: usize,
    /// The address of its `msghdr`, which the program keeps for good.
    pub message: usize,
}

#[derive(Serialize)]
pub struct Filter {
    /// The fields of each `struct sock_filter`.
    pub instructions: Vec<(u16, u8, u8, u32)>,
    /// The numbers of two system calls, which differ between architectures.
    pub seccomp: i64,
    pub sendmsg: i64,
    /// The sixth argument with which the filter lets the handover by, since nobody is listening yet.
    pub pass: u64,
}

/// The program asks the resident for a run.
#[derive(Deserialize)]
pub struct Request {
    pub environment: Vec<(Bytes, Bytes)>,
}

/// What the resident tells a controller about the program and its filter.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Program {
    pub pid: Pid,
    /// An address in the program's memory, with which to try whether that can be read.
    pub probe: usize,
    pub key: u32,
    pub traps_reads: bool,
}

/// The controller's first message.
#[derive(Serialize)]
pub struct Prepared {
    /// Where the controller may not read the program's memory: the library whose thread will do that for it.
    pub reader: Option<Bytes>,
    pub controller: Pid,
}

/// The program's answer. If a reader was asked for, its socket comes first.
#[derive(Deserialize)]
pub struct Begin {
    /// The host and the port that the program's debugger is connected to.
    pub debugger: Option<(String, String)>,
    pub disables_setuid: bool,
}

/// A controller sends this when it is ready to serve the listener, and the resident sends it back once it has stopped.
#[derive(Serialize, Deserialize)]
pub struct TakeOver;

/// From now on the program is guarded.
#[derive(Serialize)]
pub struct Begun {
    /// A variable with no value is to be removed.
    pub variables: Vec<(Bytes, Option<Bytes>)>,
}

/// The program sends the tests' status, and gets back the run's.
#[derive(Serialize, Deserialize)]
pub struct Ended {
    pub status: u8,
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// This may read past the line's end, so the sender must wait for an answer before it sends more.
pub fn receive<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<T> {
    let mut line = String::new();
    if BufReader::new(socket).read_line(&mut line)? == 0 {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it has closed its socket"));
    }
    Ok(serde_json::from_str(&line)?)
}

/// The descriptor that comes with the next byte.
pub fn receive_descriptor(socket: &UnixStream) -> io::Result<OwnedFd> {
    let descriptor = os::receive_file(socket)?.ok_or_else(|| io::Error::other("it sent no descriptor"))?;
    rustix::io::fcntl_setfd(&descriptor, rustix::io::FdFlags::CLOEXEC)?;
    Ok(descriptor)
}
