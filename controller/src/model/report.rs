//! All that is known of a run once it has ended.

use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{FileChange, Kind, Leak, Mode, ShadowMethod};
use crate::error::status;

/// The version of the JSON report. A new field with a default leaves it as it is.
pub const REPORT_VERSION: u32 = 1;

const SLOWEST: usize = 10;

/// `docs/reports.md` describes each field.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub run_id: String,
    pub command: Vec<String>,
    /// The status that testfence itself exits with.
    pub exit_status: u8,
    #[serde(default)]
    pub command_status: u8,
    #[serde(default)]
    pub mode: Mode,
    /// How the private copy was made, under shadow mode. It is never `auto`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow: Option<ShadowMethod>,
    pub lanes: Vec<String>,
    pub peak_memory_bytes: u64,
    #[serde(default)]
    pub tier: Option<Arc<str>>,
    #[serde(default)]
    pub ceiling: Option<String>,
    #[serde(default)]
    pub warnings: Vec<String>,
    pub unguarded: Vec<Unguarded>,
    /// If there is any, the report can't say that nothing leaked.
    #[serde(default)]
    pub unjudged: Vec<Unjudged>,
    pub leaks: Vec<Leak>,
    /// The calls that went through because the second set of defaults only warns here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warned: Vec<Leak>,
    /// What the diverted writes would have done to real files.
    #[serde(default)]
    pub changes: Vec<FileChange>,
    #[serde(default)]
    pub reached: Vec<Reached>,
    /// How many variables `--drop-secrets` removed, if that was on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropped_secrets: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub databases: Vec<UsedDatabase>,
    /// The baseline's entries whose leak no longer happens.
    #[serde(default)]
    pub stale: Vec<BaselineEntry>,
    /// The runs that were merged into this report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<Shard>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<Tier>,
    #[serde(default)]
    pub unfinished_tests: Vec<Test>,
    #[serde(default)]
    pub slowest_tests: Vec<Test>,
    #[serde(default)]
    pub tests: Vec<Test>,
    /// For each suite, the folders from which its tests were named. They hold only on this machine, so are not stored.
    #[serde(skip)]
    pub test_folders: HashMap<Option<Arc<str>>, Vec<Arc<Path>>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shard {
    pub run_id: String,
    pub command: Vec<String>,
    pub tier: Option<Arc<str>>,
    pub exit_status: u8,
    pub command_status: u8,
    pub ceiling: Option<String>,
    pub peak_memory_bytes: u64,
    pub leak_count: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Tier {
    pub name: Arc<str>,
    pub exit_status: u8,
}

/// A [`TestRun`], as it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Test {
    pub name: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<Arc<str>>,
    /// As a leak's `test_file` and `test_line`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<Arc<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<NonZeroU32>,
    pub seconds: f64,
    pub finished: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub scope: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Arc<str>>,
}

impl Report {
    /// The runs that this report tells of.
    pub fn as_shards(&self) -> Vec<Shard> {
        if !self.shards.is_empty() {
            return self.shards.clone();
        }
        vec![Shard {
            run_id: self.run_id.clone(),
            command: self.command.clone(),
            tier: self.tier.clone(),
            exit_status: self.exit_status,
            command_status: self.command_status,
            ceiling: self.ceiling.clone(),
            peak_memory_bytes: self.peak_memory_bytes,
            leak_count: self.leaks.len(),
        }]
    }

