//! Collects a run's leaks while it runs, and turns them into a report at the end.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::net::SocketAddr;
use std::sync::Arc;

use super::baseline::{Baseline, History, Places};
use super::changes::{self, Comparison};
use super::commands::Commands;
use super::mask::Secrets;
use super::positions::Positions;
use super::sharing::intern;
use super::stacks::Stacks;
use super::suites::Suites;
use crate::config::project::Project;
use crate::model::{
    FileChange, Finding, Integration, Kind, Leak, Mode, Origin, Outcome, Process, REPORT_VERSION, Reached, Report,
    RuleSubject, Target, Test, TestRun, Unguarded, Unjudged, Unnamed, UsedDatabase, runner_of,
};
use crate::rules::Policy;

/// With this many entries, the list gets room for a whole flood at once. Room that is not used takes no memory, whereas
/// growing step by step may leave each smaller copy behind.
const FLOOD_BEGINS: usize = 1 << 12;
const FLOOD_ROOM: usize = 1 << 17;

/// Whether a leak fails its test and the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LeakStatus {
    New,
    /// The baseline has it, or `--update-baseline` is about to add it.
    Known,
}

/// Which leaks are known.
#[derive(Clone, Default)]
pub enum KnownLeaks {
    #[default]
    None,
    InBaseline(Arc<Baseline>),
    All,
}

impl KnownLeaks {
    fn has(&self, leak: &Leak, history: &mut History) -> bool {
        match self {
            Self::None => false,
            Self::InBaseline(baseline) => baseline.look_up(leak, history).is_known(),
            Self::All => true,
        }
    }
}

#[derive(Default)]
pub struct Ledger {
    known: KnownLeaks,
    history: History,
    tier: Option<Arc<str>>,
    places: Places,
    suites: Suites,
    secrets: Secrets,
    leaks: Vec<Leak>,
    positions: Positions,
    warned: Vec<Leak>,
    warned_positions: Positions,
    /// The tests behind each host and address.
    reached: BTreeMap<(Option<String>, SocketAddr), BTreeSet<Arc<str>>>,
    texts: HashSet<Arc<str>>,
    stacks: Stacks,
    reasons: HashSet<Arc<Unnamed>>,
    commands: Commands,
    chains: HashSet<Arc<[Process]>>,
    unguarded: BTreeSet<Unguarded>,
    unjudged: Vec<Unjudged>,
    databases: BTreeSet<UsedDatabase>,
}

/// Applies `transform` to the text, and returns whether it changed.
fn rewrite(text: &mut Arc<str>, transform: impl Fn(&str) -> Cow<str>) -> bool {
    let Cow::Owned(new) = transform(text) else { return false };
    *text = new.into();
    true
}

/// A better reason why a leak has no name, if the whole run gives one.
fn with_hindsight(unnamed: &Unnamed, outcome: &Outcome) -> Option<Unnamed> {
    match unnamed {
        // The runner was only starting up, or building.
        Unnamed::SilentAdapter { .. } if !outcome.tests.is_empty() => Some(Unnamed::OutsideTests),
        // Tests may have run that the adapter could not see.
        Unnamed::OutsideTests if outcome.tests.is_empty() => {
            let runner = runner_of(&outcome.command).filter(|runner| runner.language().is_some())?;
            Some(Unnamed::SilentAdapter { runner: runner.name.to_owned() })
        }
        // An orphan no longer has its runner among its processes.
        Unnamed::NoKnownRunner => runner_of(&outcome.command).map(|runner| match runner.integration {
            Integration::None => Unnamed::NoAdapter { runner: runner.name.to_owned() },
            _ => Unnamed::Untraced,
        }),
        _ => None,
    }
}

impl Ledger {
    pub(super) fn new(known: KnownLeaks, project: &Project) -> Self {
        Self {
            known,
            places: Places::new(project),
            suites: Suites::new(project.exists().then(|| project.root.clone())),
            secrets: Secrets::of_variables(project.environment.iter()),
            ..Self::default()
        }
    }

