//! Runners that have no adapter. The test is identified from outside, and its process is made to fail when it exits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::harnesses::{Harness, TestFile};
use super::libtest::{self, Thread};
use super::spans::Born;
use super::workers::Workers;
use super::{Charges, crates, ctest, is_same};
use crate::config::project::Project;
use crate::error::status;
use crate::model::{Ending, Integration, Leak, Origin, Runner};
use crate::os::{self, Pid, threads};
use crate::text;

/// What a Rust test binary exits with when a test has failed.
const RUST_FAILURE: Ending = Ending::Status(101);

/// A process that must fail if the thread leaks, and the ending that its runner will count as a failure.
#[derive(Clone, Copy)]
pub struct FailingProcess {
    process: Born,
    ending: Ending,
}

/// The test that a thread works for, and the processes that its leaks must fail.
#[derive(Clone, Default)]
pub struct Found {
    pub test: Option<Arc<str>>,
    pub origin: Option<Origin>,
    pub failing: Vec<FailingProcess>,
    /// Whether the result depends on which tests are running now, and so must not be cached.
    is_transient: bool,
}

#[derive(Default)]
pub struct Unadapted {
    /// The latest result. Finding one is slow, and a thread that leaks tends to leak again.
    cached: Mutex<Option<(Born, Found)>>,
    charged: Mutex<HashMap<Pid, (FailingProcess, Charges)>>,
}

impl Unadapted {
    /// `processes` is the thread's process and then its ancestors.
    pub fn find(&self, thread: Born, processes: &[Born], workers: &Workers) -> Found {
        if let Some((_, found)) = self.cached.lock().unwrap().as_ref().filter(|(cached, _)| is_same(*cached, thread)) {
            return found.clone();
        }
        let found = identify(thread.0, processes, workers);
        *self.cached.lock().unwrap() = (!found.is_transient).then(|| (thread, found.clone()));
        found
    }

    pub fn charge(&self, failing: &FailingProcess, leak: &Arc<Leak>) {
        let mut charged = self.charged.lock().unwrap();
        let (pid, _) = failing.process;
        let (recorded, charges) = charged.entry(pid).or_insert_with(|| (*failing, Charges::default()));
        // The entry may be left from an earlier process with the same id.
        if !is_same(recorded.process, failing.process) {
            *recorded = *failing;
            *charges = Charges::default();
        }
        charges.add(leak);
    }

    /// Calls `read` with the leaks charged to this process, if there are any.
    fn read_charges<T>(&self, pid: Pid, read: impl FnOnce(Ending, &Charges) -> T) -> Option<T> {
        let charged = self.charged.lock().unwrap();
        let (failing, charges) = charged.get(&pid)?;
        let birth = os::process(pid).ok().flatten()?.birth;
        is_same(failing.process, (pid, birth)).then(|| read(failing.ending, charges))
    }

    /// The failure message, if all the leaks belong to one test. The leaks of several tests are left to the report.
    pub fn message(&self, pid: Pid, project: &Project) -> Option<String> {
        self.read_charges(pid, |_, charges| charges.are_of_one_test().then(|| charges.message(project)))?
    }

    pub fn ending(&self, pid: Pid) -> Option<Ending> {
        self.read_charges(pid, |ending, _| ending)
    }
}

