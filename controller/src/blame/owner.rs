//! Asks each source of names which test a call belongs to.

use std::io;
use std::sync::Arc;

use super::spans::{Ancestor, Born, Owners, SpanId, Spans};
use super::unadapted::FailingProcess;
use super::workers::Workers;
use super::{Blame, crates, origins, variable};
use crate::config::project::Project;
use crate::model::{Caller, Finding, Integration, Origin, Presence, Process, Runner, Unnamed, runner_of};
use crate::os::{self, Pid, threads};

const PYTEST_VARIABLE: &str = "PYTEST_CURRENT_TEST";

/// The test that a leak belongs to, and what must fail because of it.
#[derive(Default)]
pub struct Owner {
    pub test: Option<Arc<str>>,
    /// The name that decides which exceptions hold. Under a runner it is the runner's own, which a test's code can't set.
    pub vouched_name: Option<Arc<str>>,
    pub origin: Option<Origin>,
    /// Whether `test` names shared set-up or the loading of a file.
    pub is_scope: bool,
    /// Whether a test may be behind the call, even if none can be named.
    pub may_be_a_test: bool,
    /// Why no test is named, if an adapter or an integration is at work. See [`Self::why_unnamed`].
    unnamed: Option<Unnamed>,
    /// The outermost of the call's processes whose adapter has spoken.
    outermost_adapter: Option<Pid>,
    /// The spans (tests or wider scopes) whose runners must be told of the leak.
    pub(super) spans: Vec<SpanId>,
    /// The processes that must fail, where the runner has no adapter.
    pub(super) failing: Vec<FailingProcess>,
}

impl Owner {
    /// Cuts a call's chain of processes short after the one that runs its test. A script that starts the whole suite
    /// has no part in one test's leak. `processes` are the same processes, outermost first.
    pub fn up_to_runner<'a>(&self, chain: &'a [Pid], processes: &[Process]) -> &'a [Pid] {
        let by_command =
            || processes.iter().find(|process| runner_of(&process.argv).is_some()).map(|runner| runner.pid);
        let runner = self.outermost_adapter.or_else(by_command);
        chain.iter().position(|&pid| Some(pid) == runner).map_or(chain, |position| &chain[..=position])
    }

    /// `None` if the leak has a name. `processes` are the leak's, outermost first.
    pub fn why_unnamed(&self, processes: &[Process]) -> Option<Unnamed> {
        if self.test.is_some() {
            return None;
        }
        Some(self.unnamed.clone().unwrap_or_else(|| by_command_lines(processes)))
    }
}

/// Why a leak has no name, where neither an adapter nor an integration has said anything of its processes.
fn by_command_lines(processes: &[Process]) -> Unnamed {
    let runners: Vec<&Runner> = processes.iter().rev().filter_map(|process| runner_of(&process.argv)).collect();
    // Such a runner may start what looks like another, as Ginkgo starts a Go test binary.
    if let Some(runner) = runners.iter().find(|runner| runner.integration == Integration::None) {
        return Unnamed::NoAdapter { runner: runner.name.to_owned() };
    }
    let is_cargos = |process: &Process| {
        os::executable(process.pid).ok().flatten().is_some_and(|path| crates::target_name(&path).is_some())
    };
    match runners.first().map(|runner| (runner.name, runner.integration)) {
        Some((name, Integration::Adapter(_))) => Unnamed::SilentAdapter { runner: name.to_owned() },
        // The threads of this test binary could not be read, or it has a harness of its own.
        _ if processes.iter().any(is_cargos) => Unnamed::Untraced,
        // The integrations need `/proc`. With it, they would have found a running test.
        Some(_) if cfg!(target_os = "linux") => Unnamed::OutsideTests,
        Some(_) => Unnamed::Untraced,
        None => Unnamed::NoKnownRunner,
    }
}

struct Name {
    test: Arc<str>,
    origin: Option<Origin>,
    /// For the debug log.
    source: &'static str,
}

impl Blame {
    /// `chain` is the caller's process and then its ancestors.
    pub fn owner(&self, caller: &Caller, chain: &[Pid]) -> Owner {
        self.owner_or_nobody(caller, chain, &Workers::new(caller, chain, None))
    }

    /// The same for a call that is a leak, whose target can show which test asked for it.
    pub fn owner_of_leak(&self, caller: &Caller, chain: &[Pid], finding: &Finding, project: &Project) -> Owner {
        self.owner_or_nobody(caller, chain, &Workers::new(caller, chain, Some((finding, project))))
    }

    /// The same for a connect that goes to a gate, and may yet prove to be a leak.
    pub fn owner_of_connection(&self, caller: &Caller, chain: &[Pid]) -> Owner {
        self.owner_or_nobody(caller, chain, &Workers::of_connect(caller, chain))
    }

