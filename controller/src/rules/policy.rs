//! All the rules together. A [`PolicyBuilder`] takes those that a run adds for its own files and
//! services, and the [`Policy`] that it builds never changes.

use std::path::{Path, PathBuf};

use super::builtin::{BUILT_IN, When};
use super::data::DataRules;
use super::endpoints::EndpointRules;
use super::paths::PathRules;
use super::programs::ProgramRules;
use super::{Rule, exception_rules, places};
use crate::config::env_table::EnvTable;
use crate::config::{SecondSet, Settings};
use crate::error::{Context, Result};
use crate::os::{self, Listener};

#[derive(Clone)]
pub struct Policy {
    settings: Settings,
    write: PathRules,
    read: PathRules,
    data: DataRules,
    programs: ProgramRules,
    desktop: ProgramRules,
    endpoints: EndpointRules,
    listeners: Vec<Listener>,
    excepted_places: Vec<PathBuf>,
}

impl Policy {
    /// The policy for a command that starts no run, and so adds no rule.
    pub fn new(settings: Settings) -> Result<Self> {
        PolicyBuilder::new(settings).map(PolicyBuilder::build)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn write(&self) -> &PathRules {
        &self.write
    }

    pub fn read(&self) -> &PathRules {
        &self.read
    }

    pub fn programs(&self) -> &ProgramRules {
        &self.programs
    }

    /// The programs that only the second set of defaults makes live.
    pub fn desktop(&self) -> &ProgramRules {
        &self.desktop
    }

    pub fn data(&self) -> &DataRules {
        &self.data
    }

    pub fn endpoints(&self) -> &EndpointRules {
        &self.endpoints
    }

    /// What was listening when the run began.
    pub fn listeners(&self) -> &[Listener] {
        &self.listeners
    }

    /// The paths, globs aside, that only some tests may write to.
    pub fn excepted_places(&self) -> &[PathBuf] {
        &self.excepted_places
    }

    /// The policy for a test that has the exceptions at these positions. It keeps every rule at its position.
    pub fn with_exceptions(&self, positions: &[usize]) -> Result<Self> {
        let (mut policy, project) = (self.clone(), &self.settings.project);
        for exception in positions.iter().map(|&position| &self.settings.exceptions[position]) {
            for (rules, entries) in [(&mut policy.write, &exception.write), (&mut policy.read, &exception.read)] {
                for (rule, expanded) in exception_rules(entries, project)? {
                    places::add_user_rule(rules, rule, expanded, project)?;
                }
            }
            policy.programs.add_users(exception_rules(&exception.exec, project)?, project)?;
            policy.endpoints.add_users(exception_rules(&exception.connect, project)?, project)?;
        }
        Ok(policy)
    }

    /// A test's own policy is made when it first needs one. This finds a wrong entry before the run, and fixes where
    /// each path leads, since a test may swap in a symlink.
    fn check_exceptions(&mut self) -> Result<()> {
        if self.settings.exceptions.is_empty() {
            return Ok(());
        }
        let all = self.with_exceptions(&Vec::from_iter(0..self.settings.exceptions.len()))?;
        let added = all.write.listed[self.write.listed.len()..].iter();
        self.excepted_places = added.filter(|(.., glob)| glob.is_none()).map(|(_, place, _)| place.clone()).collect();
        self.write.keep_links_of(&all.write);
        self.read.keep_links_of(&all.read);
        Ok(())
    }
}

/// The rules about reads. They can be worked out ahead of the rest, because the seccomp filter depends on them.
pub struct ReadRules(PathRules);

impl ReadRules {
    pub fn new(settings: &Settings) -> Result<Self> {
        if !settings.strict && settings.read.live.is_empty() && settings.read.allow.is_empty() {
            return Ok(Self(PathRules::default()));
        }
        places::for_reads(settings, &conditions(settings)).map(Self)
    }

    pub fn has_live(&self) -> bool {
        self.0.has_live()
    }
}

pub struct PolicyBuilder(Policy);

impl PolicyBuilder {
    /// Starts from the built-in rules and the user's.
    pub fn new(settings: Settings) -> Result<Self> {
        Self::with_reads(ReadRules::new(&settings)?, settings)
    }

    pub fn with_reads(ReadRules(read): ReadRules, settings: Settings) -> Result<Self> {
        let conditions = conditions(&settings);
        let listeners = os::listeners().context("list the servers that are listening")?;
        let endpoints = EndpointRules::new(&settings, &conditions)?;
        let write = places::for_writes(&settings, &conditions, &listeners, &endpoints)?;
        let programs = ProgramRules::new(&settings, &conditions)?;
        let desktop = match settings.second_set {
            SecondSet::Off => ProgramRules::default(),
            _ => ProgramRules::built_in(&BUILT_IN.desktop, &conditions),
        };
        let data = DataRules::new(&settings).context("look at the project")?;
        let excepted_places = Vec::new();
        let mut policy =
            Policy { settings, write, read, data, programs, desktop, endpoints, listeners, excepted_places };
        policy.check_exceptions()?;
        let mut builder = Self(policy);
        builder.allow_editors_channels()?;
        Ok(builder)
    }

    /// The rules that have been added so far.
    pub fn so_far(&self) -> &Policy {
        &self.0
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// The `[env]` table, whose values depend on the rest of the command's environment.
    pub fn env_table(&mut self) -> &mut EnvTable {
        &mut self.0.settings.env
    }

    pub fn add_write_rule(&mut self, rule: Rule, path: &Path) -> Result<()> {
        self.0.write.add(rule, path, None)
    }

    pub fn add_socket_rule(&mut self, rule: Rule, path: &Path) -> Result<()> {
        self.0.endpoints.sockets.add(rule, path, None)
    }

    /// The rule's text is the address.
    pub fn add_address_rule(&mut self, rule: Rule) -> Result<()> {
        let address = rule.text.clone();
        self.0.endpoints.add(rule, address.as_bytes())
    }

    /// Where a path leads, and the rule so far about writing there.
    pub fn write_rule_for(&mut self, path: &Path) -> Result<(PathBuf, Option<&Rule>)> {
        let resolved = self.0.write.resolve(path)?;
        let rule = self.0.write.find(&resolved);
        Ok((resolved, rule))
    }

    pub fn build(self) -> Policy {
        self.0
    }
}

/// Which of the conditions hold that groups of built-in rules wait for.
fn conditions(settings: &Settings) -> Vec<When> {
    let project = &settings.project;
    let conditions = [
        (When::Macos, cfg!(target_os = "macos")),
        (When::Strict, settings.strict),
        (When::Online, !settings.offline),
        (When::LiveCheckout, settings.protect_checkout || project.real_homes.contains(&project.root)),
    ];
    conditions.iter().filter(|(_, holds)| *holds).map(|(when, _)| *when).collect()
}
