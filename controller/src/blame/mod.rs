//! Decides which test a leak belongs to. When in doubt it names no test, because a wrong name is worse than none.

mod charges;
mod ctest;
mod libtest;
mod spans;
mod unadapted;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use testfence_policy::message::{Message, Verb};

pub use self::charges::Charges;
use self::spans::{Ancestor, Owners, SpanId, Spans, Speaker};
use self::unadapted::{FailingProcess, Unadapted};
use crate::config::project::Project;
use crate::model::{Caller, Ending, Leak, TestRun};
use crate::os::{self, Journal, Moment, Pid, threads};
use crate::text;

/// Tracks which tests are running, and which leaks each of them must fail with.
#[derive(Default)]
pub struct Blame {
    /// Lock this through [`Self::spans`], which first applies the messages waiting in the journals.
    spans: Mutex<Spans>,
    journals: Mutex<Vec<ThreadJournal>>,
    unadapted: Unadapted,
}

/// The test that a leak belongs to, and what must fail because of it.
#[derive(Default)]
pub struct Owner {
    pub test: Option<Arc<str>>,
    /// Whether a test may be behind the call, even if none can be named.
    #[allow(dead_code)]
    pub may_be_a_test: bool,
    /// The spans (tests or wider scopes) whose runners must be told of the leak.
    spans: Vec<SpanId>,
    /// The processes that must fail, where the runner has no adapter.
    failing: Vec<FailingProcess>,
}

/// A journal, with the thread that writes its adapter's messages to it.
struct ThreadJournal {
    journal: Journal,
    pid: Pid,
    tid: Pid,
}

/// What the controller must do about an adapter's message.
pub enum Received {
    Nothing,
    /// The runner must fail its test with these.
    Leaks(Charges),
    /// The runner keeps its temp directories here.
    Temp(PathBuf),
    TestBegan,
}

