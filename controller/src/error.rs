//! The errors that users can meet, and the exit statuses.

use std::fmt::Display;
use std::io;

use crate::{os, text};

pub mod status {
    pub const LEAK: u8 = 23;
    pub const CEILING: u8 = 124;
    pub const OWN_ERROR: u8 = 125;
    pub const NOT_RUNNABLE: u8 = 126;
    pub const NOT_FOUND: u8 = 127;
    /// Plus the signal's number.
    pub const SIGNALLED: u8 = 128;
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad usage, or a request for help.
    #[error(transparent)]
    Usage(#[from] clap::Error),
    /// A failure of testfence itself, as opposed to the guarded command's.
    #[error("{0}")]
    Own(String),
    #[error("{0}: command not found")]
    NotFound(String),
    #[error("{0}: {1} was not found")]
    NoInterpreter(String, String),
    #[error("{0}: can't be run: {1}")]
    NotRunnable(String, io::Error),
}

impl Error {
    pub fn own(message: impl Into<String>) -> Self {
        Self::Own(message.into())
    }

    /// Prints the error, and returns the status to exit with.
    pub fn print(&self) -> u8 {
        if let Self::Usage(usage) = self {
            let _ = usage.print();
            return if usage.use_stderr() { status::OWN_ERROR } else { 0 };
        }
        let lines: Vec<_> = self.to_string().lines().map(text::printable).collect();
        os::descriptors::print_error(format!("testfence: {}\n", lines.join("\n")));
        match self {
            Self::NotFound(_) | Self::NoInterpreter(..) => status::NOT_FOUND,
            Self::NotRunnable(..) => status::NOT_RUNNABLE,
            _ => status::OWN_ERROR,
        }
    }
}

/// Turns any failure into testfence's own error.
pub trait Context<T> {
    /// `what` completes the sentence "can't …".
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Own(format!("can't {what}: {cause}")))
    }
}
