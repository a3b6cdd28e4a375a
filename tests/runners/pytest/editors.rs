//! Collecting, running and debugging as VS Code and PyCharm do. The launchers are fixtures, and the debuggers are real.

use std::os::unix::net::UnixListener;

use super::{project_with_plugin, with_plugin, with_report};
use crate::support::{Launch, Outcome, Server, World, fixture, table};

const LEAKS: &str = "test_acme.py::test_leaks";
const STARTS_PYTHON: &str = "test_acme.py::test_starts_python";
const VSCODE_LAUNCHER: &str = "~/.editor/vscode_pytest/run_pytest_script.py";
const PYCHARM_LAUNCHER: &str = "~/.editor/pycharm/_jb_pytest_runner.py";

/// The two ways to start Python: so that the plugin attaches, and as a wrapped command.
const ATTACHED: &str = "python";
const WRAPPED: &str = "testfence -- python";

/// The editor's helpers and its channels are in the home, where all is live.
fn project() -> World {
    let world = project_with_plugin("editors/project");
    world.prepare(&format!("cp -R {} ~/.editor && mkdir ~/run", fixture("editors/helpers")));
    world
}

fn editor(world: &World) -> Launch<'_> {
    let path = format!("{}:{}", world.path("$WORLD/site"), world.path("~/.editor"));
    with_plugin(world).env("PYTHONPATH", &path).env("XDG_RUNTIME_DIR", &world.path("~/run"))
}

fn vscode(world: &World, launch: Launch, options: &[&str], words: &[&str]) -> Outcome {
    let start = ["python", "-B", &fixture("editors/vscode.py"), "--folder", &world.path("~/run")];
    with_report(world, launch.run(&[&start, options, &["--"], words].concat()))
}

fn pycharm(world: &World, launch: Launch, python: &str, tests: &[&str]) -> Outcome {
    let start = ["python", "-B", &fixture("editors/pycharm.py"), python, &world.path(PYCHARM_LAUNCHER)];
    with_report(world, launch.run(&[&start, tests].concat()))
}

#[track_caller]
fn assert_only_the_test_leaked(world: &World, run: &Outcome) {
    run.assert_blamed(world, &[("leaked", LEAKS)]).assert_stderr_has("testfence: 1 leak in 1 test");
    assert!(!world.exists("~/leaked"));
}

#[track_caller]
fn assert_vscode_heard(run: &Outcome) {
    run.assert_stdout_has(&format!("editor: failed {LEAKS} live write: ~/leaked"));
    run.assert_stdout_has(&format!("editor: passed {STARTS_PYTHON}"));
}

#[track_caller]
fn assert_stopped_at_both_breakpoints(run: &Outcome) {
    let stops = Vec::from_iter(run.stdout.lines().filter_map(|line| Some(line.split_once("debugger: stopped in ")?.1)));
    assert_eq!(stops, ["test_leaks", "work"], "{run}");
}

#[test]
fn vscode_collects() {
    let world = project();
    let run = vscode(&world, editor(&world), &[], &["-m", "pytest", "-p", "vscode_pytest", "--collect-only"]);
    run.assert_clean().assert_stdout_has(&format!("editor: found {LEAKS}"));
}

fn vscode_runs((python, options): (&str, &[&str])) {
    let world = project();
    let ids = format!("{LEAKS} {STARTS_PYTHON}");
    let options = [&["--python", python, "--ids", &ids], options].concat();
    let run = vscode(&world, editor(&world), &options, &[&world.path(VSCODE_LAUNCHER)]);
    assert_only_the_test_leaked(&world, run.assert_stdout_has("the launcher got 1"));
    assert_vscode_heard(&run);
    if options.contains(&"--debug") {
        assert_stopped_at_both_breakpoints(&run);
    }
}

table! { vscode_runs;
    vscode_runs_attached: (ATTACHED, &[]),
    vscode_runs_wrapped: (WRAPPED, &[]),
    vscode_runs_attached_with_sockets: (ATTACHED, &["--sockets"]),
    vscode_runs_wrapped_with_sockets: (WRAPPED, &["--sockets"]),
    vscode_debugs_attached: (ATTACHED, &["--debug"]),
    vscode_debugs_wrapped: (WRAPPED, &["--debug"]),
}

