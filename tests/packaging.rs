//! What the packages carry beside the binary, and the settings that make the guard a project's default.
//! `.ci/steps/packages` installs the packages themselves.

use crate::support::{LEAKED, Launch, OWN_ERROR, Outcome, TESTFENCE, Terminal, World, repository, table};

const LEAKING_TEST: &str = "test_home.py::test_leaks";

fn with_testfence_on_path() -> World {
    let world = World::new();
    world.symlink(TESTFENCE, "~/bin/testfence");
    world
}

fn pytest_project() -> World {
    let world = with_testfence_on_path();
    world.copy_project("pytest-plugin");
    world.install(&repository("packaging/python/pytest_testfence.py"), "$WORLD/site/pytest_testfence.py");
    world
}

fn with_plugin(world: &World) -> Launch<'_> {
    world.unguarded().env("PYTHONPATH", &world.path("$WORLD/site")).env("PYTEST_PLUGINS", "pytest_testfence")
}

#[track_caller]
fn assert_stopped_by_one_run(world: &World, run: &Outcome, leaked: &str) {
    run.assert_failed().assert_stderr_has(&format!("{leaked}  (blocked"));
    assert_eq!(run.stderr.matches("testfence: 1 leak").count(), 1, "{run}");
    assert!(!run.stderr.contains("testfence: no leaks"), "{run}");
    assert!(!world.exists(leaked));
}

fn check_plugin(script: &str) {
    let world = pytest_project();
    let run = with_plugin(&world).sh(script);
    assert_stopped_by_one_run(&world, &run, "~/leaked");
    run.assert_status(1).assert_stdout_has("1 failed, 1 passed").assert_stderr_has(&format!("leak: {LEAKING_TEST}"));
}

table! { check_plugin;
    addopts_guards_a_plain_pytest: "pytest",
    addopts_guards_python_dash_m_pytest: "python -m pytest",
    addopts_guards_xdist_workers_in_one_run: "pytest -n 2",
    a_guarded_pytest_is_not_wrapped_again: "testfence -- pytest",
    a_pytest_under_the_kernel_lane_alone_is_not_wrapped_again: "testfence --lanes kernel -- pytest",
    the_variables_of_a_stopped_run_do_not_pass_for_a_guard: "eval \"$(testfence start)\"; testfence stop 2>/dev/null; pytest",
}

#[test]
fn no_testfence_overrules_addopts() {
    let world = pytest_project();
    with_plugin(&world).run(&["pytest", "--no-testfence"]).assert_status(0).assert_stdout_has("2 passed");
    assert!(world.exists("~/leaked"));
}

#[test]
fn the_plugin_restarts_pytest_before_conftest_runs() {
    let world = pytest_project();
    world.write("conftest.py", "import os\nos.system('touch ~/early')\n");
    let run = with_plugin(&world).run(&["pytest", "-k", "clean"]);
    assert_stopped_by_one_run(&world, run.assert_status(LEAKED), "~/early");
}

#[test]
fn the_plugin_keeps_the_interpreters_options() {
    let world = pytest_project();
    world.write("test_flag.py", "import sys\n\ndef test_flag():\n    assert sys._xoptions['acme']\n");
    let run = with_plugin(&world).run(&["python", "-X", "acme", "-m", "pytest", "test_flag.py"]);
    run.assert_status(0).assert_stderr_has("testfence: no leaks");
}

#[test]
fn pytest_main_neither_runs_unguarded_nor_restarts_its_caller() {
    let world = pytest_project();
    let run = with_plugin(&world).run(&["python", "driver.py"]);
    run.assert_stdout("the driver started\nthe driver got 4").assert_stderr_has("can't guard pytest.main()");
    let run = with_plugin(&world).sh("testfence -- python driver.py");
    assert_stopped_by_one_run(&world, run.assert_stdout_has("the driver got 1"), "~/leaked");
}

#[test]
fn the_plugin_runs_no_test_if_the_program_is_missing() {
    let world = pytest_project();
    let run = with_plugin(&world).sh("pytest=$(command -v pytest); PATH=/nowhere $pytest");
    run.assert_status(4).assert_stderr_has("can't find the testfence program");
    assert!(!world.exists("~/leaked"));
}

#[test]
fn a_runner_in_cargos_configuration_guards_a_plain_cargo_test() {
    let world = with_testfence_on_path();
    world.copy_project("source-lines/rust");
    world.write(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = \"testfence --\"\n");
    let run = world.unguarded().run(&["cargo", "test", "--offline", "--lib"]);
    run.assert_failed().assert_stderr_has("~/direct  (blocked");
    assert!(!world.exists("~/direct"));
}

#[test]
fn goflags_guards_a_plain_go_test() {
    let world = with_testfence_on_path();
    world.copy_project("go-kubeconfig");
    world.write("~/.kube/config", "precious");
    let run = world.unguarded().env("GOFLAGS", "-exec=testfence").run(&["go", "test", "-vet=off"]);
    run.assert_failed().assert_stdout_has("~/.kube/config  (blocked");
    assert_eq!(world.read("~/.kube/config"), "precious");
}

#[test]
fn the_npm_launcher_names_the_package_that_it_lacks() {
    let world = World::new();
    let launcher = world.install(&repository("packaging/npm/testfence"), "node_modules/testfence/testfence");
    world.unguarded().run(&[&launcher, "--version"]).assert_status(OWN_ERROR).assert_stderr_has("package testfence-");
}

