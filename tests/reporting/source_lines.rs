//! The `at` line. In the fixtures, a line that leaks ends with `at: TARGET in FUNCTION`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{LANES, LEAKED, Outcome, World, table};

/// For each leak, by the last name in its target.
type Lines = BTreeMap<String, Option<String>>;

fn project(folder: &str) -> World {
    let world = World::new();
    world.copy_project(&format!("source-lines/{folder}"));
    world.stand_in("~/bin/kubectl");
    world.stand_in("~/bin/helm");
    world
}

fn marked(world: &World) -> Lines {
    let found = world.unguarded().run(&["grep", "-rnI", " at: [a-z]* in "]);
    let mark = |line: &str| {
        let (file, rest) = line.split_once(':')?;
        let (target, function) = rest.split_once(" at: ")?.1.split_once(' ')?;
        Some((target.to_owned(), Some(format!("{file}:{} {function}", rest.split(':').next()?))))
    };
    found.assert_status(0).stdout.lines().map(|line| mark(line).unwrap()).collect()
}

fn reported(run: &Outcome) -> Lines {
    let report = run.assert_failed().json();
    let entry = |leak: &Value| {
        let name = leak["target"].as_str().unwrap().rsplit('/').next().unwrap();
        (name.to_owned(), leak["at"].as_str().map(str::to_owned))
    };
    report["leaks"].as_array().unwrap().iter().map(entry).collect()
}

const PYTHON: &str = "PYTHONPATH=env/site-packages python3 main.py";
const KERNEL: &[&str] = &["kernel"];

fn check((language, build, command, lanes): (&str, &str, &str, &[&str])) {
    let world = project(language);
    let expected = marked(&world);
    world.prepare(build);
    let before = world.snapshot();
    for lanes in lanes {
        let run = world.guarded(&["--lanes", lanes]).sh(command);
        assert_eq!(reported(&run), expected, "with --lanes {lanes}{run}");
    }
    before.assert_unchanged();
    world.unguarded().sh(command).assert_status(0);
    assert!(world.exists("~/direct"));
}

table! { check;
    python_lines_are_found: ("python", "true", PYTHON, &LANES),
    c_lines_are_found: ("c", "gcc -g -pthread main.c", "./a.out", &LANES),
    optimised_c_lines_are_found: ("c", "gcc -g -O2 -pthread main.c", "./a.out", &LANES),
    static_c_lines_are_found: ("c", "gcc -g -static -pthread main.c", "./a.out", KERNEL),
    rust_lines_are_found: ("rust", "cargo test --offline --lib --no-run", "$(find target -name 'acme-*' -type f -executable)", &LANES),
    go_lines_are_found_without_dwarf: ("go", "go test -c -vet=off -ldflags='-s -w'", "./acme.test", KERNEL),
}

#[test]
fn a_program_without_debug_information_has_no_line() {
    let world = project("c");
    world.prepare("gcc -pthread main.c");
    let lines = reported(&world.guarded(&[]).run(&["./a.out"]));
    assert_eq!(lines.into_values().collect::<Vec<_>>(), [None, None, None, None]);
}

#[test]
fn garbled_debug_information_costs_only_the_line() {
    let world = project("c");
    world.prepare("gcc -g -pthread main.c && objcopy --update-section .debug_info=main.c a.out");
    let run = world.guarded(&[]).run(&["./a.out"]);
    assert_eq!(reported(run.assert_status(LEAKED)).into_values().collect::<Vec<_>>(), [None, None, None, None]);
}

#[test]
fn a_child_program_is_not_given_its_parents_line() {
    let world = project("child");
    let run = world.guarded(&[]).run(&["python3", "main.py"]);
    assert_eq!(reported(&run), Lines::from([("direct".to_owned(), None)]));
}

#[test]
fn a_script_of_a_virtualenv_in_the_project_is_not_the_projects() {
    let world = project("virtualenv");
    let run = world.guarded(&[]).run(&["python3", "venv/bin/tool"]);
    assert_eq!(reported(&run), Lines::from([("direct".to_owned(), None)]));
}

#[test]
fn a_program_that_was_rebuilt_during_the_run_is_read_again() {
    let world = project("c");
    let script = "gcc -g -no-pie -pthread main.c && HOME=~/bin ./a.out; cp main.c moved.c; gcc -g -no-pie -pthread moved.c && ./a.out";
    let run = world.guarded(&[]).sh(script);
    let json = run.assert_status(LEAKED).report_text();
    assert_eq!((json.matches("\"main.c:").count(), json.matches("\"moved.c:").count()), (4, 4), "{run}");
}

#[test]
fn pytest_shows_the_line_in_the_tests_failure() {
    let world = project("python");
    let line = marked(&world)["direct"].clone().unwrap();
    let run = world.guarded(&[]).env("PYTHONPATH", "env/site-packages").run(&["pytest"]);
    run.assert_stdout_has(&format!("at       {line}")).assert_stderr_has(&format!("at       {line}"));
}
