//! What a run found, and the forms in which it is told.

mod json;
mod ledger;
mod mask;
mod output;
mod terminal;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::ledger::{Ledger, Standing};
pub use self::output::{Options, Output};
pub use self::terminal::failure_message;
use crate::config::Mode;
use crate::judge::Finding;
use crate::os::Pid;

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub run_id: String,
    pub command: Vec<String>,
    /// testfence's own.
    pub exit_status: u8,
    #[serde(default)]
    pub mode: Mode,
    pub lanes: Vec<String>,
    pub peak_memory_bytes: u64,
    pub unguarded: Vec<Unguarded>,
    pub leaks: Vec<Leak>,
}

/// How a run went, leaks aside.
#[derive(Default)]
pub struct Outcome {
    pub run_id: String,
    pub command: Vec<String>,
    pub command_status: u8,
    pub mode: Mode,
    pub lanes: Vec<String>,
    pub peak_memory_bytes: u64,
    pub tests: Vec<TestRun>,
    /// The tier that the run was under.
    pub tier: Option<String>,
    /// The ceiling that ended the run, such as "--timeout 30s". `command_status` is then 124.
    pub ceiling: Option<String>,
    /// Sentences for the summary, which fail nothing.
    pub warnings: Vec<String>,
}

pub struct TestRun {
    pub name: Arc<str>,
    pub duration: Duration,
    pub is_finished: bool,
    /// A fixture or a collector, and no test.
    pub is_scope: bool,
}

/// Something that the lanes could not fully see.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unguarded {
    pub what: String,
    pub why: String,
}

impl Unguarded {
    pub const KERNEL_LANE: &str = "kernel lane";

    pub fn new(what: impl Into<String>, why: impl Into<String>) -> Self {
        Self { what: what.into(), why: why.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Write,
    Read,
    Exec,
    Connect,
    Signal,
    Env,
    Redis,
}

impl Kind {
    pub fn can_be_refused(self) -> bool {
        self != Self::Env
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Locus {
    Checkout,
    Sibling,
    Home,
    Machine,
}

/// All the equal leaks of one test. Its strings are shared, since a run can have very many.
#[derive(Clone, Serialize, Deserialize)]
pub struct Leak {
    pub kind: Kind,
    pub call: Arc<str>,
    pub target: Arc<str>,
    pub locus: Locus,
    pub rule: Arc<str>,
    pub test: Option<Arc<str>>,
    /// Outermost first.
    pub processes: Arc<[Process]>,
    pub count: u64,
    pub blocked: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spelled: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Arc<str>>,
    #[serde(default)]
    pub because: Arc<str>,
    #[serde(default)]
    pub fix: Arc<str>,
}

impl Leak {
    pub fn new(finding: Finding, call: &str, test: Option<Arc<str>>, blocked: bool) -> Self {
        Self {
            kind: finding.kind,
            call: call.into(),
            target: finding.target.into(),
            locus: finding.locus,
            rule: finding.rule.into(),
            test,
            processes: Arc::default(),
            count: 1,
            blocked,
            spelled: finding.spelled.map(Into::into),
            at: None,
            because: finding.because.into(),
            fix: finding.fix.into(),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    pub pid: Pid,
    pub argv: Vec<String>,
}

impl Process {
    pub fn new(pid: Pid, argv: Vec<String>) -> Self {
        Self { pid, argv: mask::command_line(argv) }
    }
}
