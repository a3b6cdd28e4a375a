//! What a process that is waiting for the guard gets back.

use std::fs::File;

use super::GatedServer;

/// The answer to one call.
pub enum Answer {
    /// Make the call.
    Proceed,
    /// The controller has made the call itself, and it has succeeded.
    Done,
    /// Fail the call with this `errno`.
    Fail(i32),
    /// The process is being killed, under `--mode kill`.
    Kill,
    /// The call was an adapter's message, and it opens this file.
    File(File),
    /// The call is a connect, and its socket must be connected to this server's gate instead.
    Gate(Box<GatedServer>),
}

/// How a test's process must end after a leak, where its runner has no adapter to fail the test.
#[derive(Clone, Copy)]
pub enum Ending {
    Status(u8),
    /// For a test that could pass with any exit status.
    Killed,
}
