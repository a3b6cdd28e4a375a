//! Why a leak has no test's name.

use std::fmt;

use serde::{Deserialize, Serialize};
use testfence_policy::runners::recognise;

use super::Runner;

/// It is shown as a phrase that can follow "1 leak", such as "outside any test".
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "why", rename_all = "kebab-case")]
pub enum Unnamed {
    /// An adapter or an integration was at work, and no test was running.
    OutsideTests,
    /// The runner's tests can't be named.
    NoAdapter { runner: String },
    /// The runner has an adapter, which never spoke.
    SilentAdapter { runner: String },
    /// None of the leak's processes is a runner that testfence knows.
    NoKnownRunner,
    /// A test may be behind the call, but it is not known which. This also stands for a later release's new reasons.
    #[serde(other)]
    Untraced,
}

/// The runner that a command line starts.
pub fn runner_of(argv: &[String]) -> Option<&'static Runner> {
    recognise(argv.iter().map(String::as_bytes))
}

impl fmt::Display for Unnamed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OutsideTests => out.write_str("outside any test"),
            Self::NoAdapter { runner } => write!(out, "under {runner}, which has no adapter"),
            Self::SilentAdapter { runner } => write!(out, "under {runner}, whose adapter reported no test"),
            Self::NoKnownRunner => out.write_str("under no known test runner"),
            Self::Untraced => out.write_str("not traced to a test"),
        }
    }
}
