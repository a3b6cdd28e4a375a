//! Builds a run's guard and opens its lanes.

use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;

use crossbeam_channel::Sender;
use testfence_policy::wire::SOCKET_FILE;

use super::environment::{self, RUN_ID, Variable};
use super::files::RunFiles;
use super::install::Installed;
use crate::config::Settings;
use crate::error::{Doing, Error, Result};
use crate::guard::Guard;
use crate::judge::members::Members;
use crate::judge::{Judge, Sight};
use crate::lanes::{self, kernel};
use crate::report::Ledger;
use crate::rules::table::{self, Extras};
use crate::rules::{Effect, Policy, Role, Rule};
use crate::{adapters, os, text};

/// A run that has its policy and its files, but no lane yet.
pub struct Setup {
    pub policy: Policy,
    pub run_id: String,
    installed: Installed,
    pub files: RunFiles,
    socket: UnixListener,
}

/// How a run's calls arrive, and how it ends.
pub struct Lanes {
    pub shim: bool,
    pub kernel: Option<kernel::Lane>,
    /// For a run that `testfence stop` ends.
    pub stops: Option<Sender<UnixStream>>,
}

impl Setup {
    pub fn new(settings: Settings, run_id: String) -> Result<Self> {
        let mut policy = Policy::new(settings)?;
        let installed = Installed::find_or_make()?;
        let (files, socket) = RunFiles::create(&installed.base)
            .doing(format_args!("make a run's files in {}", text::of(&installed.base)))?;
        os::begin_run(files.directory(), &installed.shim());
        let rule = |effect, because| Rule::built_in(effect, text::of(&installed.base), Role::Own, because);
        // A nested run makes its own directory beside this one.
        policy.write.add(rule(Effect::Allow, "is for runs' files"), &installed.base, None);
        for own in [&installed.directory, files.directory()] {
            policy.write.add(rule(Effect::Live, "holds the files that keep this run guarded"), own, None);
        }
        for run in environment::outer_runs() {
            policy.endpoints.sockets.add(
                rule(Effect::Allow, "has an outer run's socket"),
                &run.join(SOCKET_FILE),
                None,
            );
        }
        Ok(Self { policy, run_id, installed, files, socket })
    }

    /// Starts serving, and returns the guard and the variables that put a command under it.
    pub fn open(self, lanes: Lanes, ledger: Ledger) -> Result<(Arc<Guard>, Vec<Variable>)> {
        let Self { mut policy, run_id, installed, files, socket } = self;
        if lanes.stops.is_some() && cfg!(target_os = "macos") {
            return Err(Error::own(
                "`start` can't work on macOS, whose shells drop DYLD_INSERT_LIBRARIES; use `testfence -- COMMAND`",
            ));
        }
        let wrapped_only = &policy.settings.run;
        let has_limits = wrapped_only.timeout.is_some() || wrapped_only.max_memory.is_some();
        if lanes.stops.is_some()
            && (wrapped_only.isolate || wrapped_only.redis.is_some() || has_limits || !policy.settings.env.is_empty())
        {
            Error::own("`start` leaves out [isolate], [env], [redis] and [limits], which need a wrapped command")
                .tell();
            policy.settings.env = Default::default();
        }
        let variables = environment::variables(&run_id, &installed, files.directory(), lanes.shim)?;
        let patches: Vec<_> = variables.iter().map(Variable::patch).collect();
        let extras = Extras {
            pass_key: lanes.kernel.as_ref().map(|lane| lane.key),
            patches: &patches,
            runners: adapters::RUNNERS,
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
        let guard = Arc::new(Guard::new(Judge::new(policy, members, sight, began), files, table, ledger));
        let served = lanes::shim::serve(socket, guard.clone(), lanes.stops);
        let served = served.and_then(|()| lanes.kernel.map_or(Ok(()), |lane| lane.serve(guard.clone())));
        served.inspect_err(|_| guard.files.remove())?;
        Ok((guard, variables))
    }
}