    fn owner_or_nobody(&self, caller: &Caller, chain: &[Pid], workers: &Workers) -> Owner {
        (caller.get_consent)();
        self.with_goroutine_bound(caller, || self.find_owner(caller, chain, workers)).unwrap_or_else(|cause| {
            log::debug!("blame: no test is named, because process {} could not be looked at: {cause}", caller.pid());
            Owner { may_be_a_test: true, unnamed: Some(Unnamed::Untraced), ..Owner::default() }
        })
    }

    fn find_owner(&self, caller: &Caller, chain: &[Pid], workers: &Workers) -> io::Result<Owner> {
        let with_birth = |id| Ok::<_, io::Error>(os::process(id)?.map(|process| (id, process.birth)));
        let processes: Vec<_> =
            chain.iter().filter_map(|&pid| with_birth(pid).transpose()).collect::<io::Result<_>>()?;
        let thread = with_birth(caller.tid)?;
        let at_exec = os::environment(caller.pid())?;
        let unadapted = thread.map(|thread| self.unadapted.find(thread, &processes, workers)).unwrap_or_default();

        let spans = self.spans();
        let ancestors = processes.windows(2).filter_map(|pair| {
            let ((child, child_birth), (parent, parent_birth)) = (pair[0], pair[1]);
            spans.has_spoken(parent).then(|| Ancestor {
                process: (parent, parent_birth),
                starter: self.starters().of(parent, (child, child_birth)),
                child_birth,
            })
        });
        let own = processes.first().copied().zip(thread);
        let mut owners = spans.owning(own, ancestors, |runner, has_test_ended| {
            if has_test_ended { workers.may_have_been_fed(Some(runner)) } else { workers.is_being_fed(runner) }
        });
        // An event loop may have gone on from the test that sent the command to another.
        if caller.presence != Presence::InCall && spans.has_tests_side_by_side(caller.pid()) {
            owners.spans.clear();
        }
        let adapter = processes.iter().map(|&(pid, _)| pid).find(|&pid| spans.has_spoken(pid));

        // An orphan has no parents to follow, and `python -I` loads no adapter, but both inherit pytest's own variable.
        let pytest_variable = variable(caller.context.pytest_test, &at_exec, PYTEST_VARIABLE);
        let by_pytest = match (adapter, &pytest_variable) {
            (None, Some(value)) => by_pytest(value, caller, &processes, &spans, workers, &mut owners),
            _ => None,
        };
        // This variable reaches a test's orphans too.
        let nextest_variable = variable(b"", &at_exec, "NEXTEST_TEST_NAME");
        let by_nextest = || {
            let test = nextest_variable.as_deref()?;
            if unadapted.failing.is_empty() && workers.may_have_been_fed(None) && !is_rust_binary(chain) {
                return None;
            }
            Some(Name { test: test.into(), origin: crates::origin(caller.pid(), test), source: "NEXTEST_TEST_NAME" })
        };
        let by_adapter =
            |&id: &SpanId| Name { test: spans.name(id), origin: spans.origin(id), source: "its runner's adapter" };
        let from_outside =
            |test| Name { test, origin: unadapted.origin, source: "its thread's name or its command line" };

        // The first source that has a name wins.
        let by_harness = variable(caller.context.test, &at_exec, "TESTFENCE_TEST").map(|test| Name {
            test: test.into(),
            origin: None,
            source: "TESTFENCE_TEST",
        });
        let by_runner =
            owners.spans.last().map(by_adapter).or(by_pytest).or(unadapted.test.map(from_outside)).or_else(by_nextest);
        let has_runner = adapter.is_some() || pytest_variable.is_some() || !unadapted.failing.is_empty();
        let vouched = by_runner.as_ref().or(by_harness.as_ref().filter(|_| !has_runner));
        let vouched_name = vouched.map(|name| name.test.clone());
        let named = by_harness.or(by_runner);
        match &named {
            Some(Name { test, source, .. }) => log::debug!("blame: the leak belongs to {test}, by {source}"),
            None => log::debug!(
                "blame: no test is named, because {}",
                explanation(&spans, caller, chain, &owners, !unadapted.failing.is_empty())
            ),
        }
        let has_sign_of_test = !unadapted.failing.is_empty()
            || owners.is_by_worker
            || pytest_variable.is_some()
            || nextest_variable.is_some()
            || spans.is_in_test(caller.pid())
            || own.is_some_and(|(process, (_, thread_birth))| spans.was_made_in_a_test(process, thread_birth))
            // The last of the chain is an orphan, or else the command, which is older than any test.
            || processes.last().is_some_and(|&(_, birth)| spans.tests_at(birth).next().is_some());
        let is_runners_child = processes.iter().skip(1).any(|&(pid, _)| spans.has_spoken(pid));
        let may_be_a_test = named.is_some() || has_sign_of_test || is_runners_child;
        let was_born_in_a_test = |&(_, birth): &Born| spans.tests_at(birth).next().is_some();
        let unnamed = match (&named, adapter) {
            (Some(_), _) => None,
            _ if has_sign_of_test => Some(Unnamed::Untraced),
            (_, Some(adapter)) => {
                // A runner's child may have been started by a test, or be serving the one that is running.
                let mut children = processes.iter().take_while(|&&(pid, _)| pid != adapter);
                let is_untraced = spans.is_in_test(adapter) || children.any(was_born_in_a_test);
                Some(if is_untraced { Unnamed::Untraced } else { Unnamed::OutsideTests })
            }
            (_, None) => None,
        };
        let (test, origin) = named.map_or((None, None), |name| (Some(name.test), name.origin));
        let is_scope = owners.spans.last().is_some_and(|&id| !spans.is_test(id) && test == Some(spans.name(id)));
        Ok(Owner {
            test,
            vouched_name,
            origin,
            is_scope,
            may_be_a_test,
            unnamed,
            outermost_adapter: processes.iter().map(|&(pid, _)| pid).rfind(|&pid| spans.has_spoken(pid)),
            spans: owners.spans,
            failing: unadapted.failing,
        })
    }
}