    /// This must be called before the first leak, because a baseline entry may apply to one tier only.
    pub fn set_tier(&mut self, tier: Option<&str>) {
        self.tier = tier.map(Into::into);
    }

    pub fn suite_of(&mut self, origin: Option<&Origin>) -> Option<Arc<str>> {
        self.suites.of(origin)
    }

    pub fn has(&self, leak: &Leak) -> bool {
        self.positions.has(leak)
    }

    pub fn has_warning(&self, leak: &Leak) -> bool {
        self.warned_positions.has(leak)
    }

    /// Records one leaking call, which was built from `finding`. Returns the entry that counts it.
    pub fn record(&mut self, leak: Leak, finding: &Finding) -> (Arc<Leak>, LeakStatus) {
        let position = self.positions.find_or_add(&leak, self.leaks.len());
        match self.leaks.get_mut(position) {
            Some(entry) => entry.count += 1,
            None => {
                let mut entry = self.completed(leak, finding);
                entry.known = self.known.has(&entry, &mut self.history);
                if self.leaks.len() == FLOOD_BEGINS {
                    self.leaks.reserve_exact(FLOOD_ROOM);
                }
                self.leaks.push(entry);
            }
        }
        let entry = &self.leaks[position];
        (entry.clone().into(), if entry.known { LeakStatus::Known } else { LeakStatus::New })
    }

    /// Records a call that went through, because the rule that makes it a leak only warns.
    pub fn record_warning(&mut self, leak: Leak, finding: &Finding) {
        let position = self.warned_positions.find_or_add(&leak, self.warned.len());
        match self.warned.get_mut(position) {
            Some(entry) => entry.count += 1,
            None => {
                let mut entry = self.completed(leak, finding);
                // As in `Baseline::apply`, a warning is judged by itself.
                entry.known = self.known.has(&entry, &mut History::default());
                self.warned.push(entry);
            }
        }
    }

    pub fn note_reached(&mut self, address: SocketAddr, host: Option<String>, mut test: Option<Arc<str>>) {
        if let Some(test) = &mut test {
            rewrite(test, |name| self.secrets.test_name(name));
        }
        let host = host.map(|host| self.secrets.target(&host).into_owned());
        self.reached.entry((host, address)).or_default().extend(test);
    }

    /// Makes a leak ready to be stored.
    fn completed(&mut self, mut leak: Leak, finding: &Finding) -> Leak {
        // A host's name holds on other machines, where its address may not.
        let subject = match (&finding.target, &finding.host, &finding.rule.subject) {
            (Target::Address(to), Some(host), RuleSubject::Unnamed | RuleSubject::Variable(_))
                if finding.action != "lookup" && !to.ip().is_loopback() =>
            {
                &RuleSubject::Host(host.clone())
            }
            (.., subject) => subject,
        };
        let portable = self.places.portable(finding.kind, &finding.target, subject);
        leak.portable_target = portable.map_or_else(|| leak.target.clone(), Into::into);
        self.mask(&mut leak);
        let texts = [&mut leak.call, &mut leak.action, &mut leak.rule, &mut leak.because, &mut leak.fix];
        for text in texts.into_iter().chain(&mut leak.fix_toml).chain(&mut leak.test) {
            intern(&mut self.texts, text);
        }
        self.stacks.share(&mut leak);
        if let Some(unnamed) = &mut leak.unnamed {
            intern(&mut self.reasons, unnamed);
        }
        intern(&mut self.chains, &mut leak.processes);
        leak.tier = self.tier.clone();
        leak
    }

    fn mask(&mut self, leak: &mut Leak) {
        leak.processes =
            leak.processes.iter().map(|process| self.commands.masked(process, &mut self.secrets)).collect();
        let mask_target = |text: &mut Arc<str>| rewrite(text, |text| self.secrets.target(text));
        let target_changed = mask_target(&mut leak.target);
        let spelling_changed = leak.spelled.as_mut().is_some_and(mask_target);
        let host_changed = leak.host.as_mut().is_some_and(mask_target);
        if target_changed || spelling_changed || host_changed {
            // These texts quote the target, so they may hold the same secret.
            let texts = [&mut leak.portable_target, &mut leak.fix, &mut leak.rule, &mut leak.because];
            for text in texts.into_iter().chain(&mut leak.fix_toml) {
                mask_target(text);
            }
        }
        if let Some(test) = &mut leak.test {
            rewrite(test, |name| self.secrets.test_name(name));
        }
    }