/// Asks at each process, from the thread's own outwards, which test it is running. A test that runs a suite of its own
/// is responsible for that suite too, so the outermost name wins.
fn identify(tid: Pid, processes: &[Born], workers: &Workers) -> Found {
    let mut found = Found::default();
    for (index, &process) in processes.iter().enumerate() {
        let (pid, _) = process;
        let child = index.checked_sub(1).map(|below| processes[below]);
        let executable = os::executable(pid).ok().flatten();
        let program = executable.and_then(|path| path.file_name().map(text::of)).unwrap_or_default();
        let integration = Runner::with_program(&program).map_or(Integration::Libtest, |runner| runner.integration);
        let harness = child.and_then(|_| Harness::in_process(pid));
        let attribution = match (integration, child, harness) {
            (Integration::Nextest, Some(child), _) => of_nextest(child),
            (Integration::CTest, Some(child), _) => of_ctest(pid, child),
            (_, Some(child), Some(harness)) => {
                let file = harness.test_in(child.0);
                // The child may be a fork that has yet to become a test.
                found.is_transient |= file.is_none() && index == 1;
                file.map(|file| of_test_file(file, child, &found))
            }
            _ => {
                let tid = child.map_or(Some(tid), |(child, _)| threads::starter(pid, child));
                let thread = tid.and_then(|tid| libtest::thread_of(pid, tid));
                // A child can outlive its test, or begin to serve another.
                found.is_transient |= thread.as_ref().is_some_and(|thread| !thread.is_tests_own || child.is_some());
                thread.map(|thread| of_libtest(process, thread, child, workers))
            }
        };
        if let Some(Attribution { test, origin, failing }) = attribution {
            let (failing_pid, _) = failing.process;
            if let Some(test) = test {
                (found.test, found.origin) = (Some(test.into()), origin);
            }
            found.failing.retain(|&FailingProcess { process: (other, _), .. }| other != failing_pid);
            found.failing.push(failing);
        }
    }
    found
}

/// One runner's answer: which of its tests the thread works for, and which process it expects to fail.
struct Attribution {
    test: Option<String>,
    origin: Option<Origin>,
    failing: FailingProcess,
}

fn of_nextest(process: Born) -> Option<Attribution> {
    let (pid, _) = process;
    let argv = os::argv(pid).unwrap_or_default();
    let environment = os::environment(pid).unwrap_or_default();
    let by_variable =
        environment.iter().find_map(|entry| entry.strip_prefix(b"NEXTEST_TEST_NAME=").map(text::of_bytes));
    let name = by_variable.or_else(|| argv.into_iter().skip_while(|word| word != "--exact").nth(1))?;
    let origin = crates::origin(pid, &name);
    Some(Attribution { test: Some(name), origin, failing: FailingProcess { process, ending: RUST_FAILURE } })
}

fn of_ctest(runner: Pid, process: Born) -> Option<Attribution> {
    let test = ctest::test_of(runner, process.0);
    let fails_by_status = test.as_ref().is_some_and(ctest::Test::fails_by_status);
    let ending = if fails_by_status { Ending::Status(status::LEAK) } else { Ending::Killed };
    // A dashboard script's ctest also starts builds, which are no tests.
    let is_test = test.is_some() || ctest::is_testing(runner);
    let origin = ctest::source_tree(runner).map(|folder| Origin::Package(folder.into()));
    is_test.then(|| Attribution {
        test: test.map(|test| test.name),
        origin,
        failing: FailingProcess { process, ending },
    })
}

/// `inner` is what has been found so far, in the file's process and below it.
fn of_test_file(file: TestFile, process: Born, inner: &Found) -> Attribution {
    // A file that is a Rust test binary has a more exact name for the test.
    let has_own_names = inner.test.is_some() && inner.failing.iter().any(|failing| is_same(failing.process, process));
    Attribution {
        test: file.name.filter(|_| !has_own_names),
        origin: file.folder.map(|folder| Origin::Within(folder.into())),
        failing: FailingProcess { process, ending: Ending::Status(file.failure) },
    }
}

fn of_libtest(process: Born, thread: Thread, child: Option<Born>, workers: &Workers) -> Attribution {
    let (pid, _) = process;
    // A doctest runs in a child process, and rustdoc reports that child's failure.
    let is_doctest = thread.test.as_deref().is_some_and(libtest::is_doctest);
    let is_by_worker = !is_doctest && workers.is_being_fed(pid) && libtest::running_tests(pid).len() > 1;
    let test = if is_by_worker { None } else { thread.test };
    let origin = test.as_deref().and_then(|test| crates::origin(pid, test));
    let process = if is_doctest { child.unwrap_or(process) } else { process };
    Attribution { test, origin, failing: FailingProcess { process, ending: RUST_FAILURE } }
}
