//! What `--html` shows with no browser's help. `tests/tools/html.rs` opens the page in one.

use serde_json::json;

use super::leak_awkwardly;
use crate::support::{LEAKED, OWN_ERROR, World};

const HTML: &[&str] = &["--html", "out.html"];

#[test]
fn only_a_clean_run_is_shown_as_clean() {
    let world = World::new();
    let clean = world.guarded(HTML).sh("true").assert_clean().json();
    let page = world.read("out.html");
    assert!(page.contains("<h1>No leaks</h1>") && page.contains("verdict good"), "{page}");

    let unjudged = json!([{ "cause": "out of descriptors", "count": 2, "blocked": true }]);
    let stale = json!([{ "test": "a", "kind": "write", "target": "~/.a" }]);
    let unguarded = json!([{ "what": "/bin/su", "why": "it is setuid" }]);
    let rows = [
        ("unjudged", unjudged, "Some calls were not judged", "were refused: out of descriptors</li>"),
        ("ceiling", json!("--timeout 1s"), "No leaks before the run was cut short", "<li>--timeout 1s was hit"),
        ("unguarded", unguarded, "No leaks in the guarded programs", "<li>/bin/su: it is setuid"),
        ("stale", stale, "No leaks", "<li>a: the baseline has write ~/.a"),
        ("command_status", json!(3), "No leaks", "<li>it ended with status 3"),
        ("warnings", json!(Vec::from_iter((0..150).map(|number| number.to_string()))), "No leaks", "and 50 more"),
    ];
    for (field, value, heading, notice) in rows {
        let mut report = clean.clone();
        report[field] = value;
        world.write("report.json", report.to_string());
        world.testfence(&["report", "report.json", "--html", "out.html"]);
        let page = world.read("out.html");
        assert!(page.contains(&format!("<h1>{heading}</h1>")) && page.contains(notice), "{field}: {page}");
        assert!(!page.contains("verdict good"), "{field}");
        assert_eq!(page.to_lowercase().contains("no leaks"), field != "unjudged", "{field}");
    }
}

#[test]
fn a_tests_name_is_never_markup() {
    let world = World::new();
    leak_awkwardly(world.guarded(HTML)).assert_status(LEAKED);
    let page = world.read("out.html");
    assert!(page.contains("<h1>1 leak</h1>") && page.contains(r"\u003cb\u003e\u0026amp;"), "{page}");
    assert!(!page.contains("<b>") && !page.contains(['\x1b', '\r']), "{page}");
}

#[test]
fn a_page_that_cannot_be_written_is_an_error_with_its_cause() {
    let world = World::new();
    let run = world.guarded(&["--html", "/dev/full"]).sh("true");
    run.assert_status(OWN_ERROR).assert_stderr_has("No space left on device");
}