    pub fn note(&mut self, unguarded: Unguarded) {
        self.unguarded.insert(unguarded);
    }

    pub fn note_database(&mut self, server: &Target, name: &str) {
        let target: Arc<str> = server.to_string().into();
        let portable = self.places.portable(Kind::Connect, server, &RuleSubject::Unnamed);
        let portable_target = portable.map_or_else(|| target.clone(), Into::into);
        self.databases.insert(UsedDatabase { target, portable_target, database: name.into() });
    }

    /// Counts one call that was refused because it could not be judged.
    pub fn count_unjudged(&mut self, cause: String) {
        match self.unjudged.iter_mut().find(|entry| entry.blocked && entry.cause == cause) {
            Some(entry) => entry.count += 1,
            None => self.unjudged.push(Unjudged { cause, count: 1, blocked: true, tier: self.tier.clone() }),
        }
    }

    pub fn has_unjudged(&self) -> bool {
        !self.unjudged.is_empty()
    }

    /// Records that an unknown number of calls went unchecked.
    pub fn note_unchecked(&mut self, cause: String) {
        self.unjudged.push(Unjudged { cause, count: 0, blocked: false, tier: self.tier.clone() });
    }

    /// The changes that these comparisons show, masked with all the secrets that the run has met.
    pub fn changes(&self, comparisons: Vec<Comparison>, policy: &Policy) -> Vec<FileChange> {
        let changes = changes::describe(comparisons, policy, &self.secrets, &self.places);
        changes.into_iter().map(|change| FileChange { tier: self.tier.clone(), ..change }).collect()
    }

    pub fn into_report(mut self, mode: Mode, outcome: Outcome) -> Report {
        let tier = self.tier;
        for leak in &mut self.leaks {
            leak.audited = mode == Mode::Audit;
        }
        for leak in self.leaks.iter_mut().chain(&mut self.warned) {
            if let Some(unnamed) = &mut leak.unnamed
                && let Some(revised) = with_hindsight(unnamed, &outcome)
            {
                *unnamed = revised.into();
                intern(&mut self.reasons, unnamed);
            }
        }
        let stored = |mut test: TestRun| {
            rewrite(&mut test.name, |name| self.secrets.test_name(name));
            Test {
                name: test.name,
                suite: self.suites.of(test.origin.as_ref()),
                file: None,
                line: None,
                seconds: test.duration.as_micros() as f64 / 1e6,
                finished: test.is_finished,
                scope: test.is_scope,
                tier: tier.clone(),
            }
        };
        let reached = |((host, address), tests): ((Option<String>, SocketAddr), _)| Reached {
            target: address.to_string().into(),
            host: host.map(Into::into),
            tests,
        };
        let mut report = Report {
            version: REPORT_VERSION,
            run_id: outcome.run_id,
            command: self.secrets.command_line(&outcome.command),
            command_status: outcome.command_status,
            mode,
            lanes: outcome.lanes,
            peak_memory_bytes: outcome.peak_memory_bytes,
            tests: outcome.tests.into_iter().map(stored).collect(),
            tier,
            ceiling: outcome.ceiling,
            warnings: outcome.warnings,
            unguarded: self.unguarded.into_iter().collect(),
            unjudged: self.unjudged,
            leaks: self.leaks,
            warned: self.warned,
            reached: self.reached.into_iter().map(reached).collect(),
            dropped_secrets: outcome.dropped_secrets,
            test_folders: self.suites.into_folders(),
            databases: self.databases.into_iter().collect(),
            ..Report::default()
        };
        report.settle();
        report
    }
}