#[test]
fn the_action_runs_its_script_under_guard_with_its_options() {
    let world = with_testfence_on_path();
    let launch = world
        .unguarded()
        .env("TESTFENCE_ACTION_OPTIONS", "--allow '~/with space'\n# a comment")
        .env("TESTFENCE_ACTION_SCRIPT", "touch ~/'with space'\ntouch ~/leaked || true");
    let run = launch.run(&[&repository("packaging/action/run")]);
    assert_stopped_by_one_run(&world, run.assert_status(LEAKED), "~/leaked");
    assert!(world.exists("~/with space"));
}

fn check_completion((words, expected): (&str, &str)) {
    let script = format!(
        "eval \"$(testfence completions bash)\"; COMP_WORDS=(testfence {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _testfence testfence \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
    );
    with_testfence_on_path().unguarded().run(&["bash", "-c", &script]).assert_stdout(expected);
}

table! { check_completion;
    bash_completes_a_command: ("expl", "explain"),
    bash_completes_an_option_with_no_command_before_it: ("--protect", "--protect-checkout"),
    bash_completes_an_options_value: ("run --mode tr", "tripwire"),
}

#[test]
fn each_shell_has_completions_and_an_unknown_one_is_an_error() {
    let world = World::new();
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        world.testfence(&["completions", shell]).assert_status(0).assert_stdout_has("protect-checkout");
    }
    world.testfence(&["completions", "csh"]).assert_status(OWN_ERROR).assert_stderr_has("bash");
}

#[test]
fn the_man_page_renders_and_has_every_option() {
    let world = with_testfence_on_path();
    let page = world.unguarded().env("MANWIDTH", "1000").sh("testfence man | man --warnings -l -");
    assert_eq!(page.assert_status(0).stderr, "");
    let help = world.unguarded().sh("testfence run -h; testfence explain -h; testfence stop -h").stdout;
    let options = help.lines().filter_map(|line| line.split_whitespace().next()?.split('[').next());
    for option in options.filter(|word| word.starts_with("--")).chain(["--live-exec <NAME>", "EXIT STATUS"]) {
        page.assert_stdout_has(option);
    }
}

const VALIDATE: &str = "import json, sys, tomllib, jsonschema
jsonschema.validate(tomllib.load(open('testfence.toml', 'rb')), json.load(sys.stdin))";

fn check_schema((policy, is_valid): (&str, bool)) {
    let world = with_testfence_on_path();
    world.write("testfence.toml", policy);
    let validated = world.unguarded().env("VALIDATE", VALIDATE).sh("testfence schema | python -c \"$VALIDATE\"");
    if is_valid {
        validated.assert_status(0);
    } else {
        validated.assert_stderr_has("ValidationError");
    }
    world.testfence(&["policy"]).assert_status(if is_valid { 0 } else { OWN_ERROR });
}

table! { check_schema;
    the_schema_takes_lists_lone_strings_and_ports: ("mode = 'audit'\nwrite.live = 'data'\nconnect.allow = [5432, 'localhost:80']", true),
    the_schema_refuses_an_unknown_key: ("write.alow = ['data']", false),
    the_schema_refuses_an_unknown_mode: ("mode = 'warn'", false),
    the_schema_refuses_a_number_for_a_path: ("write.live = [1]", false),
}

#[test]
fn the_schema_takes_the_policy_that_testfence_prints() {
    let world = World::new();
    check_schema((&world.testfence(&["policy"]).assert_status(0).stdout, true));
}

#[test]
fn no_color_takes_the_colour_out_of_a_report_on_a_terminal() {
    let world = World::new();
    let mut terminal = Terminal::open(&world);
    terminal.enter("TERM=xterm $FENCE -- touch ~/.acme").expect("leak:\x1b[0m (outside").expect_prompt();
    terminal
        .enter("TERM=xterm NO_COLOR=1 $FENCE -- touch ~/.acme")
        .expect("\nleak: (outside any test)\r\n  write    ~/");
    terminal.expect("testfence: 1 leak outside any test");
}

const PYPROJECT: &str = "[project]\nname = 'acme'\n\n[tool.testfence.write]\nlive = ['golden']\n";

#[test]
fn pyproject_serves_as_the_policy_from_a_subfolder_too() {
    let world = World::new();
    world.write("pyproject.toml", PYPROJECT);
    world.write("golden/out", "precious");
    world.write("sub/pyproject.toml", "[project]\nname = 'sub'\n");
    let run = world.guarded(&[]).current_dir("sub").sh("echo x > ../golden/out");
    run.assert_leak("write", &world.path("golden/out"));
    assert_eq!(world.read("golden/out"), "precious");
}

#[test]
fn testfence_toml_takes_the_place_of_pyproject() {
    let world = World::new();
    world.write("pyproject.toml", PYPROJECT);
    world.write("testfence.toml", "");
    world.guarded(&[]).run(&["mkdir", "golden"]).assert_clean();
}

#[test]
fn a_wrong_key_in_pyproject_is_shown_with_its_line() {
    let world = World::new();
    world.write("pyproject.toml", PYPROJECT.replace("live", "liev"));
    world.testfence(&["--", "true"]).assert_status(OWN_ERROR).assert_stderr_has("pyproject.toml:5");
}
