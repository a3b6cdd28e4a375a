//! `testfence report`, and the stored formats that every later release must read.

use std::fs;

use serde_json::{Value, json};

use super::{json, junit, leak};
use crate::support::{LEAKED, OWN_ERROR, World, fixture};

fn shard(world: &World, file: &str, options: &[&str], script: &str) {
    world.testfence(&[&["--json", file], options, &["--", "sh", "-c", script]].concat());
}

fn sample() -> Value {
    serde_json::from_slice(&fs::read(fixture("reporting/report-v1.json")).unwrap()).unwrap()
}

#[test]
fn shards_are_told_as_one_run_with_each_ones_peak_memory() {
    let world = World::new();
    shard(&world, "1.json", &[], &leak("a", ".acme"));
    shard(&world, "2.json", &[], &[leak("a", ".acme"), leak("b", ".acme")].join("; "));
    shard(&world, "3.json", &[], "true");
    let run = world.testfence(&["report", "1.json", "2.json", "3.json", "--json", "all.json", "--junit", "out.xml"]);
    run.assert_status(LEAKED).assert_stdout("").assert_stderr_has("2 leaks in 2 tests").assert_stderr_has("2 times");

    let all = json(&world, "all.json");
    for (index, file) in ["1.json", "2.json", "3.json"].into_iter().enumerate() {
        let own = json(&world, file);
        assert_eq!(all["shards"][index]["peak_memory_bytes"], own["peak_memory_bytes"]);
        let line = run.stderr.lines().find(|line| line.contains(own["run_id"].as_str().unwrap()));
        assert!(line.is_some_and(|line| line.contains("peak memory") && line.contains("iB")), "{run}");
    }
    assert_eq!(junit::cases(&world).len(), 2);
}

#[test]
fn the_status_is_that_which_one_run_would_have_had() {
    let world = World::new();
    shard(&world, "clean", &[], "true");
    shard(&world, "leaked", &[], &leak("a", ".acme"));
    shard(&world, "failed", &[], "exit 3");
    shard(&world, "failed-23", &[], "exit 23");
    shard(&world, "audited", &["--mode", "audit"], &leak("a", ".acme"));
    let merges =
        [("clean audited", 0), ("audited leaked", LEAKED), ("leaked failed clean", 3), ("clean failed-23", LEAKED)];
    for (files, status) in merges {
        world.testfence(&Vec::from_iter(["report"].into_iter().chain(files.split(' ')))).assert_status(status);
    }
}

#[test]
fn no_run_is_counted_twice() {
    let world = World::new();
    shard(&world, "1.json", &[], &leak("a", ".acme"));
    shard(&world, "2.json", &[], &leak("a", ".acme"));
    world.testfence(&["report", "1.json", "1.json", "2.json", "--json", "all.json"]).assert_stderr_has("2 times");
    let run = world.testfence(&["report", "1.json", "2.json", "all.json"]);
    run.assert_status(LEAKED).assert_stderr_has("2 times").assert_stderr_has("2.json was left out");
}

#[test]
fn an_entry_that_any_shard_matched_is_not_stale() {
    let world = World::new();
    shard(&world, "0.json", &["--baseline", "known.toml", "--update-baseline"], &leak("", ".acme"));
    shard(&world, "1.json", &["--baseline", "known.toml"], &leak("", ".acme"));
    shard(&world, "2.json", &["--baseline", "known.toml"], "true");
    world.testfence(&["report", "2.json"]).assert_status(LEAKED).assert_stderr_has("stale:");
    world.testfence(&["report", "1.json", "2.json"]).assert_status(0).assert_stderr_has("1 known");
}

#[test]
fn a_baseline_can_be_written_from_another_machines_report() {
    let (world, report) = (World::new(), fixture("reporting/report-v1.json"));
    world.testfence(&["report", &report, "--baseline", "known.toml", "--update-baseline"]).assert_status(0);
    assert!(world.read("known.toml").contains("target = \"~/.config/acme/tmp*.json\"\ntier = \"release\""));
    world.testfence(&["report", &report, "--baseline", "known.toml"]).assert_status(0);
}

#[test]
fn tiers_stay_apart_each_with_its_status() {
    let world = World::new();
    let release = sample();
    world.write("release.json", release.to_string());
    world.write("beta.json", release.to_string().replace("release", "beta"));
    world.testfence(&["report", "release.json", "--baseline", "known.toml", "--update-baseline"]).assert_status(0);
    world.testfence(&["report", "beta.json", "--baseline", "known.toml", "--json", "all.json"]).assert_status(LEAKED);
    assert_eq!(json(&world, "all.json")["stale"], json!([]));

    let options = ["--baseline", "known.toml", "--json", "all.json", "--junit", "out.xml"];
    let run = world.testfence(&[&["report", "release.json", "beta.json"][..], &options].concat());
    run.assert_status(LEAKED)
        .assert_stderr_has("test_saves_token (tier beta)")
        .assert_stderr_has("1 of 2 tiers failed");
    let tiers = json!([{ "name": "release", "exit_status": 0 }, { "name": "beta", "exit_status": LEAKED }]);
    assert_eq!(json(&world, "all.json")["tiers"], tiers);
    assert_eq!(junit::cases(&world)[0]["suite"], "testfence (tier beta)");
}

