//! What a run says, on the terminal and in its JSON report.

use std::fs;

use crate::support::{LANES, LEAKED, Report, World};

#[test]
fn a_clean_run_prints_one_line_on_standard_error() {
    let run = World::new().guarded(&[]).run(&["true"]);
    run.assert_clean().assert_stdout("");
    assert!(run.stderr.starts_with("testfence: no leaks"), "{run}");
    assert_eq!(run.stderr.lines().count(), 1, "{run}");
}

#[test]
fn an_entry_says_which_test_touched_what_through_whom_and_what_to_do() {
    let script = "TESTFENCE_TEST=saves_token touch -c ~/.config/acme/token 2> /dev/null; true";
    let run = World::new().guarded(&[]).sh(script);
    let line = |label: &str| {
        let found = run.stderr.lines().find(|line| line.trim_start().starts_with(label));
        found.unwrap_or_else(|| panic!("no line for {label}{run}"))
    };
    assert_eq!(line("leak:"), "leak: saves_token");
    assert!(line("write").contains("~/.config/acme/token") && line("write").contains("blocked"));
    assert!(line("by").contains("sh -c") && line("by").contains("> touch"), "{run}");
    assert!(line("because").contains("home"), "{run}");
    assert!(line("fix").contains("--allow"), "{run}");
    assert_eq!(line("testfence:"), "testfence: 1 leak in 1 test; nothing live was changed");
}

#[test]
fn the_json_report_describes_the_run_and_the_leak() {
    let world = World::new();
    let script = "echo $TESTFENCE_RUN_ID $$; echo x > ~/.acme; exit 3";
    let run = world.guarded(&[]).sh(script);
    let (report, leak) = (run.report(), run.assert_leak("write", &world.path("~/.acme")));
    let (run_id, pid) = run.stdout.trim().split_once(' ').unwrap();

    assert_eq!((report.version, &*report.run_id, report.exit_status), (1, run_id, 3));
    assert_eq!(report.command, ["/bin/sh", "-c", script]);
    assert_eq!(report.lanes, ["shim", "kernel"]);
    assert!(report.unguarded.is_empty());
    assert_eq!((&*leak.call, &*leak.rule, leak.test), ("openat", "~", None));
    assert_eq!((leak.locus.as_deref(), leak.count, leak.blocked), (Some("home"), 1, true));
    assert_eq!(leak.processes.len(), 1);
    assert_eq!(leak.processes[0].pid.to_string(), pid);
    assert_eq!(leak.processes[0].argv, report.command);
}

#[test]
fn the_chain_of_processes_runs_from_the_command_to_the_caller() {
    let world = World::new();
    for lanes in LANES {
        let run = world.guarded(&["--lanes", lanes]).sh("bash -c 'mkdir ~/.acme; true'; true");
        let chain = Vec::from_iter(run.only_leak().processes.into_iter().map(|mut process| process.argv.remove(0)));
        assert_eq!(chain, ["/bin/sh", "bash", "mkdir"]);
    }
}

#[test]
fn equal_leaks_are_one_entry_with_a_count() {
    let world = World::new();
    let script = "for test in a a a b; do TESTFENCE_TEST=$test mkdir ~/.acme; done; true";
    for lanes in LANES {
        let run = world.guarded(&["--lanes", lanes]).sh(script);
        let leaks = run.assert_status(LEAKED).assert_stderr_has("3 times").report().leaks;
        let mut counts = Vec::from_iter(leaks.iter().map(|leak| (leak.test.as_deref(), leak.count)));
        counts.sort();
        assert_eq!(counts, [(Some("a"), 3), (Some("b"), 1)]);
    }
}

#[test]
fn each_run_fills_its_own_id_into_the_reports_name() {
    let world = World::new();
    world.mkdir("reports");
    for _ in 0..2 {
        let run = world.testfence(&["--json", "reports/{run_id}.json", "--", "printenv", "TESTFENCE_RUN_ID"]);
        let id = run.stdout.trim();
        assert_eq!(Report::parse(&world.read(&format!("reports/{id}.json"))).run_id, id);
    }
    assert_eq!(fs::read_dir(world.path("reports")).unwrap().count(), 2);
}

#[test]
fn control_characters_never_reach_the_terminal_raw() {
    let world = World::new();
    let nasty = "a\x1b[2J\x07\r\u{9b}\nleak: forged";
    let path = world.path(&format!("~/{nasty}"));
    let launch = world.guarded(&[]).env("TESTFENCE_TEST", nasty);
    let run = launch.run(&["sh", "-c", r#"mkdir "$0" 2> /dev/null"#, &path]);
    run.assert_leak("write", &path);
    assert!(!run.stderr.contains(['\x07', '\r', '\u{9b}']) && !run.stderr.contains("\x1b[2J"), "{run}");
    assert!(!run.stderr.contains("\nleak: forged"), "{run}");
}

#[test]
fn a_path_that_is_not_utf8_is_refused_and_reported() {
    let world = World::new();
    let before = world.snapshot();
    for lanes in LANES {
        let run = world.guarded(&["--lanes", lanes]).sh(r#"mkdir ~/"$(printf 'caf\351')""#);
        assert!(run.only_leak().target.starts_with(&world.path("~/caf")), "{run}");
    }
    before.assert_unchanged();
}

#[test]
fn a_report_to_standard_error_adds_to_the_log_that_is_there() {
    let world = World::new();
    for place in ["/dev/stderr", "/proc/self/fd/2"] {
        let run = world.testfence(&["--json", place, "--", "sh", "-c", "echo from the suite >&2"]);
        run.assert_status(0)
            .assert_stderr_has("from the suite")
            .assert_stderr_has("no leaks")
            .assert_stderr_has("run_id");
    }
}

#[test]
fn the_summary_says_how_many_leaks_have_a_test_and_how_many_have_none() {
    let run = World::new().guarded(&[]).sh("TESTFENCE_TEST=one mkdir ~/a ~/b; mkdir ~/c; true");
    run.assert_stderr_has("testfence: 3 leaks: 2 in 1 test, 1 under no known test runner; nothing live was changed");
}

#[test]
fn a_report_that_replaces_a_private_file_is_private_too() {
    let world = World::new();
    world.prepare("touch report.json && chmod 600 report.json");
    world.testfence(&["--json", "report.json", "--", "true"]).assert_status(0);
    world.unguarded().sh("test -s report.json && stat -c %a report.json").assert_stdout("600");
}