impl Blame {
    /// Locks the spans, after applying every message that is waiting in a journal.
    fn spans(&self) -> MutexGuard<'_, Spans> {
        // The report needs the list of tests even after a panic.
        let mut spans = self.spans.lock().unwrap_or_else(PoisonError::into_inner);
        let journals = self.journals.lock().unwrap_or_else(PoisonError::into_inner);
        for &ThreadJournal { ref journal, pid, tid } in journals.iter() {
            journal.drain(|at, text| {
                log::debug!("adapter: process {pid} thread {tid}, by its journal: {}", text::of_bytes(text));
                if let Some(message) = Message::parse(text) {
                    spans.receive(Speaker { pid, tid, at }, message);
                }
            });
        }
        spans
    }

    /// Creates a journal for the caller's thread and returns its file. Also drops the journals of exited processes.
    pub fn open_journal(&self, caller: &Caller) -> Option<File> {
        let (journal, file) = Journal::new(caller.pid())?;
        let writers: Vec<_> = self.journals.lock().unwrap().iter().map(|entry| entry.pid).collect();
        let exited: Vec<_> = writers.into_iter().filter(|&pid| matches!(os::process(pid), Ok(None))).collect();
        // Read the exited processes' last messages before their journals are dropped.
        let _drained = self.spans();
        let mut journals = self.journals.lock().unwrap();
        journals.retain(|entry| !exited.contains(&entry.pid));
        journals.push(ThreadJournal { journal, pid: caller.pid(), tid: caller.tid });
        Some(file)
    }

    pub fn receive(&self, caller: &Caller, text: &[u8]) -> Received {
        let Some(message) = Message::parse(text) else {
            log::debug!("adapter: process {} sent an unknown message: {}", caller.pid(), text::of_bytes(text));
            return Received::Nothing;
        };
        let translated = if message.verb == Verb::Bind { our_id_for(caller, message.process()) } else { None };
        let message = Message { name: translated.as_ref().map_or(message.name, String::as_bytes), ..message };
        let speaker = Speaker { pid: caller.pid(), tid: caller.tid, at: Moment::now() };
        let mut spans = self.spans();
        log::debug!("adapter: process {} thread {}: {}", speaker.pid, speaker.tid, text::of_bytes(text));
        match (spans.receive(speaker, message), message.verb) {
            (Some(charges), _) => Received::Leaks(charges),
            (None, Verb::Begin) => Received::TestBegan,
            (None, Verb::Temp) if !spans.is_in_test(speaker.pid) => Received::Temp(text::path(message.name).to_owned()),
            (None, _) => Received::Nothing,
        }
    }

    /// `chain` is the caller's process and then its ancestors.
    pub fn owner(&self, caller: &Caller, chain: &[Pid]) -> Owner {
        self.find_owner(caller, chain).unwrap_or_else(|cause| {
            log::debug!("blame: no test is named, because process {} could not be looked at: {cause}", caller.pid());
            Owner { may_be_a_test: true, ..Owner::default() }
        })
    }

    fn find_owner(&self, caller: &Caller, chain: &[Pid]) -> io::Result<Owner> {
        let with_birth = |id| Ok::<_, io::Error>(os::process(id)?.map(|process| (id, process.birth)));
        let processes: Vec<_> =
            chain.iter().filter_map(|&pid| with_birth(pid).transpose()).collect::<io::Result<_>>()?;
        let thread = with_birth(caller.tid)?;
        let at_exec = os::environment(caller.pid())?;
        let unadapted = thread.map(|thread| self.unadapted.find(thread, &processes)).unwrap_or_default();

        let spans = self.spans();
        let ancestors = processes.windows(2).filter_map(|pair| {
            let ((child, child_birth), (parent, parent_birth)) = (pair[0], pair[1]);
            spans.has_spoken(parent).then(|| Ancestor {
                process: (parent, parent_birth),
                starter: threads::starter(parent, child).and_then(|tid| with_birth(tid).ok().flatten()),
                child_birth,
            })
        });
        let own = processes.first().copied().zip(thread);
        let Owners { spans: mut owning_spans, is_by_worker } = spans.owning(own, ancestors, |_| false);
        let adapter = processes.iter().map(|&(pid, _)| pid).find(|&pid| spans.has_spoken(pid));
        // An orphan has no parents to follow, and `python -I` loads no adapter, but both inherit pytest's own variable.
        // Only its "call" phase counts: while a wider fixture is set up or torn down, it names an unrelated test.
        let by_pytest = match (adapter, variable(caller.context.pytest_test, &at_exec, "PYTEST_CURRENT_TEST")) {
            (None, Some(value)) => value.strip_suffix(" (call)").map(Arc::<str>::from),
            _ => None,
        };
        owning_spans.extend(by_pytest.as_ref().and_then(|name| spans.open_named(name)));

        // The first source that has a name wins.
        let sources = [
            (variable(caller.context.test, &at_exec, "TESTFENCE_TEST").map(Into::into), "TESTFENCE_TEST"),
            (owning_spans.last().map(|&span| spans.name(span)), "its runner's adapter"),
            (by_pytest, "PYTEST_CURRENT_TEST"),
            (unadapted.test, "its thread's name or its command line"),
            // This variable reaches a test's orphans too.
            (variable(b"", &at_exec, "NEXTEST_TEST_NAME").map(Into::into), "NEXTEST_TEST_NAME"),
        ];
        let named = sources.into_iter().find_map(|(test, source)| Some((test?, source)));
        match (&named, adapter) {
            (Some((test, source)), _) => log::debug!("blame: the leak belongs to {test}, by {source}"),
            (None, Some(adapter)) => {
                log::debug!("blame: no test is named, because {}", why_unnamed(&spans, caller, adapter))
            }
            (None, None) if !unadapted.failing.is_empty() => {
                log::debug!(
                    "blame: no test is named, because no single test of this runner fits thread {}",
                    caller.tid
                );
            }
            (None, None) => log::debug!(
                "blame: no test is named, because no adapter has begun a test in this process or above it (processes {chain:?}): \
                 the runner is still starting up, or has no working adapter"
            ),
        }
        let may_be_a_test = named.is_some()
            || !unadapted.failing.is_empty()
            || is_by_worker
            || processes.iter().skip(1).any(|&(pid, _)| spans.has_spoken(pid))
            || spans.is_in_test(caller.pid())
            || own.is_some_and(|(process, (_, thread_birth))| spans.was_made_in_a_test(process, thread_birth));
        Ok(Owner { test: named.map(|(test, _)| test), may_be_a_test, spans: owning_spans, failing: unadapted.failing })
    }

    /// Records a leak against its owner, so that the owner fails when it ends.
    pub fn charge(&self, owner: &Owner, leak: Arc<Leak>) {
        for process in &owner.failing {
            self.unadapted.charge(process, &leak);
        }
        let mut spans = self.spans();
        for &span in &owner.spans {
            spans.charge(span, &leak);
        }
    }

    /// Returns how an exiting process must end instead, if it has leaked under a runner with no adapter. Also writes
    /// its leaks where that runner will show them.
    pub fn at_exit(&self, caller: &Caller, project: &Project) -> Option<Ending> {
        if let Some(message) = self.unadapted.message(caller.pid(), project) {
            threads::add_to_captured(caller.pid(), &message);
        }
        self.unadapted.ending(caller.pid())
    }

    /// Every test and wider scope that an adapter began and did not skip, finished or not.
    pub fn tests(&self) -> Vec<TestRun> {
        self.spans().tests()
    }
}

/// Translates a process id that a caller in another PID namespace has given. `None` if there is nothing to translate.
fn our_id_for(caller: &Caller, inner: Option<Pid>) -> Option<String> {
    let inner = inner?;
    if os::shares_pids(caller.pid()).unwrap_or(true) {
        return None;
    }
    // Only the caller and its ancestors are searched. No process has the id 0.
    let lineage = std::iter::successors(Some(caller.pid()), |&pid| Some(os::process(pid).ok()??.parent));
    let mut inside = lineage.take_while(|&pid| !os::shares_pids(pid).unwrap_or(true));
    Some(inside.find(|&pid| os::thread_called(pid, inner).ok() == Some(Some(pid))).unwrap_or(0).to_string())
}

/// A variable's value as the shim has just reported it, or else as it was at the process's exec.
fn variable(reported: &[u8], at_exec: &[Vec<u8>], name: &str) -> Option<String> {
    let inherited = at_exec.iter().find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    [Some(reported), inherited].into_iter().flatten().find(|value| !value.is_empty()).map(text::of_bytes)
}

/// For the debug log. `adapter` is the nearest process, from the caller's upwards, whose adapter has spoken.
fn why_unnamed(spans: &Spans, caller: &Caller, adapter: Pid) -> String {
    if adapter != caller.pid() {
        format!("no single test was running in process {adapter} when it started the child that led to this call")
    } else if spans.is_in_test(adapter) {
        format!(
            "thread {} belongs to no running test: one that has ended started it, or several are running",
            caller.tid
        )
    } else {
        format!("no test is running in process {adapter}")
    }
}

/// Returns the item if there is exactly one.
fn exactly_one<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    match (items.next(), items.next()) {
        (Some(item), None) => Some(item),
        _ => None,
    }
}
