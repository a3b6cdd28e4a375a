//! A program that is no test runner does not notice the adapters, even when a test starts it.

use super::project;
use crate::support::{World, fixture, table};

/// Prints the variables by which adapters get in.
const SHOW: &str = "env | grep -E '^(NODE_OPTIONS|BASH_ENV|GOFLAGS|SPEC_OPTS|JAVA_TOOL_OPTIONS)=' | sort";

fn behaves_as_unguarded(script: &str) {
    let world = World::new();
    world.copy_project("runners/quiet");
    let script = format!("{{ {script}; }} 2>&1");
    let control = world.unguarded().env("SHOW", SHOW).sh(&script);
    for lanes in ["auto", "shim"] {
        let run = world.guarded(&["--lanes", lanes]).env("SHOW", SHOW).sh(&script);
        run.assert_clean().assert_stdout(control.assert_status(0).stdout.trim_end());
    }
}

table! { behaves_as_unguarded;
    node_sees_no_adapter: "node -p '[process.env.NODE_OPTIONS, Object.keys(require.cache)]' jest",
    bash_sees_no_adapter: "bash -c 'trap; declare -F; eval \"$SHOW\"'",
    go_sees_no_adapter: "go env GOFLAGS",
    ruby_sees_no_adapter: "ruby -e 'p $LOADED_FEATURES.size; system(ENV[\"SHOW\"])'",
    java_picks_up_nothing: "java Show.java",
    python_loads_no_adapter: "python -c 'import sys; print([name for name in sys.modules if \"fence\" in name])'",
    a_runners_name_as_an_argument_lends_nothing: "sh -c \"$SHOW\" jest mocha go test rspec",
}

#[test]
fn a_cleared_environment_stays_cleared_for_node() {
    let script = format!("env -i {} -p 'Object.keys(process.env)'", crate::support::tool("node"));
    World::new().guarded(&[]).sh(&script).assert_clean().assert_stdout("[]");
}

/// Each suite's `innocent` starts `meet`, which here shows what it was given.
fn a_test_sees_only_the_users_own((folder, variable, script): (&str, &str, &str)) {
    let world = project(folder);
    world.install(&fixture("runners/show"), "~/bin/meet");
    world.write("mine.bash", "");
    let (name, value) = variable.split_once('=').unwrap();
    world.guarded(&[]).env("SHOW", SHOW).env(name, value).sh(script).assert_clean();
    assert_eq!(world.read("$TMPDIR/shown").trim_end(), variable);
}

table! { a_test_sees_only_the_users_own;
    node_test_keeps_node_options: ("node", "NODE_OPTIONS=--no-warnings", "node --test innocent.test.js"),
    jest_keeps_node_options: ("jest", "NODE_OPTIONS=--no-warnings", "jest innocent"),
    vitest_keeps_node_options: ("vitest", "NODE_OPTIONS=--no-warnings", "vitest run innocent"),
    go_test_keeps_goflags: ("go", "GOFLAGS=-vet=off", "go test -run /innocent"),
    bats_keeps_bash_env: ("bats", "BASH_ENV=mine.bash", "bats -f innocent acme.bats"),
    rspec_keeps_spec_opts: ("rspec", "SPEC_OPTS=--no-color", "rspec -e innocent"),
    junit_keeps_java_tool_options: (
        "junit",
        "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1",
        &format!(
            "{} && java -jar /usr/share/java/junit-platform-console-standalone.jar -cp . -m AcmeTest#innocent",
            super::JUNIT_BUILD
        ),
    ),
}

/// Each suite passes, skips and fails by itself. Digits are left out, since some are times.
fn prints_as_unguarded((folder, script): (&str, &str)) {
    let (world, script) = (project(folder), format!("{script} 2>&1"));
    let shape = |text: &str| {
        let lines = text.lines().map(|line| line.split(" (").next().unwrap().replace(char::is_numeric, ""));
        Vec::from_iter(lines.filter(|line| !line.starts_with("Time:")).map(|line| line.replace('.', "")))
    };
    let (control, run) = (world.unguarded().sh(&script), world.guarded(&[]).sh(&script));
    assert!(run.assert_status(control.assert_failed().status).report().leaks.is_empty(), "{run}");
    assert_eq!(shape(&run.stdout), shape(&control.stdout), "{run}{control}");
}

table! { prints_as_unguarded;
    unittest_prints_as_unguarded: ("unittest", "python -m unittest -v clean"),
    node_test_prints_as_unguarded: ("node", "node --test-reporter=tap clean.mjs"),
    jest_prints_as_unguarded: ("jest", "jest clean"),
    mocha_prints_as_unguarded: ("mocha", "mocha -R tap --no-full-trace clean.js"),
    bats_prints_as_unguarded: ("bats", "bats clean.bats"),
    rspec_prints_as_unguarded: ("rspec", "rspec clean.rb"),
}
