//! A runner is guarded however it is spelled, at any depth, and once.

use testfence_policy::runners::script_of;

use super::{assert_stopped_once, assert_unguarded, auto, project, take_reports};
use crate::support::{Build, LEAKED, World, compile, fixture, repository, table, tool};

/// A suite's folder, a line of shell, and the name of the test that makes `~/swallows`.
fn stops_the_leak_and_fails_its_test((folder, script, test): (&str, &str, &str)) {
    let world = project(folder);
    if folder == "vitest" {
        world.symlink(&tool("vitest").replace("/.bin/", "/"), "node_modules/vitest");
        world.symlink(&tool("vitest"), "node_modules/.bin/vitest");
    }
    let script = format!("touch ~/before; {script}; status=$?; touch ~/after; exit $status");
    let run = auto(&world).run(&["bash", "-c", &script]);
    assert_eq!(assert_stopped_once(&world, &run, "~/swallows").as_deref(), Some(test), "{run}");
    assert!(![0, LEAKED].contains(&run.status), "the runner itself did not fail{run}");
    assert!(world.exists("~/before") && world.exists("~/after"), "{run}");

    world.unguarded().run(&["bash", "-c", &script]).assert_status(0);
    assert!(world.exists("~/swallows"));
}

const PYTEST: &str = "test_acme.py::Acme::test_swallows";
const JAVASCRIPT: &str = "all.test.js > acme > swallows";
const CARGO: &str = "tests_with_a_long_name::swallows";

table! { stops_the_leak_and_fails_its_test;
    pytest: ("unittest", "pytest", PYTEST),
    python_dash_m_pytest: ("unittest", "python -m pytest", PYTEST),
    uv_run_pytest: ("unittest", "uv run --offline --no-project pytest", PYTEST),
    pytest_with_workers: ("unittest", "pytest -n 2", PYTEST),
    pytest_behind_make: ("unittest", "printf 'all:\\n\\tpytest\\n' | make -f -", PYTEST),
    pytest_behind_a_cleared_environment: ("unittest", "env -i HOME=~ PATH=\"$PATH\" sh -c 'sh -c pytest; exit'", PYTEST),
    pytest_after_a_run_that_has_stopped: ("unittest", "eval \"$(testfence start)\"; testfence stop; pytest", PYTEST),
    unittest: ("unittest", "python -m unittest", "test_acme.Acme.test_swallows"),
    a_test_file_by_itself: ("unittest", "python tests/login.py", "__main__.Login.test_swallows"),
    a_test_module_by_itself: ("unittest", "python -m tests.login", "__main__.Login.test_swallows"),
    a_rust_test_binary_by_itself: (
        "cargo",
        "cargo test --offline --lib --no-run && $(find target/debug/deps -type f -executable)",
        CARGO,
    ),
    npm_test: ("jest", "npm pkg set scripts.test='jest all.test.js' && npm test", JAVASCRIPT),
    npx_vitest: ("vitest", "npx --offline vitest run all.test", "all.test.mjs > acme > swallows"),
    a_script_that_imports_a_runner: ("node", "node imports-a-runner.js", "imports-a-runner.js > swallows"),
    node_with_an_options_value: ("node", "node --conditions dev --test all.test.mjs", "all.test.mjs > acme > swallows"),
    cargo_test: ("cargo", "cargo test --offline --lib", CARGO),
    go_test: ("go", "go test ./...", "TestAcme/swallows"),
    bats: ("bats", "bats acme.bats", "acme.bats > it's swallows"),
    rspec: ("rspec", "rspec", "spec/acme_spec.rb > acme swallows"),
}

#[test]
fn no_option_in_nodes_help_hides_the_script() {
    let help = World::new().unguarded().run(&["node", "--help"]).stdout;
    // A line such as `  -C, --conditions=...   what it does` has an option's names, and shows whether it takes a value.
    let options = help.lines().filter(|line| line.starts_with("  -")).flat_map(|line| {
        let names = line.trim_start().split("  ").next().unwrap();
        let value = if names.contains('=') && !names.contains("[=") { "value " } else { "" };
        names.split(", ").map(move |name| (name.split([' ', '=', '[', ',']).next().unwrap(), value))
    });
    // These take code in place of a script. The last shares its line with an option that has a value, but takes none.
    let others = ["-e", "--eval", "-p", "--print", "--experimental-default-config-file"];
    let commands =
        options.filter(|(name, _)| !others.contains(name)).map(|(name, value)| format!("node {name} {value}a.js"));
    let (found, hidden): (Vec<_>, Vec<_>) =
        commands.partition(|command| script_of(command.split(' ').map(str::as_bytes)) == Some(b"a.js"));
    assert!(hidden.is_empty() && found.contains(&"node --conditions value a.js".to_owned()), "{hidden:#?}");
}

