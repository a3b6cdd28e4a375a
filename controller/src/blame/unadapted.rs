//! Runners that take no adapter. The test is told from outside, and its process fails as it exits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::libtest::{self, Thread};
use super::spans::Born;
use super::{Charges, ctest};
use crate::config::project::Project;
use crate::error::status;
use crate::model::{Ending, Leak};
use crate::model::{Integration, Runner};
use crate::os::{self, Pid, threads};
use crate::text;

/// What a Rust test binary exits with when a test has failed.
const RUST_FAILURE: Ending = Ending::Status(101);

#[derive(Clone, Copy)]
pub struct Culprit(Born, Ending);

#[derive(Clone, Default)]
pub struct Found {
    pub test: Option<Arc<str>>,
    pub culprits: Vec<Culprit>,
    /// Whether it depends on which tests are running now.
    is_passing: bool,
}

#[derive(Default)]
pub struct Unadapted {
    /// Looking is slow, and a thread that leaks tends to leak again.
    last: Mutex<Option<(Born, Found)>>,
    charged: Mutex<HashMap<Pid, (Culprit, Charges)>>,
}

fn is_same(one: Born, other: Born) -> bool {
    one.0 == other.0 && !one.1.is_after(other.1) && !other.1.is_after(one.1)
}

impl Unadapted {
    /// `processes` is the thread's own and then its ancestors.
    pub fn find(&self, thread: Born, processes: &[Born]) -> Found {
        if let Some((_, found)) = self.last.lock().unwrap().as_ref().filter(|(last, _)| is_same(*last, thread)) {
            return found.clone();
        }
        let found = look(thread.0, processes);
        *self.last.lock().unwrap() = (!found.is_passing).then(|| (thread, found.clone()));
        found
    }

    pub fn charge(&self, culprit: &Culprit, leak: &Arc<Leak>) {
        let mut charged = self.charged.lock().unwrap();
        let entry = charged.entry(culprit.0.0).or_insert_with(|| (*culprit, Charges::default()));
        if !is_same(entry.0.0, culprit.0) {
            *entry = (*culprit, Charges::default());
        }
        entry.1.add(leak);
    }

    fn with_charged<T>(&self, pid: Pid, with: impl FnOnce(Ending, &Charges) -> T) -> Option<T> {
        let charged = self.charged.lock().unwrap();
        let (Culprit(process, ending), charges) = charged.get(&pid)?;
        is_same(*process, (pid, os::process(pid).ok().flatten()?.birth)).then(|| with(*ending, charges))
    }

    /// `None` unless all the leaks are one test's: a whole binary's are better left to the report.
    pub fn message(&self, pid: Pid, project: &Project) -> Option<String> {
        self.with_charged(pid, |_, charges| charges.are_of_one_test().then(|| charges.message(project)))?
    }

    pub fn ending(&self, pid: Pid) -> Option<Ending> {
        self.with_charged(pid, |ending, _| ending)
    }
}

/// A test that runs a suite of its own answers for that suite too, so the outermost name wins.
fn look(tid: Pid, processes: &[Born]) -> Found {
    let mut found = Found::default();
    for (index, &process) in processes.iter().enumerate() {
        let child = index.checked_sub(1).map(|below| processes[below]);
        let program = os::executable(process.0)
            .ok()
            .flatten()
            .and_then(|path| path.file_name().map(text::of))
            .unwrap_or_default();
        let integration = Runner::with_program(&program).map_or(Integration::Libtest, |runner| runner.integration);
        let claim = match (integration, child) {
            (Integration::Nextest, Some(child)) => of_nextest(child),
            (Integration::CTest, Some(child)) => of_ctest(process.0, child),
            _ => {
                let tid = child.map_or(Some(tid), |child| threads::starter(process.0, child.0));
                let thread = tid.and_then(|tid| libtest::thread_of(process.0, tid));
                found.is_passing |= matches!(thread, Some(Thread::Helper(_)));
                thread.map(|thread| of_libtest(process, thread, child))
            }
        };
        if let Some((test, culprit)) = claim {
            found.test = test.map(Into::into).or(found.test);
            found.culprits.retain(|other| other.0.0 != culprit.0.0);
            found.culprits.push(culprit);
        }
    }
    found
}

type Claim = (Option<String>, Culprit);

fn of_nextest(test: Born) -> Option<Claim> {
    let argv = os::argv(test.0).unwrap_or_default();
    let by_variable = os::environment(test.0)
        .unwrap_or_default()
        .iter()
        .find_map(|entry| entry.strip_prefix(b"NEXTEST_TEST_NAME=").map(text::of_bytes));
    let name = by_variable.or_else(|| argv.into_iter().skip_while(|word| word != "--exact").nth(1))?;
    Some((Some(name), Culprit(test, RUST_FAILURE)))
}

fn of_ctest(runner: Pid, process: Born) -> Option<Claim> {
    let test = ctest::test_of(runner, process.0);
    let heeds_status = test.as_ref().is_some_and(ctest::Test::heeds_status);
    let ending = if heeds_status { Ending::Status(status::LEAK) } else { Ending::Killed };
    // A dashboard script's ctest also starts builds, which are no tests.
    let is_test = test.is_some() || ctest::is_testing(runner);
    is_test.then(|| (test.map(|test| test.name), Culprit(process, ending)))
}

fn of_libtest(process: Born, thread: Thread, child: Option<Born>) -> Claim {
    let test = match thread {
        Thread::Test(name) => Some(name),
        Thread::Helper(name) => name,
    };
    // A doctest has a process of its own, and rustdoc reports that one's failure.
    let failing = child.filter(|_| test.as_deref().is_some_and(libtest::is_doctest)).unwrap_or(process);
    (test, Culprit(failing, RUST_FAILURE))
}
