//! `TESTFENCE_LOG`, and the warning about a runner whose adapter never spoke.

use crate::support::{LANES, LEAKED, OWN_ERROR, World, table};

const SILENT: &str = "started, but its adapter never reported a test";

fn project() -> World {
    let world = World::new();
    world.copy_project("debug-log");
    world
}

#[track_caller]
fn assert_logged(world: &World, expected: &[&str]) {
    let log = world.read("log");
    let missing = Vec::from_iter(expected.iter().filter(|text| !log.contains(**text)));
    assert!(missing.is_empty(), "the log lacks {missing:#?}\n{log}");
}

#[test]
fn the_log_has_verdicts_messages_and_why_each_leak_has_its_name_or_none() {
    for lanes in LANES {
        let world = project();
        let run = world.guarded(&["--lanes", lanes]).env("TESTFENCE_LOG", "log").run(&["pytest"]);
        run.assert_blamed(&world, &[("named", "test_log.py::test_leaks"), ("stray", "nobody")]);
        assert!(!run.stderr.contains(SILENT), "{run}");
        let verdict = format!("mkdirat {}: a leak, because ~ is your real home", world.path("~/named"));
        let named = "the leak belongs to test_log.py::test_leaks, by its runner's adapter";
        assert_logged(
            &world,
            &["starts pytest", "begin/test_log.py::test_leaks", &verdict, named, "one that has ended started it"],
        );
    }
}

#[test]
fn a_runner_whose_adapter_cannot_load_gets_a_warning_and_the_log_says_why() {
    let world = project();
    let launch = world.guarded(&["--log", "log"]);
    for script in ["python -I -m pytest", "exec python -E -m pytest"] {
        launch.sh(script).assert_status(LEAKED).assert_stderr_has(&format!("warning: pytest {SILENT}"));
    }
    assert_logged(&world, &["it gets no adapter: under -I,", "it gets no adapter: under -E,"]);

    world.write("test_clean.py", "def test_nothing(): pass");
    launch.run(&["python", "-I", "-m", "pytest", "test_clean.py"]).assert_clean().assert_stderr_has(SILENT);
}

#[test]
fn a_working_runner_does_not_cover_for_a_silent_one() {
    let world = project();
    world.stand_in("~/bin/jest");
    let run = world.guarded(&[]).sh("pytest -k leaks; jest; true");
    run.assert_stderr_has(&format!("jest {SILENT}"));
    assert!(!run.stderr.contains("pytest started"), "{run}");
}

fn gets_no_warning(script: &str) {
    let world = project();
    world.stand_in("~/bin/jest");
    world.write("test_tool.py", "import subprocess\ndef test_fake(): subprocess.run(['jest'], check=True)");
    let run = world.guarded(&[]).sh(script);
    assert!(run.report().leaks.is_empty() && !run.stderr.contains("warning"), "{run}");
}

table! { gets_no_warning;
    a_runner_that_only_gives_its_version_gets_no_warning: "pytest --version",
    a_runner_that_fails_before_any_test_gets_no_warning: "pytest --no-such-option",
    a_runners_name_as_an_argument_gets_no_warning: "/bin/echo pytest && python -c pass pytest && python -m this pytest",
    unittest_with_no_test_gets_no_warning: "python -m unittest -k nothing",
    node_test_with_no_test_gets_no_warning: "echo 1 > plain.test.js && node --test",
    mocha_with_no_test_gets_no_warning: "echo 'it(\"a\", () => {})' > a.js && mocha -g nothing a.js",
    go_test_with_no_test_gets_no_warning: "go mod init acme && echo 'package acme' > a.go && go test -vet=off",
    a_fake_runner_that_a_test_starts_gets_no_warning: "pytest test_tool.py",
}

#[test]
fn the_log_masks_secrets_and_shows_no_control_characters() {
    let world = World::new();
    let script = r#"mkdir ~/"$OUTER_TOKEN"; INNER_TOKEN=inner2secret sh -c 'mkdir ~/$INNER_TOKEN'; mkdir ~/"$ESCAPE""#;
    let launch = world.guarded(&["--log", "log"]).env("OUTER_TOKEN", "outerSECRET").env("ESCAPE", "a\x1b[2J\nb");
    launch.sh(script).assert_failed();
    assert_logged(
        &world,
        &[&world.path("~/***"), r"a\u{1b}[2J\nb", "no adapter has begun a test in this process or above it"],
    );
    assert!(!world.read("log").to_lowercase().contains("secret"), "{}", world.read("log"));
}

#[test]
fn runs_append_to_one_log_and_a_nested_run_leaves_it_alone() {
    let world = World::with_testfence_on_path();
    let launch = world.guarded(&[]).env("TESTFENCE_LOG", &world.path("~/log"));
    launch.run(&["true"]).assert_clean();
    launch.run(&["testfence", "--", "true"]).assert_clean();
    assert_eq!(world.read("~/log").matches("has the lanes").count(), 2);
}

#[test]
fn a_log_that_cannot_be_written_is_an_error_before_the_command_starts() {
    let run = World::new().guarded(&["--log", "missing/log"]).sh("echo started");
    run.assert_status(OWN_ERROR).assert_stdout("").assert_stderr_has("can't write the log missing/log: No such file");
}
