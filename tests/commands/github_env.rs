//! What `start` and `stop` leave for the later steps of a GitHub job.

use std::collections::BTreeMap;

use rustix::process::{Signal, kill_process};

use crate::reporting::with_suite;
use crate::support::{Build, LEAKED, OWN_ERROR, Outcome, World, compile, in_namespaces, wait_for_end_of};

const EXPORTED: [&str; 3] = ["LD_PRELOAD", "TESTFENCE_RUNS", "TESTFENCE_RUN_ID"];
const LIBRARY: &str = "libm.so.6";

/// Runs steps as GitHub's runner does. Each has a new shell and a new `GITHUB_ENV`, whose variables go to all later ones.
struct Job<'a> {
    world: &'a World,
    variables: BTreeMap<String, String>,
    steps: usize,
}

/// The namespaces end any controller that a failing test leaves.
fn in_job(test: impl FnOnce(&mut Job)) {
    in_namespaces(|| {
        let world = with_suite();
        world.symlink(crate::support::TESTFENCE, "~/bin/testfence");
        test(&mut Job { world: &world, variables: BTreeMap::new(), steps: 0 });
    });
}

impl Job<'_> {
    fn step(&mut self, script: &str) -> Outcome {
        self.steps += 1;
        let file = self.world.path(&format!("$TMPDIR/set_env_{}", self.steps));
        self.world.write(&file, "");
        let launch =
            self.variables.iter().fold(self.world.unguarded(), |launch, (name, value)| launch.env(name, value));
        let outcome = launch.env("GITHUB_ENV", &file).run(&["bash", "-ec", script]);
        let appended = self.world.read(&file);
        let mut lines = appended.lines();
        while let Some(line) = lines.next() {
            let (name, value) = match (line.split_once('='), line.split_once("<<")) {
                (Some((name, value)), _) => (name, value.to_owned()),
                (_, Some((name, end))) => {
                    (name, Vec::from_iter(lines.by_ref().take_while(|line| *line != end)).join("\n"))
                }
                _ => panic!("the runner would refuse this line: {line}"),
            };
            self.variables.insert(name.to_owned(), value);
        }
        outcome
    }

    /// A Docker action gets every one of the job's variables, in place of its image's.
    #[track_caller]
    fn assert_released(&self) {
        assert_eq!(self.variables, EXPORTED.map(|name| (name.to_owned(), String::new())).into());
    }
}

#[test]
fn stop_empties_all_that_start_passed_on_and_pythonpath_is_never_among_it() {
    in_job(|job| {
        job.step("testfence start").assert_status(0);
        assert_eq!(Vec::from_iter(job.variables.keys()), EXPORTED);
        job.step("LEAKS=token pytest -q").assert_stdout_has("1 failed, 2 passed");
        job.step("testfence stop").assert_status(LEAKED).assert_stderr_has("leak: tests/test_acme.py::test_token");
        job.assert_released();
        assert!(!job.world.exists("~/.acme-token"));
    });
}

#[test]
fn the_emptied_variables_do_not_pass_for_a_guard() {
    in_job(|job| {
        job.step(r#"eval "$(testfence start)"; testfence stop"#).assert_status(0);
        job.assert_released();
        for guard in ["testfence --", "testfence auto --", r#"eval "$(testfence start)"; trap 'testfence stop' EXIT;"#]
        {
            job.step(&format!("export LEAKS=token; {guard} pytest -q")).assert_stdout_has("1 failed, 2 passed");
            assert!(!job.world.exists("~/.acme-token"), "{guard}");
        }
        job.step("LEAKS=token pytest -q").assert_status(0);
        assert!(job.world.exists("~/.acme-token"));
    });
}

#[test]
fn values_from_before_start_and_from_later_steps_are_kept() {
    in_job(|job| {
        job.step(&format!("printf 'PYTHONPATH=src\nLD_PRELOAD={LIBRARY}\n' >> $GITHUB_ENV")).assert_status(0);
        job.step("testfence start").assert_status(0);
        job.step("echo LD_PRELOAD=$LD_PRELOAD:libdl.so.2 >> $GITHUB_ENV; printenv PYTHONPATH")
            .assert_stdout_has(":src");
        job.step("testfence stop").assert_status(0);
        assert_eq!(job.variables["PYTHONPATH"], "src");
        assert_eq!(job.variables["LD_PRELOAD"], format!("{LIBRARY}:libdl.so.2"));
    });
}

#[test]
fn a_value_of_several_lines_is_passed_on_whole() {
    in_job(|job| {
        let library = job.world.install(&compile("create", Build::SharedLibrary), "$TMPDIR/two\nlines.so");
        job.variables.insert("LD_PRELOAD".into(), library.clone());
        job.step("testfence start").assert_status(0);
        job.step("mkdir ~/.acme").assert_failed();
        job.step("testfence stop").assert_status(LEAKED);
        assert_eq!((&job.variables["LD_PRELOAD"], job.variables.len()), (&library, EXPORTED.len()));
    });
}

#[test]
fn stopping_an_inner_run_leaves_the_outer_one() {
    in_job(|job| {
        job.step("testfence start").assert_status(0);
        let outer = job.variables.clone();
        job.step("testfence start").assert_status(0);
        assert_ne!(job.variables, outer);
        job.step("testfence stop").assert_status(0);
        assert_eq!(job.variables, outer);
        job.step("mkdir ~/.acme").assert_failed();
        job.step("testfence stop").assert_status(LEAKED);
        job.assert_released();
    });
}

#[test]
fn a_wrapped_command_and_auto_leave_nothing_of_their_own() {
    in_job(|job| {
        for wrapper in ["testfence --", "testfence auto --"] {
            job.step(&format!(r#"{wrapper} bash -ec 'eval "$(testfence start)"; testfence stop'"#)).assert_status(0);
            job.assert_released();
        }
    });
}

#[test]
fn stop_empties_them_when_the_controller_has_died_or_the_files_are_gone() {
    in_job(|job| {
        for removes_files in [false, true] {
            job.step("testfence start").assert_status(0);
            let directory = job.variables["TESTFENCE_RUNS"].clone();
            let socket = std::os::unix::net::UnixStream::connect(format!("{directory}/socket")).unwrap();
            let controller = rustix::net::sockopt::socket_peercred(socket).unwrap().pid;
            kill_process(controller, Signal::KILL).unwrap();
            wait_for_end_of(&controller.as_raw_nonzero().to_string());
            if removes_files {
                std::fs::remove_dir_all(&directory).unwrap();
            }
            job.step("testfence stop").assert_status(OWN_ERROR);
            job.assert_released();
        }
    });
}

#[test]
fn a_stop_that_leaves_the_run_going_leaves_its_variables() {
    in_job(|job| {
        job.step("testfence start").assert_status(0);
        let started = job.variables.clone();
        job.step("testfence stop --json no/such/out.json").assert_status(OWN_ERROR);
        assert_eq!(job.variables, started);
        let run = job.step("GITHUB_ENV=no/such/file testfence stop");
        run.assert_status(0).assert_stderr_has("later steps keep the run's variables").assert_stderr_has("no leaks");
    });
}

#[test]
fn a_run_that_was_kept_to_one_step_adds_no_variable() {
    in_job(|job| {
        job.step(r#"eval "$(GITHUB_ENV= testfence start)"; testfence stop"#).assert_status(0);
        assert!(job.variables.is_empty(), "{:?}", job.variables);
    });
}
