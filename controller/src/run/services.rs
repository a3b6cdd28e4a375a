//! What a wrapped command gets beside the guard: a workspace, its declared variables and its gates.

use std::sync::Arc;

use super::setup::Setup;
use crate::config::CommandEnvironment;
use crate::error::Result;
use crate::gates::{GATES, Gate, Preparation};
use crate::guard::Guard;
use crate::isolate::{self, Workspace};
use crate::model::Outcome;
use crate::report::debug_log;
use crate::{env_contract, text};

pub struct RunServices {
    pub variables: CommandEnvironment,
    dropped_secrets: Option<Vec<String>>,
    workspace: Option<Workspace>,
    gates: Vec<Arc<dyn Gate>>,
}

impl RunServices {
    pub fn prepare(Setup { policy, run_id, resources, shadow, .. }: &mut Setup) -> Result<Self> {
        let variables = CommandEnvironment::new(&policy.settings().project.environment);
        // Made first, so that a later step's failure closes the gates that are open by then.
        let mut services = Self { variables, dropped_secrets: None, workspace: None, gates: Vec::new() };
        let variables = &mut services.variables;
        if let Some(shadow) = shadow {
            shadow.set_variables(policy.so_far(), variables);
        }
        if policy.settings().run.isolate {
            services.workspace = Some(isolate::prepare(policy, run_id, variables)?);
        }
        if !policy.settings().env.is_empty() || policy.settings().run.tier.is_some() {
            env_contract::prepare(policy, run_id, variables)?;
        }
        let mut preparation = Preparation { policy, variables, run_id, directory: resources.files.directory() };
        for gate in GATES {
            if (gate.is_wanted)(preparation.policy.settings()) {
                services.gates.push((gate.open)(&mut preparation)?);
            }
        }
        if policy.settings().run.drop_secrets {
            services.dropped_secrets = Some(isolate::drop_secrets(policy.settings(), variables)?);
        }
        pass_through_tox(variables);
        // A nested run would write to the same log, and this run could take that for a leak.
        variables.remove_where(|name| name == debug_log::VARIABLE.as_bytes());
        Ok(services)
    }

    pub fn serve(&self, guard: &Arc<Guard>) -> Result<()> {
        self.gates.iter().try_for_each(|gate| gate.clone().serve(guard.clone()))
    }

    /// Cleans up, and adds what the report must say. `outcome` must have the command's status.
    pub fn finish_into(mut self, guard: &Guard, outcome: &mut Outcome) {
        let warnings = &mut outcome.warnings;
        warnings.extend(guard.env_warnings(&self.variables));
        warnings.extend(self.close_gates());
        let run = &guard.settings().run;
        if let (false, Some(entry)) = (run.isolate, run.unset.first().or(run.share.first())) {
            let cause = "since the run was not isolated; set `enabled = true` there, or pass --isolate";
            warnings.push(format!("[isolate] ({}) had no effect, {cause}", entry.origin));
        }
        if let (Some(workspace), true) = (&mut self.workspace, guard.settings().run.keep) {
            workspace.is_kept = true;
            warnings.push(format!("kept the workspace {}; `testfence prune` removes it", text::of(workspace.path())));
        }
        outcome.dropped_secrets = self.dropped_secrets.as_ref().map(Vec::len);
        if let Some(names) =
            self.dropped_secrets.as_ref().filter(|names| !names.is_empty() && outcome.command_status != 0)
        {
            warnings.push(format!(
                "the command ran without {}; if the tests need one and may safely use it, name it in [env] keep",
                names.join(", ")
            ));
        }
    }

    fn close_gates(&mut self) -> Vec<String> {
        self.gates.drain(..).filter_map(|gate| gate.close()).collect()
    }
}

impl Drop for RunServices {
    fn drop(&mut self) {
        self.close_gates();
    }
}

/// tox gives its commands only the variables that it has been told to pass on.
fn pass_through_tox(variables: &mut CommandEnvironment) {
    let names: Vec<_> = variables.names_set().map(text::of).collect();
    if !names.is_empty() {
        let ours = ["testenv", "env_run_base"].map(|table| format!("{table}.pass_env+={}", names.join(",")));
        let all: Vec<_> = variables.get("TOX_OVERRIDE").map(text::of).into_iter().chain(ours).collect();
        variables.set("TOX_OVERRIDE", all.join(";"));
    }
}
