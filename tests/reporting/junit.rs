//! `--junit`, read back by a real XML parser.

use serde_json::{Value, json};

use super::{leak, leak_awkwardly, with_suite};
use crate::support::{LEAKED, OWN_ERROR, World, fixture};

const JUNIT: &[&str] = &["--junit", "out.xml"];

pub fn cases(world: &World) -> Vec<Value> {
    let run = world.unguarded().run(&["python3", &fixture("reporting/read_junit.py"), "out.xml"]);
    run.assert_status(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_test_is_a_case_that_fails_if_it_leaked() {
    let world = with_suite();
    world.guarded(JUNIT).env("LEAKS", "token").run(&["pytest", "-q"]).assert_status(1);
    let case = |name: &str, fault: Value, properties: Value| {
        let name = format!("tests/test_acme.py::{name}");
        json!({ "suite": "testfence", "name": name, "fault": fault, "properties": properties })
    };
    let expected = [
        case("test_draft", json!([]), json!({})),
        case("test_innocent", json!([]), json!({})),
        case(
            "test_token",
            json!(["leak: write ~/.acme-token"]),
            json!({ "test_live_path_rejections_total.write": "2" }),
        ),
    ];
    assert_eq!(cases(&world), expected);
}

#[test]
fn calls_are_counted_by_kind() {
    let world = World::new();
    world.stand_in("~/bin/kubectl");
    world.guarded(JUNIT).sh("mkdir ~/.a ~/.b ~/.b; ~/bin/kubectl; true").assert_status(LEAKED);
    let [case] = &cases(&world)[..] else { panic!("not one case") };
    assert_eq!(case["name"], "(under no known test runner)");
    let counts = json!({ "test_live_path_rejections_total.write": "3", "test_live_path_rejections_total.exec": "1" });
    assert_eq!(case["properties"], counts);
}

#[test]
fn a_known_leak_is_counted_but_passes_and_a_stale_entry_fails() {
    let world = World::new();
    let launch = world.guarded(JUNIT).options(&["--baseline", "known.toml"]);
    launch.clone().options(&["--update-baseline"]).sh(&leak("", ".acme")).assert_status(0);
    let known = cases(&world).remove(0);
    assert_eq!(
        (&known["fault"], &known["properties"]["test_live_path_rejections_total.write"]),
        (&json!([]), &json!("1"))
    );

    launch.run(&["true"]).assert_status(LEAKED);
    assert_eq!(cases(&world)[0]["fault"], json!(["stale: the baseline has write ~/.acme, which no longer happens"]));
}

#[test]
fn a_run_with_no_named_test_still_has_a_case() {
    let world = World::new();
    world.guarded(&[]).env("TESTFENCE_JUNIT", "out.xml").run(&["true"]).assert_clean();
    assert_eq!(cases(&world)[0]["fault"], json!([]));
}

#[test]
fn names_stay_text() {
    let world = World::new();
    leak_awkwardly(world.guarded(JUNIT)).assert_status(LEAKED);
    let name = r"<b>&amp;]]>|`*_[a](b)_*\|%0A,::x\n::error::forged\r##[error]forged\u{1b}[1m\u{ffff}";
    let case = cases(&world).remove(0);
    assert_eq!((&case["name"], &case["fault"]), (&json!(name), &json!([format!("leak: write ~/{name}")])));
}

#[test]
fn a_file_that_cannot_be_written_stops_the_run_before_it_starts() {
    let world = World::new();
    let run = world.guarded(&["--junit", "no/such/out.xml"]).run(&["touch", "ran"]);
    run.assert_status(OWN_ERROR).assert_stderr_has("no/such/out.xml");
    assert!(!world.exists("ran"));
}