#[test]
fn debugpy_keeps_its_breakpoints_with_pytest_as_a_module() {
    let world = project();
    let words = ["-m", "pytest", "-p", "vscode_pytest", LEAKS, STARTS_PYTHON];
    let run = vscode(&world, editor(&world), &["--debug"], &words);
    assert_only_the_test_leaked(&world, run.assert_status(1));
    assert_stopped_at_both_breakpoints(&run);
}

#[test]
fn a_pipe_in_the_home_works_under_shadow_modes_overlay() {
    let world = project();
    let options = ["--python", "testfence --mode shadow --shadow overlay -- python", "--ids", STARTS_PYTHON];
    let run = vscode(&world, editor(&world).env_remove("XDG_RUNTIME_DIR"), &options, &[&world.path(VSCODE_LAUNCHER)]);
    run.assert_clean().assert_stdout_has(&format!("editor: passed {STARTS_PYTHON}"));
}

fn pycharm_debugs(python: &str) {
    let (world, plots) = (project(), Server::tcp("127.0.0.1:0"));
    let run =
        pycharm(&world, editor(&world).env("PYCHARM_DISPLAY_PORT", plots.port()), python, &[LEAKS, STARTS_PYTHON]);
    assert_only_the_test_leaked(&world, run.assert_status(1));
    run.assert_stdout_has(&format!("##patched[failed {LEAKS}]"));
    run.assert_stdout_has(&format!("##patched[passed {STARTS_PYTHON}]"));
    assert_eq!(run.stdout.matches("the launcher started").count(), 1, "{run}");
    assert_stopped_at_both_breakpoints(&run);
    assert!(plots.was_reached());
}

table! { pycharm_debugs;
    pycharm_debugs_attached: ATTACHED,
    pycharm_debugs_wrapped: WRAPPED,
}

fn neighbours_are_live((python, is_guarded): (&str, bool)) {
    let (world, port) = (project(), Server::tcp("127.0.0.1:0"));
    let (socket, file) =
        (Server::unix(&world.path("~/run/neighbour.sock")), world.path("~/run/test-ids-neighbour.txt"));
    world.write(&file, "another window's");
    let options = ["--debug", "--sockets", "--python", python, "--ids", "test_acme.py::test_neighbours"];
    let words = [&*world.path(VSCODE_LAUNCHER), if is_guarded { "--testfence" } else { "--no-testfence" }];
    let run = vscode(&world, editor(&world).env("NEIGHBOUR_PORT", port.port()), &options, &words);
    assert_eq!([port.was_reached(), socket.was_reached(), !world.exists(&file)], [!is_guarded; 3], "{run}");
    if is_guarded {
        assert_eq!(run.targets(), [socket.address, file, port.address], "{run}");
    }
}

table! { neighbours_are_live;
    the_channels_neighbours_are_live_when_attached: (ATTACHED, true),
    the_channels_neighbours_are_live_when_wrapped: (WRAPPED, true),
    unguarded_the_channels_neighbours_are_reached: (ATTACHED, false),
}

#[test]
fn a_variable_that_names_an_ordinary_file_allows_nothing() {
    let world = World::new();
    world.write("~/.bashrc", "precious");
    for name in ["TEST_RUN_PIPE", "RUN_TEST_IDS_PIPE"] {
        let run = world.guarded(&[]).env(name, &world.path("~/.bashrc")).sh("rm ~/.bashrc");
        run.assert_blocked("write", &world.path("~/.bashrc"));
    }
}

#[test]
fn the_javascript_debuggers_socket_is_allowed_and_its_neighbour_is_not() {
    let world = World::new();
    let [own, other] = ["own", "other"].map(|name| world.path(&format!("$TMPDIR/node-cdp.{name}.sock")));
    let _listeners = [&own, &other].map(|path| UnixListener::bind(path).unwrap());
    let options = format!(r#":::{{"inspectorIpc":"{own}","deferredMode":false}}"#);
    let launch = world.guarded(&[]).env("VSCODE_INSPECTOR_OPTIONS", &options);
    let connect = |path| launch.run(&["node", "-e", "require('net').connect(process.argv[1]).unref()", path]);
    connect(&own).assert_clean();
    connect(&other).assert_blocked("connect", &other);
}
