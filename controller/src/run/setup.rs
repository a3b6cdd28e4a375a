//! Builds a run's guard and opens its lanes.

use std::os::unix::net::UnixStream;
use std::sync::Arc;

use crossbeam_channel::Sender;
use testfence_policy::patch::Place;
use testfence_policy::wire::SOCKET_FILE;

use crate::error::{Context, Result};
use crate::gates::DatabaseGates;
use crate::guard::Guard;
use crate::judge::members::Members;
use crate::judge::{Coverage, FindOutside, Judge};
use crate::lanes::{self, kernel};
use crate::os::Pid;
use crate::report::Ledger;
use crate::rules::table::{self, Extras};
use crate::rules::{Effect, PolicyBuilder, Role, Rule};
use crate::shadow::Shadow;
use crate::state::{self, RUN_ID, RunResources, ShimFile, Variable};
use crate::{runners, text};

/// A run that has its policy and its files, but no lane yet.
pub struct Setup {
    pub policy: PolicyBuilder,
    pub run_id: String,
    /// It is in the run's directory, so it comes before `resources`, and is dropped first.
    pub shadow: Option<Shadow>,
    pub resources: RunResources,
    pub find_outside: Option<FindOutside>,
    /// The program that is guarded, if it was running before the run.
    pub attached_to: Option<Pid>,
}

/// A run whose lanes are serving.
pub struct OpenRun {
    pub guard: Arc<Guard>,
    pub databases: Arc<DatabaseGates>,
    /// These put a command under the guard.
    pub variables: Vec<Variable>,
}

/// How a run's calls arrive, and how it ends.
pub struct Lanes {
    pub shim: bool,
    pub kernel: Option<kernel::Lane>,
    /// For a run that `testfence stop` ends.
    pub stops: Option<Sender<UnixStream>>,
}

impl Lanes {
    /// As a report has them.
    pub fn names(&self) -> Vec<String> {
        [self.shim.then_some("shim"), self.kernel.as_ref().map(|_| "kernel")]
            .into_iter()
            .flatten()
            .map(Into::into)
            .collect()
    }
}

impl Setup {
    pub fn new(mut policy: PolicyBuilder, resources: RunResources, run_id: String) -> Result<Self> {
        let RunResources { installed, files, .. } = &resources;
        let rule = |effect, because| Rule::built_in(effect, text::of(&installed.base), Role::Own, because);
        // A nested run makes its own directory beside this one.
        policy.add_write_rule(rule(Effect::Allow, "is for runs' files"), &installed.base)?;
        for own in [&installed.directory, files.directory()] {
            policy.add_write_rule(rule(Effect::Live, "holds the files that keep this run guarded"), own)?;
        }
        for name in runners::python::OLD_BYTECODE.into_iter().chain(runners::OLD_BYTECODE) {
            policy.add_write_rule(rule(Effect::Allow, "has an adapter's bytecode"), &installed.directory.join(name))?;
        }
        policy.add_socket_rule(rule(Effect::Allow, "has the run's socket"), &files.directory().join(SOCKET_FILE))?;
        for run in state::outer_runs(&policy.settings().project.environment) {
            policy.add_socket_rule(rule(Effect::Allow, "has an outer run's socket"), &run.join(SOCKET_FILE))?;
        }
        Ok(Self { policy, run_id, resources, shadow: None, find_outside: None, attached_to: None })
    }

    /// Freezes the policy, starts serving, and returns what a command needs to be guarded.
    pub fn open(self, lanes: Lanes, ledger: Ledger) -> Result<OpenRun> {
        let Self {
            policy,
            run_id,
            resources: RunResources { installed, files, socket },
            shadow,
            find_outside,
            attached_to,
        } = self;
        let socket = socket.listen().context("listen on the run's socket")?;
        let policy = policy.build();
        let environment = &policy.settings().project.environment;
        let mut variables = vec![Variable::new(RUN_ID, &run_id, Place::Default)];
        let shim = lanes.shim.then(|| ShimFile::watch(state::shim_to_preload(environment, &installed)));
        let shim = shim.transpose().context("look at the shim's file")?;
        if let Some(shim) = &shim {
            variables.extend(state::shim_variables(environment, shim.path(), files.directory())?);
        }
        variables.push(runners::python::variable(&installed.directory));
        let patches: Vec<_> = variables.iter().map(Variable::patch).collect();
        let began = files.beginning(policy.settings().protect_data).context("write the run's table")?;
        let extras = Extras {
            beginning: began,
            shadow: shadow.as_ref().map(Shadow::method),
            pass_key: lanes.kernel.as_ref().map(|lane| lane.key),
            patches: &patches,
            runners: &Vec::from_iter(runners::trigger_words()),
        };
        let table = table::encode(&policy, &extras);
        files.publish(&table).context("write the run's table")?;

        let members = if lanes.stops.is_some() || attached_to.is_some() {
            Members::Carriers { variable: format!("{RUN_ID}={run_id}").into(), table: files.table_path(), attached_to }
        } else {
            Members::Descendants
        };
        let coverage = Coverage {
            shim_lane: lanes.shim,
            kernel_lane: lanes.kernel.is_some(),
            disables_setuid: lanes.kernel.as_ref().is_some_and(kernel::Lane::disables_setuid),
        };
        let settings = policy.settings();
        log::debug!(
            "run: {run_id} has the lanes {:?}, the project {} and the policy file {}",
            lanes.names(),
            text::of(&settings.project.root),
            settings.file.as_ref().map_or("(none)".to_owned(), text::of),
        );
        let mut judge = Judge::new(policy, members, coverage, began);
        judge.find_outside = find_outside;
        let guard = Arc::new(Guard::new(judge, files, installed, shim, ledger).with_shadow(shadow));
        let databases = Arc::new(DatabaseGates::new(guard.clone()));
        let served = lanes::shim::serve(socket, databases.clone(), lanes.stops);
        let served = served.and_then(|()| lanes.kernel.map_or(Ok(()), |lane| lane.serve(databases.clone(), table)));
        served.inspect_err(|_| guard.remove_files())?;
        Ok(OpenRun { guard, databases, variables })
    }
}
