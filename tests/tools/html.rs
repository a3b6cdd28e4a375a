//! `--html`, opened in Chromium. The checks themselves are the scripts in `tests/fixtures/html`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{LEAKED, World, in_namespaces, path_with_set, repository, tool};

/// A browser's first start is slow on a busy machine.
const DEADLINE: Duration = Duration::from_secs(300);

const MARKUP: &str = r#"(.*</script><!--<script>window.ran=1</script><img src=x onerror="window.ran=1">'&amp;<b>"#;
const CONTROLS: &str = "\n\0\x1b[1m\u{202e}\u{2066}\u{200f}";
const CONTROLS_AS_SHOWN: &str = r"\n\u{0}\u{1b}[1m\u{202e}\u{2066}\u{200f}";

/// Runs a script on the page that `write_page` leaves in `out.html`.
fn check_in_browser(script: &str, write_page: impl FnOnce(&World)) {
    in_namespaces(|| {
        let world = World::new();
        world.copy_project("html");
        write_page(&world);
        world.symlink(&repository("target/tools/sets/housekeeping/node/node_modules"), "node_modules");
        let launch = world
            .unguarded()
            .env("PATH", &path_with_set("housekeeping"))
            .env("CHROMIUM", &tool("chromium"))
            .env("SHOWN", &format!("{MARKUP}{CONTROLS_AS_SHOWN}"));
        let run = launch.spawn(&["node", "--test-reporter=tap", script]).wait_up_to(DEADLINE);
        run.assert_status(0).assert_stdout_has("\nok 1 - ").assert_stdout_has("# fail 0");
    });
}

fn convert(world: &World, report: &str) {
    world.testfence(&["report", report, "--html", "out.html"]).assert_failed();
    assert!(world.exists("out.html"));
}

fn merged(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

fn write_report(world: &World, fields: Value) {
    let usual = json!({
        "version": 1, "run_id": "a", "command": ["true"], "exit_status": LEAKED, "lanes": ["shim", "kernel"],
        "peak_memory_bytes": 0, "unguarded": [],
    });
    world.write("report.json", merged(usual, fields).to_string());
    convert(world, "report.json");
}

fn leak(target: &str, test: &str) -> Value {
    json!({
        "kind": "write", "call": "openat", "target": target, "portable_target": target, "locus": "home", "rule": "~",
        "test": test, "processes": [], "count": 1, "blocked": false, "diverted": true,
    })
}

#[test]
fn the_page_has_a_tree_diffs_and_filters_that_work_by_keyboard_and_in_the_dark() {
    check_in_browser("sample.mjs", |world| convert(world, "sample.json"));
}

#[test]
fn a_real_run_writes_its_page() {
    check_in_browser("real.mjs", |world| {
        let script = "export TESTFENCE_TEST=saves; mkdir ~/.acme; mkdir ~/.acme; true";
        world.guarded(&["--html", "out.html"]).sh(script).assert_status(LEAKED);
        world.guarded(&["--html", "clean.html"]).sh("true").assert_clean();
    });
}

#[test]
fn hostile_text_stays_text() {
    check_in_browser("hostile.mjs", |world| {
        let text = &format!("{MARKUP}{CONTROLS}{}", "long".repeat(50));
        let details = json!({
            "call": text, "action": text, "rule": text, "suite": text, "tier": text, "spelled": text, "at": text,
            "because": text, "fix": text, "fix_toml": text, "processes": [{ "pid": 1, "argv": [text, text] }],
        });
        let leaks = [
            merged(leak(&format!("~/{text}"), text), details),
            merged(leak(text, text), json!({ "kind": "connect", "host": text, "database": text })),
            leak("~/__proto__/constructor", "__proto__"),
            leak("~/__proto__/__proto__", "constructor"),
            leak("constructor", "toString"),
        ];
        let change = json!({
            "path": text, "portable_path": format!("~/{text}"), "change": "added", "tests": [text], "note": text,
            "diff": format!("+{text}"),
        });
        let report = json!({
            "run_id": text, "command": [text, MARKUP], "lanes": [text], "tier": text, "ceiling": text,
            "leaks": leaks, "changes": [change], "warnings": [text], "unguarded": [{ "what": text, "why": text }],
            "unjudged": [{ "cause": text, "count": 1, "blocked": true }],
            "stale": [{ "test": text, "kind": "read", "target": text }],
            "reached": [{ "target": text, "host": text, "tests": [text] }],
            "databases": [{ "target": text, "portable_target": text, "database": text }],
        });
        write_report(world, report);
    });
}

#[test]
fn ten_thousand_of_anything_make_a_small_page() {
    check_in_browser("large.mjs", |world| {
        let tests = Vec::from_iter((0..10_000).map(|number| format!("test-{number:05}")));
        let mut leaks = Vec::new();
        for (number, test) in tests.iter().enumerate() {
            let host = format!("host-{number:05}.example");
            leaks.push(leak(&format!("~/folder/file-{number:05}"), test));
            leaks.push(leak("~/shared", test));
            leaks.push(merged(leak(&format!("{host}:443"), test), json!({ "kind": "connect", "host": host })));
        }
        let change = json!({
            "path": "~/shared", "portable_path": "~/shared", "change": "added", "tests": tests,
            "diff": "+line\n".repeat(10_000),
        });
        write_report(world, json!({ "leaks": leaks, "changes": [change] }));
    });
}