    /// Works out the fields that follow from the others.
    pub fn settle(&mut self) {
        let fails = self.leaks.iter().any(Leak::fails_the_run) || !self.stale.is_empty() && self.mode != Mode::Audit;
        self.exit_status = exit_status(self.command_status, !self.unjudged.is_empty(), fails);

        self.tiers.clear();
        for name in self.shards.iter().filter_map(|shard| shard.tier.as_ref()) {
            if self.tiers.iter().all(|tier| tier.name != *name) {
                let is_here = |tier: &Option<Arc<str>>| tier.as_ref() == Some(name);
                let own = first_failure(self.shards.iter().filter(|shard| is_here(&shard.tier)));
                let fails = self.leaks.iter().any(|leak| is_here(&leak.tier) && leak.fails_the_run())
                    || self.mode != Mode::Audit && self.stale.iter().any(|entry| is_here(&entry.tier));
                let has_unjudged = self.unjudged.iter().any(|entry| is_here(&entry.tier));
                self.tiers.push(Tier { name: name.clone(), exit_status: exit_status(own, has_unjudged, fails) });
            }
        }

        self.unfinished_tests = self.tests.iter().filter(|test| !test.finished).cloned().collect();
        let mut slowest: Vec<_> = self.tests.iter().filter(|test| !test.scope).collect();
        slowest.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        self.slowest_tests = slowest.into_iter().take(SLOWEST).cloned().collect();
    }
}

fn exit_status(command_status: u8, has_unjudged: bool, has_leaks: bool) -> u8 {
    match command_status {
        0 if has_unjudged => status::OWN_ERROR,
        0 if has_leaks => status::LEAK,
        own => own,
    }
}

/// The status of the first command that failed, or 0.
pub fn first_failure<'a>(shards: impl Iterator<Item = &'a Shard>) -> u8 {
    shards.map(|shard| shard.command_status).find(|&status| status != 0).unwrap_or(0)
}

/// A known leak. The fields are in the order that the baseline file has them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BaselineEntry {
    /// With none, the entry holds in every suite. `.` is the project's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<Arc<str>>,
    /// A test's id, or a glob over ids.
    pub test: Option<Arc<str>>,
    pub kind: Kind,
    /// A pattern for a leak's `portable_target`.
    pub target: Arc<str>,
    /// A pattern for a leak's `database`. With none, the entry holds for every database on its server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database: Option<Arc<str>>,
    /// With none, the entry holds in every tier.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Arc<str>>,
    /// Whether the leak created its target. It may then never happen on a machine that has the target already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub creates: bool,
    /// Whether the entry also holds for writes below its target, which is a folder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub below: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<Arc<str>>,
}

/// How a run went, leaks aside.
#[derive(Default)]
pub struct Outcome {
    pub run_id: String,
    pub command: Vec<String>,
    pub command_status: u8,
    pub lanes: Vec<String>,
    pub peak_memory_bytes: u64,
    pub tests: Vec<TestRun>,
    /// The ceiling that ended the run, such as "--timeout 30s". `command_status` is then 124.
    pub ceiling: Option<String>,
    /// Sentences for the summary, which fail nothing.
    pub warnings: Vec<String>,
    pub dropped_secrets: Option<usize>,
}

/// The place that a test comes from, as an absolute path. The report turns it into the test's `suite`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The runner's ids are unique within just this package.
    Package(Arc<Path>),
    /// The package is the one that holds this folder.
    Within(Arc<Path>),
}

pub struct TestRun {
    pub name: Arc<str>,
    pub origin: Option<Origin>,
    pub duration: Duration,
    pub is_finished: bool,
    /// A fixture or a collector, and no test.
    pub is_scope: bool,
}

/// Another machine that the run was free to connect to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reached {
    pub target: Arc<str>,
    pub host: Option<Arc<str>>,
    pub tests: BTreeSet<Arc<str>>,
}

/// An allowed database that the run has used through a gate.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UsedDatabase {
    /// The server, as in a leak.
    pub target: Arc<str>,
    pub portable_target: Arc<str>,
    pub database: Arc<str>,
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

/// Calls that got no verdict, all for one cause. They are no leaks, and belong to no test.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unjudged {
    pub cause: String,
    /// How many calls were refused. It is 0 where calls never reached the controller.
    pub count: u64,
    /// False if calls may have gone through unchecked, as when the only lane was lost.
    pub blocked: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Arc<str>>,
}
