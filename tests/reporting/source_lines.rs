//! The `at` line and the stack. In the fixtures, a line that leaks ends with `at: TARGET in FUNCTION`, or with
//! `nowhere: TARGET` if the leak must have no line.
//!
//! `scripts/versions` runs the tests whose names have `python`, `go_` or `rust_` under other versions too.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{LANES, LEAKED, Outcome, TESTFENCE, World, table};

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
    let found = world.unguarded().run(&["grep", "-rnIE", " at: [a-z]* in | nowhere: [a-z]*$"]);
    let mark = |line: &str| {
        let (file, rest) = line.split_once(':')?;
        if let Some((_, target)) = rest.split_once(" nowhere: ") {
            return Some((target.to_owned(), None));
        }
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
/// Python 3.8 records a script's path as it was given.
const PYTHON_CHILDREN: &str = "python3 $PWD/main.py";
const RUST_BUILD: &str = "cargo test --offline --lib --no-run";
const RUST: &str = "$(find target -name 'acme-*' -type f -executable)";
const KERNEL: &[&str] = &["kernel"];

/// On arm64 a walk that starts in /proc can't leave a function whose return address is still in a register, or that has
/// no unwind table. Such a leak may have no line, but never a wrong one.
fn may_lack_line_on_arm64(language: &str, build: &str, lanes: &str, name: &str) -> bool {
    match (language, name) {
        _ if build.starts_with("musl") => lanes != "shim" || language.starts_with("children"),
        // These call `mkdir`.
        ("c", "thread") | ("rust", "folder") => lanes == "kernel",
        _ => false,
    }
}

fn check((language, build, command, lanes): (&str, &str, &str, &[&str])) {
    let world = project(language);
    let expected = marked(&world);
    world.prepare(build);
    let before = world.snapshot();
    for lanes in lanes {
        let run = world.guarded(&["--lanes", lanes]).sh(command);
        let (found, mut expected) = (reported(&run), expected.clone());
        for (name, line) in &mut expected {
            if cfg!(target_arch = "aarch64") && may_lack_line_on_arm64(language, build, lanes, name) {
                line.take_if(|_| found.get(name) == Some(&None));
            }
        }
        assert_eq!(found, expected, "with --lanes {lanes}{run}");
    }
    before.assert_unchanged();
    world.unguarded().sh(command).assert_status(0);
    assert!(world.exists("~/direct") || world.exists("~/run"));
}

table! { check;
    python_lines_are_found: ("python", "true", PYTHON, &LANES),
    c_lines_are_found: ("c", "gcc -g -pthread main.c", "./a.out", &LANES),
    optimised_c_lines_are_found: ("c", "gcc -g -O2 -pthread main.c", "./a.out", &LANES),
    static_c_lines_are_found: ("c", "gcc -g -static -pthread main.c", "./a.out", KERNEL),
    musl_c_lines_are_found: ("c", "musl-gcc -g main.c", "./a.out", &LANES),
    optimised_static_musl_c_lines_are_found: ("c", "musl-gcc -g -O2 -static main.c", "./a.out", KERNEL),
    rust_lines_are_found: ("rust", RUST_BUILD, RUST, &LANES),
    go_lines_are_found_without_dwarf: ("go", "go test -c -vet=off -ldflags='-s -w'", "./acme.test", KERNEL),

    python_lines_that_start_children_are_found: ("children/python", "true", PYTHON_CHILDREN, &LANES),
    c_lines_that_start_children_are_found: ("children/c", "gcc -g -pthread main.c", "./a.out", &LANES),
    optimised_c_lines_that_start_children_are_found: ("children/c", "gcc -g -O2 -pthread main.c", "./a.out", &LANES),
    musl_c_lines_that_start_children_are_found: ("children/c", "musl-gcc -g main.c", "./a.out", &LANES),
    static_c_lines_that_start_children_are_found: ("children/c", "gcc -g -static -pthread main.c", "./a.out", KERNEL),
    rust_lines_that_start_children_are_found: ("children/rust", RUST_BUILD, RUST, &LANES),
    go_lines_that_start_children_are_found: ("children/go", "go test -c -vet=off -ldflags='-s -w'", "./acme.test", KERNEL),
}

/// Under Yama, the controller of `start` needs each process's consent. `scripts/vm` runs these there.
fn check_under_start((language, build, command, test): (&str, &str, &str, Option<&str>)) {
    let world = project(language);
    let expected = marked(&world);
    world.prepare(build);
    let script = format!(r#"eval "$("$0" start)"; {command} >&2; "$0" stop --json -"#);
    let mut run = world.unguarded().run(&["sh", "-c", &script, TESTFENCE]);
    run.json = Some(run.stdout.clone());
    assert_eq!(reported(&run), expected, "{run}");
    let leaks = run.report().leaks;
    let first = leaks.iter().find(|leak| leak.target.ends_with("/direct") || leak.target.ends_with("/run")).unwrap();
    assert_eq!(first.test.as_deref(), test, "{run}");
}

table! { check_under_start;
    under_start_python_lines_are_found: ("python", "true", PYTHON, None),
    under_start_python_lines_that_start_children_are_found: ("children/python", "true", PYTHON_CHILDREN, None),
    under_start_c_lines_are_found: ("c", "gcc -g -pthread main.c", "./a.out", None),
    under_start_rust_lines_and_names_are_found: ("rust", RUST_BUILD, RUST, Some("leaks")),
    under_start_rust_lines_and_names_are_found_for_children: ("children/rust", RUST_BUILD, RUST, Some("waits")),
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
    let count = |file| json.matches(&format!("\"at\": \"{file}:")).count();
    assert_eq!((count("main.c"), count("moved.c")), (4, 4), "{run}");
}

#[test]
fn pytest_shows_the_line_in_the_tests_failure() {
    let world = project("python");
    let line = marked(&world)["direct"].clone().unwrap();
    let run = world.guarded(&[]).env("PYTHONPATH", "env/site-packages").run(&["pytest"]);
    run.assert_stdout_has(&format!("at       {line}")).assert_stderr_has(&format!("at       {line}"));
}

/// The stack of the leak whose target has this last name.
fn stack(run: &Outcome, name: &str) -> Vec<String> {
    let report = run.json();
    let mut leaks = report["leaks"].as_array().unwrap().iter();
    let leak = leaks.find(|leak| leak["target"].as_str().unwrap().ends_with(name)).unwrap_or_else(|| panic!("{run}"));
    assert_eq!(leak["at"], leak["stack"][0]);
    serde_json::from_value(leak["stack"].clone()).unwrap()
}

/// Each frame's file and function.
fn functions(stack: &[String]) -> Vec<String> {
    let without_line = |frame: &String| {
        let (place, function) = frame.split_once(" in ").unwrap();
        format!("{} {function}", place.split(':').next().unwrap())
    };
    stack.iter().map(without_line).collect()
}

fn has_stack((folder, script, target, expected): (&str, &str, &str, &[&str])) {
    let run = project(folder).guarded(&[]).sh(script);
    assert_eq!(functions(&stack(&run, target)), expected, "{run}");
}

table! { has_stack;
    python_stack_goes_on_through_the_parent: (
        "children/python",
        PYTHON_CHILDREN,
        "/own",
        &["tool.py save", "tool.py <module>", "main.py waits", "main.py <module>"],
    ),
    python_stack_leaves_out_the_script_that_started_the_runner: (
        "children/python",
        "python3 run_suite.py",
        "/.gitconfig.lock",
        &["test_tool.py configure", "test_tool.py test_configures"],
    ),
    go_stack_has_inlined_functions:
        ("go", "go test -vet=off", "/inlined", &["store/store.go store.Save", "acme_test.go acme.TestLeaks"]),
    go_stack_has_no_frame_twice_before_an_exec: ("go", "go test -vet=off", "/kubectl", &["acme_test.go acme.TestLeaks"]),
    a_c_stack_reaches_main: ("c", "gcc -g -pthread main.c && ./a.out", "/direct", &["main.c save", "main.c main"]),
}

#[test]
fn python_stack_keeps_only_the_innermost_frames_of_a_recursion() {
    let run = project("children/python").guarded(&[]).sh("python3 $PWD/recursive.py");
    assert_eq!(stack(&run, "/deep"), ["recursive.py:5 in descend"; 64]);
}

#[test]
fn a_stack_is_kept_by_a_merge_and_is_in_the_page() {
    let world = project("children/python");
    let run = world.guarded(&[]).run(&["python3", "run_suite.py"]);
    world.write("a.json", run.report_text());
    world.write("b.json", world.guarded(&[]).run(&["python3", "tool.py"]).report_text());
    world.testfence(&["report", "a.json", "b.json", "--json=all.json", "--html=all.html"]).assert_status(LEAKED);
    let leaks = &super::json(&world, "all.json")["leaks"];
    assert_eq!(leaks[0]["stack"], json!(["test_tool.py:6 in configure", "test_tool.py:11 in test_configures"]));
    assert_eq!(leaks[1]["stack"], json!(["tool.py:7 in save", "tool.py:10 in <module>"]));
    assert!(world.read("all.html").contains(r"test_tool.py:6 in configure\ntest_tool.py:11 in test_configures"));
}