#[test]
fn a_packages_test_script_is_guarded_though_it_has_no_runner_and_its_other_scripts_are_not() {
    let world = project("jest");
    world.prepare(
        "npm pkg set scripts.test='npm run setup' scripts.setup='node plain.js' scripts.pretest='touch ~/early'",
    );
    let run = auto(&world).run(&["npm", "test"]);
    assert_stopped_once(&world, run.assert_status(LEAKED), "~/swallows");
    assert!(world.exists("~/early"));
    assert_unguarded(&world, &auto(&world).run(&["npm", "run", "setup"]), "~/swallows");
}

#[test]
fn a_server_that_a_packages_test_script_starts_is_the_runs_own() {
    let world = project("jest");
    world.prepare("npm pkg set scripts.test='node_modules/.bin/serves node --test connects.js'");
    world.write("node_modules/.bin/serves", format!("#!/usr/bin/env node\n{}", world.read("serves.js")));
    world.prepare("chmod +x node_modules/.bin/serves");
    auto(&world).run(&["npm", "test"]).assert_status(0).assert_stdout_has("pass 1").assert_stderr_has("no leaks");
}

#[test]
fn a_script_that_runs_other_packages_tests_leaves_each_its_own_policy() {
    let world = project("jest");
    world.write("packages/a/testfence.toml", "write.allow = '~/swallows'");
    world.write("packages/a/package.json", r#"{"name": "a", "scripts": {"test": "node ../../plain.js"}}"#);
    world.prepare("npm pkg set scripts.test='npm test --workspaces' 'workspaces[]=packages/a'");
    auto(&world).run(&["npm", "test"]).assert_status(0);
    assert!(take_reports(&world).len() == 1 && world.exists("~/swallows"));
}

#[test]
fn a_command_that_ran_no_test_is_told_why_it_was_guarded() {
    let world = project("unittest");
    let run = auto(&world).run(&["perl", "login.t"]);
    assert_stopped_once(&world, run.assert_stderr_has("put TESTFENCE_AUTO=off before it"), "~/swallows");
    world.install(&compile("create", Build::Dynamic), "~/bin/behave");
    assert!(!auto(&world).sh("behave ~/leaked").assert_status(LEAKED).stderr.contains("TESTFENCE_AUTO"));
    assert!(!auto(&world).run(&["pytest", "test_acme.py"]).assert_status(1).stderr.contains("TESTFENCE_AUTO"));
}

/// A stand-in for a runner, which creates the file that its argument names.
fn with_fake_runner(build: Build) -> World {
    let world = World::with_testfence_on_path();
    world.install(&compile("create", build), "~/bin/ctest");
    world
}

#[test]
fn a_static_runner_is_guarded_whichever_function_starts_it() {
    let world = with_fake_runner(Build::Static);
    let (by_path, leak) = (world.path("~/bin/ctest"), world.path("~/leaked"));
    for build in [Build::Dynamic, Build::Musl] {
        for way in ["execv", "execve", "execvp", "execvpe", "posix_spawn", "posix_spawnp"] {
            let program = if way.contains("vp") || way.ends_with('p') { "ctest" } else { &by_path };
            let run = auto(&world).run(&[&compile("launch", build), way, program, &leak]);
            assert_stopped_once(&world, run.assert_status(LEAKED), "~/leaked");
        }
    }
    assert_stopped_once(&world, &auto(&world).run(&["ctest", &leak]), "~/leaked");
}

#[test]
fn a_runner_is_guarded_though_its_parent_has_no_hooks() {
    for world in [Build::Dynamic, Build::Musl].map(with_fake_runner) {
        for (build, way) in [(Build::Static, "execvp"), (Build::Dynamic, "execlp")] {
            let run = auto(&world).run(&[&compile("launch", build), way, "ctest", &world.path("~/leaked")]);
            assert_stopped_once(&world, run.assert_status(LEAKED), "~/leaked");
        }
    }
    let world = project("unittest");
    let run = auto(&world).run(&[&compile("launch", Build::Static), "execvp", "pytest", "-q"]);
    assert_eq!(assert_stopped_once(&world, &run, "~/swallows").as_deref(), Some(PYTEST));
}

#[test]
fn each_runner_has_its_own_projects_policy() {
    let world = with_fake_runner(Build::Dynamic);
    world.write("~/code/a/testfence.toml", "write.allow = '~/from-a'");
    world.write("~/code/b/testfence.toml", "");
    let script = "cd ~/code/a; ctest ~/from-a; cd ../b; ctest ~/from-a; ctest ../a/file; ctest file";
    let run = auto(&world).current_dir("~").sh(script);
    run.assert_stdout("ok\nEACCES\nEACCES\nok").assert_status(0);
    assert_eq!(take_reports(&world).len(), 4);
}

fn is_wrapped_once((folder, script): (&str, &str)) {
    let world = project(folder);
    world.install(&repository("packaging/python/pytest_testfence.py"), "$WORLD/site/pytest_testfence.py");
    let run = auto(&world).env("PYTHONPATH", &world.path("$WORLD/site")).run(&["bash", "-c", script]);
    let output = format!("{}{}", run.stdout, run.stderr);
    assert_eq!(output.lines().filter(|line| line.starts_with("testfence: ")).count(), 1, "{run}");
    assert!(
        output.contains("~/swallows  (blocked") && !output.contains("unguarded") && !world.exists("~/swallows"),
        "{run}"
    );
}

table! { is_wrapped_once;
    a_wrapped_runner_is_not_wrapped_again: ("unittest", "testfence -- pytest"),
    nor_with_only_the_kernel_lane: ("unittest", "testfence --lanes kernel -- sh -c pytest"),
    nor_by_the_pytest_plugin: ("unittest", "pytest -p pytest_testfence --testfence"),
    nor_by_a_second_auto: ("unittest", "testfence auto -- sh -c pytest"),
    nor_by_cargos_runner: ("cargo", "cargo --config \"target.'cfg(unix)'.runner='testfence --'\" test --offline --lib"),
    nor_by_a_packages_script: ("jest", "npm pkg set scripts.test='npm run unit' scripts.unit='testfence -- jest all.test'; npm test"),
    nor_by_gos_exec: ("go", "GOFLAGS=-exec=testfence go test ./..."),
}

#[test]
fn a_package_with_its_own_policy_keeps_the_run_that_gos_exec_starts() {
    let world = project("go");
    world.prepare("mkdir inner && mv acme_test.go inner");
    let run = || auto(&world).env("GOFLAGS", "-exec=testfence").run(&["sh", "-c", "go test ./..."]);
    assert!(!run().stdout.contains("touch is live"));
    world.write("inner/testfence.toml", "exec.live = 'touch'");
    run().assert_failed().assert_stdout_has("touch is live by");
}

#[test]
fn a_leak_while_cargo_builds_the_tests_gets_no_hint_to_turn_auto_off() {
    let world = project("cargo");
    world.install(&fixture("auto-build-script.rs"), "build.rs");
    let command = ["cargo", "test", "--offline", "--lib", "innocent"];
    let run = auto(&world).run(&command);
    assert_stopped_once(&world, &run, "~/built");
    assert!(!run.stderr.contains("TESTFENCE_AUTO"), "{run}");
    world.prepare("cargo clean --offline");
    world.unguarded().assert_makes("~/built", &command);
}

#[test]
fn the_action_can_guard_only_the_runners() {
    let world = project("unittest");
    let launch = world.unguarded().env("TESTFENCE_ACTION_SCRIPT", "touch ~/installed\npytest\ntouch ~/went-on");
    let run = launch.clone().env("TESTFENCE_ACTION_AUTO", "true").run(&[&repository("packaging/action/run")]);
    run.assert_status(1).assert_stderr_has(&format!("leak: {PYTEST}"));
    assert!(world.exists("~/installed") && !world.exists("~/swallows") && !world.exists("~/went-on"), "{run}");
    let run = launch.env("TESTFENCE_ACTION_AUTO", "maybe").run(&[&repository("packaging/action/run")]);
    run.assert_failed().assert_stdout_has("must be true or false");
}
