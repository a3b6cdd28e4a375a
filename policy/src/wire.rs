//! The frames on a run's socket. A connection carries one request, as a little-endian `u32` length
//! and that much postcard, and one reply, in postcard. Only [`Reply::SendSocket`] and
//! [`Reply::AllowReading`] lead to more.

use serde::{Deserialize, Serialize};

use crate::call::Call;

/// The files in a run's directory.
pub const SOCKET_FILE: &str = "socket";
pub const TABLE_FILE: &str = "table";
/// This file exists once the run has had a leak. Looking for it is quicker than mapping the table.
pub const LEAKED_FILE: &str = "leaked";
/// This file exists if the controller wants [`Question::Introduce`].
pub const CONSENT_FILE: &str = "consent";

pub const MAX_REQUEST_LEN: usize = 256 * 1024;
pub const MAX_REPLY_LEN: usize = 16;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Request<'a> {
    /// The process and the thread, as their own PID namespace numbers them.
    pub pid: i32,
    pub tid: i32,
    #[serde(borrow)]
    pub question: Question<'a>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Question<'a> {
    /// "May I?"
    Call(#[serde(borrow)] Call<'a>, Context<'a>),
    /// From a process that may not open the table's file, having changed its user.
    Table,
    /// The process is about to exit, in a run that has had a leak.
    Exit,
    /// From `testfence stop`.
    Stop,
    /// From a thread that sends many messages, for a [`crate::journal::Journal`] of its own.
    Journal,
    /// From a program that is starting, so that the controller can ask to read it.
    Introduce,
}

/// What only the calling process knows. An empty field is unknown.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Context<'a> {
    /// The directory that each of the call's paths starts from, in case the controller may not look it up.
    #[serde(borrow)]
    pub bases: [&'a [u8]; 2],
    /// The current value of `TESTFENCE_TEST`. Other processes can see only the value that it had at exec.
    pub test: &'a [u8],
    /// Likewise `PYTEST_CURRENT_TEST`, which names the test where the adapter could not load.
    pub pytest_test: &'a [u8],
    /// A frame of the waiting thread, from which to find the source line that made the call.
    pub registers: Option<Registers>,
}

/// The program counter, the stack pointer and the frame pointer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    Go,
    /// Fail with this `errno`.
    Fail(i32),
    /// Be killed.
    Die,
    /// The answer is the open file that comes with this frame.
    File,
    /// To [`Question::Exit`]: exit with this status instead.
    Exit(u8),
    /// To a connect: send the socket, so that the controller can connect it to a gate. A second reply follows.
    SendSocket,
    /// The controller has made the call itself, and it has succeeded.
    Done,
    /// Tell Yama that the controller may read this process, and then send one byte. A second reply follows.
    AllowReading,
}
