//! Builds a run's guard and opens its lanes.

use std::os::unix::net::UnixStream;
use std::sync::Arc;

use crossbeam_channel::Sender;
use testfence_policy::wire::SOCKET_FILE;

use super::environment::{self, RUN_ID, Variable};
use super::files::{RunFiles, Socket};
use super::install::Installed;
use crate::error::{Doing, Result};
use crate::guard::Guard;
use crate::judge::members::Members;
use crate::judge::{Judge, Sight};
use crate::lanes::{self, kernel};
use crate::report::Ledger;
use crate::rules::table::{self, Extras};
use crate::rules::{Effect, Policy, Role, Rule};
use crate::{os, runners, text};

/// What a run has on disk. Making it needs no policy.
pub struct Premises {
    installed: Installed,
    pub files: RunFiles,
    socket: Socket,
}

impl Premises {
    pub fn make() -> Result<Self> {
        let installed = Installed::find_or_make()?;
        let (files, socket) = RunFiles::create(&installed.base)
            .doing(format_args!("make a run's files in {}", text::of(&installed.base)))?;
        os::begin_run(files.directory(), &installed.shim());
        Ok(Self { installed, files, socket })
    }
}

/// A run that has its policy and its files, but no lane yet.
pub struct Setup {
    pub policy: Policy,
    pub run_id: String,
    pub premises: Premises,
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
    pub fn new(mut policy: Policy, premises: Premises, run_id: String) -> Self {
        let Premises { installed, files, .. } = &premises;
        let rule = |effect, because| Rule::built_in(effect, text::of(&installed.base), Role::Own, because);
        // A nested run makes its own directory beside this one.
        policy.write.add(rule(Effect::Allow, "is for runs' files"), &installed.base, None);
        for own in [&installed.directory, files.directory()] {
            policy.write.add(rule(Effect::Live, "holds the files that keep this run guarded"), own, None);
        }
        for name in runners::OLD_BYTECODE {
            policy.write.add(rule(Effect::Allow, "has an adapter's bytecode"), &installed.directory.join(name), None);
        }
        for run in environment::outer_runs() {
            policy.endpoints.sockets.add(
                rule(Effect::Allow, "has an outer run's socket"),
                &run.join(SOCKET_FILE),
                None,
            );
        }
        Self { policy, run_id, premises }
    }

    /// Starts serving, and returns the guard and the variables that put a command under it.
    pub fn open(self, lanes: Lanes, ledger: Ledger) -> Result<(Arc<Guard>, Vec<Variable>)> {
        let Self { policy, run_id, premises: Premises { installed, files, socket } } = self;
        let socket = socket.listen().doing("listen on the run's socket")?;
        let variables = environment::variables(&run_id, &installed, files.directory(), lanes.shim)?;
        let patches: Vec<_> = variables.iter().map(Variable::patch).collect();
        let extras = Extras {
            pass_key: lanes.kernel.as_ref().map(|lane| lane.key),
            patches: &patches,
            runners: &Vec::from_iter(runners::runners()),
        };
        let table = table::encode(&policy, &extras);
        let began =
            files.began().and_then(|began| files.publish(&table).map(|()| began)).doing("write the run's table")?;

        let members = match lanes.stops {
            Some(_) => Members::Carriers { variable: format!("{RUN_ID}={run_id}").into(), table: files.table_path() },
            None => Members::Descendants,
        };
        let sight = Sight {
            kernel_lane: lanes.kernel.is_some(),
            disables_setuid: lanes.kernel.as_ref().is_some_and(kernel::Lane::disables_setuid),
        };
        let guard = Arc::new(Guard::new(Judge::new(policy, members, sight, began), files, ledger));
        let served = lanes::shim::serve(socket, guard.clone(), lanes.stops);
        let served = served.and_then(|()| lanes.kernel.map_or(Ok(()), |lane| lane.serve(guard.clone(), table)));
        served.inspect_err(|_| guard.files.remove())?;
        Ok((guard, variables))
    }
}
