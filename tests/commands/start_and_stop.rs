//! `testfence start` and `stop`, with each command a step of its own, as in CI.

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use crate::reporting::{json, junit, leak, with_suite};
use crate::support::{
    Build, Bystander, LEAKED, Launch, OWN_ERROR, Outcome, Report, TESTFENCE, World, compile, in_namespaces, table,
    wait_for_end_of,
};

/// A started run. Dropping it leaves no controller behind.
struct Job<'a> {
    /// Has the variables that `start` appended to `GITHUB_ENV`.
    step: Launch<'a>,
    directory: String,
}

impl<'a> Job<'a> {
    fn start(world: &'a World, options: &[&str]) -> Self {
        world.write("$WORLD/github-env", "EARLIER=kept\n");
        let launch = world.unguarded().env("GITHUB_ENV", &world.path("$WORLD/github-env"));
        launch.run(&[&[TESTFENCE, "start"], options].concat()).assert_status(0);
        let appended = world.read("$WORLD/github-env");
        assert!(appended.starts_with("EARLIER=kept\n") && !appended.contains("NODE_OPTIONS"), "{appended}");
        let variables = appended.lines().map(|line| line.split_once('=').unwrap());
        let directory = variables.clone().find(|(name, _)| *name == "TESTFENCE_RUNS").unwrap().1.to_owned();
        Self { step: variables.fold(world.unguarded(), |step, (name, value)| step.env(name, value)), directory }
    }

    fn stop(&self, options: &[&str]) -> Outcome {
        self.step.run(&[&[TESTFENCE, "stop"], options].concat())
    }

    /// The process at the other end of this run's own socket.
    fn controller(&self) -> Pid {
        let socket = std::os::unix::net::UnixStream::connect(format!("{}/socket", self.directory)).unwrap();
        rustix::net::sockopt::socket_peercred(socket).unwrap().pid
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        if Path::new(&self.directory).exists() {
            self.stop(&[]);
        }
    }
}

#[test]
fn one_shells_commands_are_guarded_from_start_to_stop_and_no_longer() {
    let world = World::new();
    let script = r#"eval "$("$0" start)"; mkdir ~/.during; "$0" stop --json out.json; echo $? $TESTFENCE_RUN_ID
        echo x > ~/.after; mkdir ~/.later"#;
    let run = world.unguarded().run(&["bash", "-c", script, TESTFENCE]);
    let report = Report::parse(&world.read("out.json"));
    run.assert_status(0).assert_stdout(&format!("{LEAKED} {}", report.run_id)).assert_stderr_has("1 leak");
    assert_eq!((&*report.leaks[0].target, &report.lanes[..]), (&*world.path("~/.during"), &["shim".to_owned()][..]));
    assert!(!world.exists("~/.during") && world.exists("~/.after") && world.exists("~/.later"));
}

#[test]
fn later_steps_are_guarded_through_github_env_and_their_tests_fail() {
    let world = with_suite();
    let (before, job) = (world.snapshot(), Job::start(&world, &[]));
    let controller = job.controller();
    job.step.clone().env("LEAKS", "token").sh("pytest -q").assert_stdout_has("1 failed, 2 passed");
    job.step.sh(&leak("second_step", ".acme")).assert_status(0);
    let run = job.stop(&[]);
    run.assert_status(LEAKED).assert_stdout("").assert_stderr_has("leak: tests/test_acme.py::test_token");
    run.assert_stderr_has("2 leaks in 2 tests");
    before.assert_unchanged();

    wait_for_end_of(&controller.as_raw_nonzero().to_string());
    assert!(!Path::new(&job.directory).exists());
    let run = job.step.clone().env("LEAKS", "token").run(&["pytest", "-q"]);
    assert!(run.assert_status(0).stderr.is_empty() && world.exists("~/.acme-token"), "{run}");
    job.stop(&[]).assert_status(OWN_ERROR).assert_stderr_has("no run to stop: it was stopped already");
    world.testfence(&["stop"]).assert_status(OWN_ERROR).assert_stderr_has("no run to stop; begin one with");
}

#[test]
fn a_clean_run_stops_with_one_line_and_a_process_without_its_variables_is_not_in_it() {
    let world = World::new();
    let job = Job::start(&world, &[]);
    world.prepare("mkdir ~/.outsider");
    job.step.sh("sleep 600 & kill $!; echo x > made").assert_status(0);
    assert_eq!(job.stop(&[]).assert_status(0).stderr, "testfence: no leaks (shim lane only)\n");
}

#[test]
fn the_policy_is_the_one_given_to_start() {
    let (world, outsider) = (World::new(), Bystander::start());
    let job = Job::start(&world, &["--allow", "~/.fine", "--live", "golden"]);
    job.step.sh(&format!("mkdir ~/.fine golden; kill -USR1 {}", outsider.pid())).assert_failed();
    job.stop(&[]).assert_status(LEAKED).assert_stderr_has("2 leaks");
    assert!(world.exists("~/.fine") && !world.exists("golden") && !outsider.was_signalled());
}

#[test]
fn report_options_go_to_either_command_and_stop_may_write_to_a_live_place() {
    let world = World::new();
    world.mkdir("elsewhere");
    let job = Job::start(&world, &["--junit", "out.xml", "--json", "overruled.json"]);
    job.step.sh(&leak("a", ".acme"));
    let stop = job.step.clone().current_dir("elsewhere").env("GITHUB_ACTIONS", "true");
    let run = stop.run(&[TESTFENCE, "stop", "--json", &world.path("~/{run_id}.json")]);
    run.assert_status(LEAKED).assert_stderr_has("::error ");
    let id = job.step.run(&["printenv", "TESTFENCE_RUN_ID"]).stdout;
    assert_eq!(json(&world, &format!("~/{}.json", id.trim()))["leaks"].as_array().unwrap().len(), 1);
    assert_eq!(junit::cases(&world)[0]["name"], "a");
    assert!(!world.exists("overruled.json"));
}