/// Whether the chain starts at a test binary, as it does where testfence is nextest's runner for each test.
fn is_rust_binary(chain: &[Pid]) -> bool {
    let first = chain.last().and_then(|&pid| os::argv(pid).ok());
    first.is_some_and(|argv| argv.iter().any(|word| word == "--exact"))
}

/// Names the test that pytest's variable has, unless the call may be another test's. An orphan's test is added to `owners`.
fn by_pytest(
    value: &str,
    caller: &Caller,
    processes: &[Born],
    spans: &Spans,
    workers: &Workers,
    owners: &mut Owners,
) -> Option<Name> {
    // While a wider fixture is set up or torn down, the variable names an unrelated test.
    let test = value.strip_suffix(" (call)")?;
    let &(_, oldest_birth) = processes.last()?;
    let span = spans.test_named_at(test, oldest_birth);
    let pytest = if span.is_some() { None } else { position_of_pytest(processes) };
    let pytest_pid = pytest.map(|position| processes[position].0);
    if let Some(position) = pytest {
        // The variable is the whole process's, and only the main thread surely runs the test that it names.
        let (pid, _) = processes[position];
        let child = position.checked_sub(1).map(|below| processes[below].0);
        let thread = child.map_or(Some(caller.tid), |child| threads::starter(pid, child));
        if thread.is_some_and(|tid| tid != pid) {
            return None;
        }
    }
    if span.is_none_or(|id| spans.is_ended_test(id)) && workers.may_have_been_fed(pytest_pid) {
        owners.is_by_worker = true;
        return None;
    }
    owners.spans.extend(span);
    let origin = origins::of_pytest(pytest_pid.unwrap_or(caller.pid()), test);
    Some(Name { test: test.into(), origin, source: PYTEST_VARIABLE })
}

/// Finds the process that set pytest's variable: the nearest that did not inherit it, by an exec or by a fork.
fn position_of_pytest(processes: &[Born]) -> Option<usize> {
    let argv = |position: usize| os::argv(processes.get(position)?.0).ok();
    (0..processes.len()).find(|&position| {
        let at_exec = os::environment(processes[position].0).unwrap_or_default();
        variable(b"", &at_exec, PYTEST_VARIABLE).is_none() && argv(position) != argv(position + 1)
    })
}

/// Why no test is named, for the debug log.
fn explanation(spans: &Spans, caller: &Caller, chain: &[Pid], owners: &Owners, has_unadapted_runner: bool) -> String {
    match chain.iter().copied().find(|&pid| spans.has_spoken(pid)) {
        _ if owners.is_by_worker => "the call came through a worker process, which may be doing any test's work".into(),
        Some(adapter) if adapter != caller.pid() => {
            format!("no single test was running in process {adapter} when it started the child that led to this call")
        }
        Some(adapter) if spans.is_in_test(adapter) => format!(
            "thread {} belongs to no running test: one that has ended started it, or several are running",
            caller.tid
        ),
        Some(adapter) => format!("no test is running in process {adapter}"),
        None if has_unadapted_runner => format!("no single test of this runner fits thread {}", caller.tid),
        None => format!(
            "no adapter has begun a test in this process or above it (processes {chain:?}): \
             the runner is still starting up, or has no working adapter"
        ),
    }
}