#[test]
fn a_ceiling_names_the_running_tests_and_the_ten_slowest() {
    let (world, mut report) = (World::new(), sample());
    let test =
        |seconds: u32| json!({ "name": format!("takes_{seconds}"), "seconds": seconds, "finished": seconds != 1 });
    report["tests"] = (1..=12).map(test).collect();
    report["ceiling"] = "--timeout 90s".into();
    report["command_status"] = 124.into();
    world.write("1.json", report.to_string());
    let run = world.testfence(&["report", "1.json", "--json", "all.json", "--junit", "out.xml"]);
    run.assert_status(124).assert_stderr_has("--timeout 90s was hit\n  running  takes_1 ");
    run.assert_stderr_has("slowest tests:\n  12.00 s  takes_12\n");
    assert!(run.stderr.contains("takes_3") && !run.stderr.contains("takes_2"), "{run}");
    assert_eq!(json(&world, "all.json")["slowest_tests"].as_array().unwrap().len(), 10);
    assert_eq!(junit::cases(&world)[0]["fault"], json!(["ceiling: --timeout 90s was hit"]));
}

#[test]
fn version_1_of_the_report_opens_with_nothing_lost() {
    let world = World::new();
    let run = world.testfence(&["report", &fixture("reporting/report-v1.json"), "--json", "all.json"]);
    run.assert_status(LEAKED).assert_stderr_has("write    ~/.config/acme/tmpk3j_x9ab.json  (blocked, 2 times)");
    run.assert_stderr_has("peak memory 50.0 MiB").assert_stderr_has("warning: nothing used the override ACME_SEED");
    let all = json(&world, "all.json");
    for (field, value) in sample().as_object().unwrap().iter().filter(|(field, _)| *field != "run_id") {
        assert_eq!(&all[field], value, "{field}");
    }

    let run = world.testfence(&["report", &fixture("reporting/report-v1-minimal.json")]);
    run.assert_status(101).assert_stderr_has("leak: cache::warms\n  connect  127.0.0.1:6379");
}

#[test]
fn version_1_of_the_baseline_opens_with_nothing_lost() {
    let world = World::new();
    let stored = fs::read_to_string(fixture("reporting/baseline-v1.toml")).unwrap();
    world.write("known.toml", &stored);
    let report = fixture("reporting/report-v1.json");
    let run = world.testfence(&["report", &report, "--baseline", "known.toml", "--update-baseline"]);
    run.assert_status(0).assert_stderr_has("no new leaks, 2 known").assert_stderr_has("0 added, 0 removed");
    assert_eq!(world.read("known.toml").parse::<toml::Table>(), stored.parse());
}

#[test]
fn a_report_can_come_from_a_pipe() {
    let world = World::with_testfence_on_path();
    let piped = |text: &str| world.unguarded().stdin(text).sh("cat | testfence report /dev/stdin");
    piped(&sample().to_string()).assert_status(LEAKED).assert_stderr_has("test_saves_token");
    piped(r#"{"leaks": {}, "version": 2}"#).assert_status(OWN_ERROR).assert_stderr_has("a newer testfence wrote");
}

#[test]
fn a_bad_file_is_named_with_its_fault_and_nothing_is_written() {
    let (world, good) = (World::new(), sample().to_string());
    world.write("good.json", format!("\u{feff}{good}"));
    let files = [
        ("", "bad.json is empty"),
        (&good[..100], "bad.json is cut short"),
        ("<?xml version=\"1.0\"?>", "bad.json is XML"),
        ("{\0\"\0", "bad.json is UTF-16"),
        ("{\"name\": \"acme\"}", "missing field `version`"),
        ("{\"version\": 2, \"leaks\": {}}", "a newer testfence wrote bad.json"),
        (&good.replace("\"exec\"", "\"fax\""), "`fax`"),
    ];
    for (text, message) in files {
        world.write("bad.json", text);
        let run = world.testfence(&["report", "good.json", "bad.json", "--json", "all.json"]);
        run.assert_status(OWN_ERROR).assert_stderr_has(message);
    }
    world.testfence(&["report", "gone.json"]).assert_status(OWN_ERROR).assert_stderr_has("can't read gone.json");
    world.testfence(&["report"]).assert_status(OWN_ERROR);
    assert!(!world.exists("all.json"));
}
