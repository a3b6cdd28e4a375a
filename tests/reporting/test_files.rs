//! Each test's file and line, in JSON, JUnit and annotations. In the fixtures, the line that defines a test ends with
//! `leaks` or `clean`. Each package is in a folder of its own, as in a monorepo.

use serde_json::{Value, json};

use crate::support::{TESTFENCE, World, table};

fn monorepo() -> World {
    let world = World::new();
    world.copy_project("reporting/files");
    world
}

/// The place in a package that has this mark, as `FILE:LINE`.
fn marked(world: &World, package: &str, mark: &str) -> Option<String> {
    let found = world.unguarded().run(&["grep", "-rnE", &format!("(#|//) {mark}$"), package]);
    found.stdout.lines().next().map(|line| Vec::from_iter(line.split(':').take(2)).join(":"))
}

fn place(item: &Value, file: &str, line: &str) -> String {
    format!("{}:{}", item[file].as_str().unwrap_or("none"), item[line])
}

fn has_file((package, script): (&str, &str)) {
    let world = monorepo();
    let (leaks, clean) = (marked(&world, package, "leaks").unwrap(), marked(&world, package, "clean"));
    let run = world.guarded(&[]).sh(&format!("cd {package}; {script}"));
    let report = run.assert_failed().json();
    assert_eq!(place(&report["leaks"][0], "test_file", "test_line"), leaks, "{run}");
    assert!(!world.exists("~/leak"));

    // The shards are merged where there is no checkout.
    let elsewhere = World::new();
    elsewhere.write("shard.json", run.report_text());
    let launch = elsewhere.unguarded().env("GITHUB_ACTIONS", "true");
    let merged = launch.run(&[TESTFENCE, "report", "shard.json", "--junit=out.xml"]);
    merged.assert_stderr_has(&format!("::error file={},title=", leaks.replace(':', ",line=")));
    let junit = elsewhere.read("out.xml");
    for place in clean.into_iter().chain([leaks]) {
        let (file, line) = place.split_once(':').unwrap();
        assert!(junit.contains(&format!(" file=\"{file}\" line=\"{line}\"")), "no {place} in {junit}");
    }
}

table! { has_file;
    node_test: ("web", "node --test test/store.test.js"),
    jest: ("web", "jest"),
    mocha_started_below_its_package: ("web", "cd test; mocha store.test.js"),
    bats_started_below_its_package: ("shell", "cd test; bats store.bats"),
    rspec: ("ruby", "rspec"),
    pytest: ("python", "pytest"),
    unittest_by_discovery: ("python", "python -m unittest discover -s tests"),
    unittest_as_a_script: ("python", "python tests/test_store.py"),
    go_test: ("go", "go test -vet=off ./..."),
    cargo_test: ("rust", "cargo test --offline --lib"),
    cargo_test_without_debug_information: ("rust", "CARGO_PROFILE_TEST_DEBUG=0 cargo test --offline --lib"),
    junit: (
        "java",
        "javac -cp /usr/share/java/junit-jupiter-api.jar -nowarn -d out src/test/java/com/acme/*.java &&
         java -jar /usr/share/java/junit-platform-console-standalone.jar -cp out -c com.acme.StoreTest",
    ),
    ctest: ("cmake", "cmake -B build && ctest --test-dir build"),
}

#[test]
fn a_name_from_any_adapter_gives_its_file_and_never_one_outside_the_project() {
    let world = monorepo();
    world.write("~/code/outside.t", "");
    world.write("named/a > b.t", "");
    let rows = [
        ("test/store_test.rb > StoreTest#test_saves", "named/test/store_test.rb:6"),
        ("t/a.t", "named/t/a.t:null"),
        ("a > b.t > c", "named/a > b.t:null"),
        ("../rust/src/store.rs - store::saves (line 12)", "rust/src/store.rs:12"),
        ("Store.Saves", "named/store_test.cc:3"),
        ("long-form", "named/CMakeLists.txt:1"),
        ("../../outside.t", "none:null"),
        ("t/gone.t", "none:null"),
    ];
    let script = r#"say() { true 2>/dev/null <>"/dev/null/testfence/$1"; }; for name; do say "begin/$name"; say end; done; true"#;
    let command = [&["bash", "-c", script, "bash"][..], &rows.map(|(name, _)| name)].concat();
    let report = world.guarded(&[]).current_dir("named").run(&command).assert_clean().json();
    let places = Vec::from_iter(report["tests"].as_array().unwrap().iter().map(|test| place(test, "file", "line")));
    assert_eq!(places, rows.map(|(_, place)| place));
}

#[test]
fn an_older_reports_test_that_two_files_could_have_gets_none_unless_its_stack_decides() {
    let world = monorepo();
    world.prepare("cp -R python/tests python/more");
    let run = world.guarded(&[]).current_dir("python").sh("python -m unittest discover -s more");
    let files = |report: &Value| {
        let mut tests = report["tests"].as_array().unwrap().iter();
        let clean = tests.find(|test| test["name"] == "test_store.Cache.test_saves").unwrap();
        json!([report["leaks"][0]["test_file"], clean["file"]])
    };
    assert_eq!(files(&run.json()), json!(["python/more/test_store.py", "python/more/test_store.py"]));

    world.write("older.json", run.report_text().replace("file\":", "unknown\":"));
    world.testfence(&["report", "older.json", "--json=out.json"]);
    assert_eq!(files(&super::json(&world, "out.json")), json!(["python/more/test_store.py", null]));
}

#[test]
fn an_annotation_in_another_file_names_the_tests() {
    let world = monorepo();
    let run = world.unguarded().env("GITHUB_ACTIONS", "true").run(&[TESTFENCE, "--", "pytest", "python"]);
    run.assert_stderr_has("::error file=python/tests/helper.py,line=5,");
    run.assert_stderr_has("%0A  test     python/tests/test_store.py:12\n");
}

#[test]
fn a_stale_entrys_annotation_is_on_its_test() {
    let world = monorepo();
    world.write(
        "known.toml",
        "version = 1\n[[leak]]\ntest = 'shell/test/store.bats > is clean'\nkind = 'write'\ntarget = '~/a'\n",
    );
    let run = world.guarded(&["--baseline=known.toml"]).env("GITHUB_ACTIONS", "true").sh("bats shell/test");
    run.assert_stderr_has("::error file=shell/test/store.bats,line=1,title=testfence%3A stale");
    run.assert_stderr_has("::error file=shell/test/store.bats,line=5,title=testfence%3A leak");
}
