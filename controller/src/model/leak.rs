//! One entry of a report.

use std::hash::Hash;
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Finding, Kind, Locus, SourceLine, Stack, Unnamed};
use crate::os::Pid;
use crate::text;

/// All the equal leaks of one test, as a report stores them: as text, with secrets masked.
/// The strings are shared between entries, because a run can have very many.
#[derive(Clone, Serialize, Deserialize)]
pub struct Leak {
    pub kind: Kind,
    pub call: Arc<str>,
    /// It is empty in the reports of releases that had no such field.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub action: Arc<str>,
    pub target: Arc<str>,
    /// The name that the program looked up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<Arc<str>>,
    /// The target as a baseline spells it. The ledger fills it in.
    #[serde(default)]
    pub portable_target: Arc<str>,
    /// The live database on the server that `target` names, or `*` for all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database: Option<Arc<str>>,
    pub locus: Locus,
    pub rule: Arc<str>,
    pub test: Option<Arc<str>>,
    /// Why there is no `test`, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unnamed: Option<Arc<Unnamed>>,
    /// The test's package, as a path from the project's root. `None` for the root itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<Arc<str>>,
    /// The test's file, as a path from the project's root. An `Arc<String>` takes half the room of an `Arc<str>`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_file: Option<Arc<String>>,
    /// The line of that file on which the test is defined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_line: Option<NonZeroU32>,
    /// Whether `test` names shared set-up or the loading of a file, and not one test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub scope: bool,
    /// Outermost first.
    pub processes: Arc<[Process]>,
    pub count: u64,
    pub blocked: bool,
    /// Whether the write went to shadow mode's private copy. `blocked` is then false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub diverted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Arc<str>>,
    /// Whether the baseline has it.
    #[serde(default)]
    pub known: bool,
    /// Whether it was seen only under `--mode audit`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub audited: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spelled: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Arc<SourceLine>>,
    /// It begins with `at`, and goes on through the processes that started the caller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<Arc<Stack>>,
    #[serde(default)]
    pub because: Arc<str>,
    #[serde(default)]
    pub fix: Arc<str>,
    /// The rule that `fix` ends with, as `testfence.toml` has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix_toml: Option<Arc<str>>,
}

impl Leak {
    pub fn new(finding: &Finding, call: &str, test: Option<Arc<str>>, blocked: bool) -> Self {
        Self {
            kind: finding.kind,
            call: call.into(),
            action: finding.action.into(),
            target: finding.target.to_string().into(),
            host: finding.host.as_deref().map(Into::into),
            portable_target: Arc::default(),
            database: finding.database.as_deref().map(Into::into),
            locus: finding.locus,
            rule: finding.rule.text.as_str().into(),
            test,
            unnamed: None,
            suite: None,
            test_file: None,
            test_line: None,
            scope: false,
            processes: Arc::default(),
            count: 1,
            blocked,
            diverted: false,
            tier: None,
            known: false,
            audited: false,
            spelled: finding.spelled.as_ref().map(|path| text::of(path).into()),
            at: None,
            stack: None,
            because: finding.because.as_str().into(),
            fix: finding.fix.to_string().into(),
            fix_toml: finding.fix.toml().map(Into::into),
        }
    }

    /// Leaks that agree in this are one entry.
    pub fn identity(&self) -> impl Eq + Hash + use<> {
        (
            self.tier.clone(),
            self.suite.clone(),
            self.test.clone(),
            self.kind,
            self.target.clone(),
            self.host.clone(),
            self.database.clone(),
        )
    }

    /// Whether a call reached the live thing itself.
    pub fn went_through(&self) -> bool {
        !self.blocked && !self.diverted
    }

    pub fn makes_folder(&self) -> bool {
        self.kind == Kind::Write && &*self.call == "mkdirat"
    }

    /// Whether the target was missing, and the call was to make it.
    pub fn creates(&self) -> bool {
        self.makes_folder() || self.kind == Kind::Write && &*self.action == "create"
    }

    /// Like [`Self::creates`], but also true for a link or a rename, whose target may be either the old or the new name.
    pub fn may_create(&self) -> bool {
        self.creates() || self.kind == Kind::Write && matches!(&*self.action, "link" | "rename")
    }

    pub fn fails_the_run(&self) -> bool {
        !self.known && !self.audited
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    pub pid: Pid,
    pub argv: Arc<[String]>,
}

impl Process {
    /// The ledger masks its secrets.
    pub fn new(pid: Pid, argv: Vec<String>) -> Self {
        Self { pid, argv: argv.into() }
    }
}
