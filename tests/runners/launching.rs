//! How adapters get into runners, and what happens when one fails.

use super::{JUNIT_BUILD, project};
use crate::support::{Build, World, compile, table};

#[test]
fn errors_in_adapters_are_logged_and_give_one_warning() {
    let world = World::new();
    let script = "for text in first/problem second; do true 2>/dev/null <> /dev/null/testfence/error/$text; done; true";
    let run = world.guarded(&[]).env("TESTFENCE_LOG", &world.path("$TMPDIR/log")).sh(script);
    assert_eq!(run.assert_clean().stderr.matches("an adapter stepped aside").count(), 1, "{run}");
    let log = world.read("$TMPDIR/log");
    assert!(log.contains("after an error: first/problem") && log.contains("after an error: second"), "{log}");
}

/// Runs `script` as a launcher would that passes on only a few variables, with a shell in between.
fn filtered(script: &str) -> String {
    format!("env -i HOME=$HOME PATH=$PATH TMPDIR=$TMPDIR sh -c 'true; {script}' || echo the runner failed")
}

fn is_named_and_failed_behind_a_filter((folder, script, name): (&str, &str, &str)) {
    let world = project(folder);
    world.write("Makefile", format!("all:\n\t{script}\n"));
    let run = world.guarded(&[]).sh(&filtered("make"));
    let expected = ["child", "swallows"].map(|test| (test.to_owned(), name.replace("{}", test)));
    assert_eq!(run.assert_stdout_has("the runner failed").blamed(&world), expected, "{run}");
    assert!(!world.exists("~/child") && !world.exists("~/swallows"), "{run}");
}

table! { is_named_and_failed_behind_a_filter;
    node_test_behind_a_filter: ("node", "node --test all.test.mjs", "all.test.mjs > acme > {}"),
    unittest_behind_a_filter: ("unittest", "python -m unittest", "test_acme.Acme.test_{}"),
    rspec_behind_a_filter: ("rspec", "rspec", "spec/acme_spec.rb > acme {}"),
}

#[test]
fn a_python_script_behind_a_filter_gets_its_adapter_and_sees_no_variable() {
    let world = World::new();
    world.copy_project("launchers/filtered");
    for script in ["python run_tests.py", "PYTHONPATH=mine:yours python run_tests.py"] {
        let run = world.guarded(&[]).sh(&filtered(script));
        run.assert_blamed(&world, &[("swallows", "__main__.Acme.test_swallows")]);
        let control = world.unguarded().sh(&filtered(script));
        assert_eq!(run.stdout, format!("{}the runner failed\n", control.stdout), "{run}");
        world.prepare("rmdir ~/swallows");
    }
}

#[test]
fn programs_behind_a_filter_see_what_they_would_unguarded() {
    let world = World::new();
    world.install(&compile("show_environment", Build::Static), "~/bin/static-env");
    let scripts = [
        "env",
        "static-env",
        "bash -c env",
        "LD_PRELOAD=libm.so.6 PYTHONPATH=mine env | sort",
        r#"python -I -c "import os; print(os.environ)""#,
        r#"awk "BEGIN { system(\"env\") }""#,
    ];
    let script = filtered(&scripts.join(" && "));
    let control = world.unguarded().sh(&script);
    assert!(!control.stdout.contains("the runner failed"), "{control}");
    world.guarded(&[]).sh(&script).assert_clean().assert_stdout(control.stdout.trim_end());
}

#[test]
fn options_for_mavens_jvm_go_to_java_and_not_to_a_wrapper() {
    let world = World::new();
    world.install("/bin/echo", "~/bin/java");
    let run = world.guarded(&[]).sh("nice java -Dmaven.multiModuleProjectDirectory=. Main");
    run.assert_clean().assert_stdout("-Dmaven.build.cache.enabled=false -Dmaven.multiModuleProjectDirectory=. Main");
}

const CONSOLE: &str = "/usr/share/java/junit-platform-console-standalone.jar";

#[test]
fn the_jvm_says_nothing_of_the_agent_and_jacoco_does_not_count_it() {
    let world = project("junit");
    world.prepare(JUNIT_BUILD);
    world.prepare("jar --extract --file /usr/share/java/org.jacoco.agent.jar jacocoagent.jar");
    let jacoco = "-javaagent:jacocoagent.jar=destfile=coverage,includes=Acme*:testfence.*";
    let run = world.guarded(&[]).run(&["java", jacoco, "-jar", CONSOLE, "-cp", ".", "-m", "AcmeTest#swallows"]);
    run.assert_stdout_has("1 tests failed").assert_blamed(&world, &[("swallows", "AcmeTest#swallows")]);
    assert!(!run.stderr.contains("Picked up"), "{run}");
    let coverage = std::fs::read(world.path("coverage")).unwrap();
    let coverage = String::from_utf8_lossy(&coverage);
    assert!(coverage.contains("AcmeTest") && !coverage.contains("testfence"), "{coverage:?}");
}

#[test]
fn the_junit_adapter_steps_aside_where_it_can_not_reach_junit() {
    let world = project("junit");
    world.prepare(&format!("{JUNIT_BUILD} Isolated.java"));
    let run = world.guarded(&[]).run(&["java", "Isolated", CONSOLE, "-cp", ".", "-m", "AcmeTest#swallows"]);
    run.assert_stdout_has("1 tests successful").assert_stderr_has("an adapter stepped aside");
    run.assert_blamed(&world, &[("swallows", "nobody")]);
}

#[test]
fn a_dynamic_test_that_leaks_fails_its_factory() {
    let world = project("junit");
    world.prepare(&format!("{JUNIT_BUILD} FactoryTest.java"));
    let run = world.guarded(&[]).run(&["java", "-jar", CONSOLE, "-cp", ".", "-c", "FactoryTest"]);
    run.assert_stdout_has("1 containers failed").assert_blamed(&world, &[("dynamic", "FactoryTest#cases[2]")]);
}
