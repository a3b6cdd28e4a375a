//! What a command gets beside the guard: a workspace, its declared variables and the Redis gate.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::process::Command;
use std::sync::Arc;

use super::setup::Setup;
use crate::error::Result;
use crate::gates::redis::Gate;
use crate::guard::Guard;
use crate::isolate::{self, Workspace};
use crate::{env_contract, os, text};

/// How the command's environment differs from ours. `None` removes a variable.
#[derive(Default)]
pub struct Changes(BTreeMap<OsString, Option<OsString>>);

impl Changes {
    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.0.insert(name.into(), Some(value.into()));
    }

    pub fn set_unless_set(&mut self, name: &str, value: &str) {
        self.0.entry(name.into()).or_default().get_or_insert_with(|| value.into());
    }

    /// Removes inherited variables, and leaves those that have been set.
    pub fn remove_where(&mut self, is_unwanted: impl Fn(&[u8]) -> bool) {
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_unwanted(text::bytes(name))) {
            self.0.entry(name).or_insert(None);
        }
    }

    /// What the command will have.
    pub fn get(&self, name: &str) -> Option<OsString> {
        self.0.get(OsStr::new(name)).cloned().unwrap_or_else(|| std::env::var_os(name))
    }

    /// tox gives its commands only the variables that it has been told to.
    fn pass_through_tox(&mut self) {
        let names: Vec<_> =
            self.0.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| text::of(name)).collect();
        if !names.is_empty() {
            let ours = ["testenv", "env_run_base"].map(|table| format!("{table}.pass_env+={}", names.join(",")));
            let all: Vec<_> = self.get("TOX_OVERRIDE").map(text::of).into_iter().chain(ours).collect();
            self.set("TOX_OVERRIDE", all.join(";"));
        }
    }

    pub fn apply(&self, command: &mut Command) {
        self.0.iter().for_each(|(name, value)| os::set_variable(command, name, value.as_deref()));
    }
}

#[derive(Default)]
pub struct Surroundings {
    pub changes: Changes,
    workspace: Option<Workspace>,
    gate: Option<Arc<Gate>>,
}

impl Surroundings {
    pub fn prepare(setup: &mut Setup) -> Result<Self> {
        let mut new = Self::default();
        let (directory, policy, run_id) = (setup.premises.files.directory(), &mut setup.policy, &setup.run_id);
        if policy.settings.run.isolate {
            new.workspace = Some(isolate::prepare(policy, run_id, &mut new.changes)?);
        }
        if !policy.settings.env.is_empty() || policy.settings.run.tier.is_some() {
            env_contract::prepare(policy, run_id, &mut new.changes)?;
        }
        if let Some(redis) = policy.settings.run.redis.clone() {
            new.gate = Some(Gate::prepare(&redis, policy, run_id, directory, &mut new.changes)?);
        }
        new.changes.pass_through_tox();
        Ok(new)
    }

    pub fn serve(&self, guard: &Arc<Guard>) -> Result<()> {
        self.gate.iter().try_for_each(|gate| gate.serve(guard))
    }

    /// Clears up, and returns what the summary must say.
    pub fn finish(mut self, guard: &Guard) -> Vec<String> {
        let settings = &guard.judge.policy.settings;
        let mut warnings = guard.watch.warnings(&settings.env, |name| self.changes.get(name).map(text::of));
        warnings.extend(self.gate.take().and_then(|gate| gate.close()));
        if let Some(workspace) = self.workspace.as_mut().filter(|_| settings.run.keep) {
            workspace.is_kept = true;
            warnings.push(format!("kept the workspace {}; `testfence prune` removes it", text::of(workspace.path())));
        }
        warnings
    }
}

impl Drop for Surroundings {
    fn drop(&mut self) {
        self.gate.take().map(|gate| gate.close());
    }
}