#[test]
fn a_baseline_goes_to_either_command() {
    let world = with_suite();
    let pytest = |job: &Job, leaks| job.step.clone().env("LEAKS", leaks).sh("pytest -q");
    let job = Job::start(&world, &[]);
    pytest(&job, "token").assert_status(1);
    job.stop(&["--baseline", "known.toml", "--update-baseline"]).assert_status(0);

    let job = Job::start(&world, &["--baseline", "known.toml"]);
    pytest(&job, "token").assert_status(0);
    job.stop(&[]).assert_status(0).assert_stderr_has("1 known");

    let job = Job::start(&world, &["--baseline", "known.toml"]);
    pytest(&job, "").assert_status(0);
    job.stop(&["--update-baseline"]).assert_status(0).assert_stderr_has("1 removed");
}

#[test]
fn a_bad_option_to_stop_loses_nothing() {
    let world = World::new();
    let job = Job::start(&world, &[]);
    job.step.sh(&leak("a", ".acme"));
    job.stop(&["--json", "no/such/out.json"]).assert_status(OWN_ERROR);
    job.stop(&["--baseline", "missing.toml"]).assert_status(OWN_ERROR);
    job.stop(&[]).assert_status(LEAKED);
}

fn is_left_out(policy: &str) {
    // In case it does try the Redis, or does end a tree.
    in_namespaces(|| {
        let world = World::new();
        world.write("testfence.toml", policy);
        let script = r#"eval "$("$0" start)"; MYAPP_NEW=1 printenv HOME; "$0" stop"#;
        let run = world.unguarded().run(&["bash", "-c", script, TESTFENCE]);
        run.assert_status(0).assert_stdout(&world.path("~")).assert_stderr_has("`start` leaves out");
    });
}

table! { is_left_out;
    start_says_that_it_leaves_out_isolation: "isolate.enabled = true",
    start_says_that_it_leaves_out_the_env_contract: "env.watch = 'MYAPP_*'",
    start_says_that_it_leaves_out_the_redis_gate: "redis.url = 'redis://127.0.0.1:6390'",
    start_says_that_it_leaves_out_ceilings: "limits.max-memory = '1KiB'",
}

#[test]
fn a_start_that_fails_exports_nothing() {
    let world = World::new();
    for options in [["--lanes", "kernel"], ["--baseline", "missing.toml"], ["--junit", "no/such/out.xml"]] {
        world.testfence(&[&["start"][..], &options].concat()).assert_status(OWN_ERROR).assert_stdout("");
    }
    let run = world.unguarded().env("GITHUB_ENV", &world.path("no/such/file")).run(&[TESTFENCE, "start"]);
    run.assert_status(OWN_ERROR).assert_stdout("").assert_stderr_has("GITHUB_ENV");
}

#[test]
fn without_its_controller_a_run_refuses_until_stop_says_so() {
    let world = World::new();
    let job = Job::start(&world, &["--json", "out.json"]);
    let controller = job.controller();
    kill_process(controller, Signal::KILL).unwrap();
    wait_for_end_of(&controller.as_raw_nonzero().to_string());
    job.step.sh("echo x > ~/.acme").assert_failed();
    job.step.sh("echo x > $TMPDIR/plain").assert_status(0);
    assert!(!world.exists("~/.acme"));

    job.stop(&["--junit", &world.path("~/out.xml")]).assert_status(OWN_ERROR).assert_stderr_has("the controller died");
    job.step.sh("echo x > ~/.acme").assert_status(0);
    assert!(!Path::new(&job.directory).exists() && !world.exists("out.json"));
}

#[test]
fn a_wrapped_run_inside_has_its_own_report_and_cannot_loosen_the_outer_one() {
    let world = World::new();
    let (before, job) = (world.snapshot(), Job::start(&world, &[]));
    let inner =
        |options: &[&str], script: &str| job.step.run(&[&[TESTFENCE], options, &["--", "sh", "-c", script]].concat());
    inner(&[], "true").assert_status(0).assert_stderr_has("no leaks");
    inner(&["--live", "golden"], "mkdir golden; true").assert_status(LEAKED);
    inner(&["--allow", "~/.acme"], "mkdir ~/.acme").assert_failed();
    inner(&[], &format!("{TESTFENCE} stop")).assert_status(OWN_ERROR).assert_stderr_has("not begun by");
    job.stop(&[]).assert_status(LEAKED).assert_stderr_has("~/.acme").assert_stderr_has("1 leak");
    before.assert_unchanged();
}

#[test]
fn a_program_that_the_shim_cannot_see_is_listed() {
    let (world, program) = (World::new(), compile("create", Build::Static));
    let job = Job::start(&world, &[]);
    job.step.sh(&format!("{program} made; true"));
    job.stop(&[]).assert_status(0).assert_stderr_has(&format!("unguarded: {program}"));
}

#[test]
fn start_names_each_variable_that_it_leaves_out() {
    let world = World::new();
    let launch = world.unguarded().env("TESTFENCE_ISOLATE", "1").env("TESTFENCE_TIER", "one");
    let run = launch.run(&["bash", "-c", r#"eval "$("$0" start)"; "$0" stop"#, TESTFENCE]);
    run.assert_status(0).assert_stderr_has("leaves out TESTFENCE_ISOLATE").assert_stderr_has("out TESTFENCE_TIER");
}
