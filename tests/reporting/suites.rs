//! Tests of one name in two packages stay apart.

use crate::support::{Outcome, World, table, tool};

/// Every leaking test in this project makes `~/leak`, after it has changed directory.
fn monorepo() -> World {
    let world = World::new();
    world.copy_project("reporting/monorepo");
    world
}

/// Each leak as `SUITE: TEST`, sorted.
fn leaks(run: &Outcome) -> Vec<String> {
    let describe = |leak: &serde_json::Value| {
        format!("{}: {}", leak["suite"].as_str().unwrap_or(""), leak["test"].as_str().unwrap_or("nobody"))
    };
    let mut leaks = Vec::from_iter(run.json()["leaks"].as_array().unwrap().iter().map(describe));
    leaks.sort();
    leaks
}

struct Packages {
    /// Lines of shell that each run all the tests.
    ways: &'static [&'static str],
    leaks: &'static [&'static str],
    /// A line of shell that runs one package's tests.
    part: &'static str,
}

const BASELINE: [&str; 2] = ["--baseline", "known.toml"];

fn stay_apart(packages: Packages) {
    let world = monorepo();
    for script in packages.ways {
        let run = world.guarded(&[]).sh(script);
        assert_eq!(leaks(run.assert_failed()), packages.leaks, "{run}");
    }
    world.guarded(&BASELINE).options(&["--update-baseline"]).sh(packages.ways[0]).assert_status(0);
    assert_eq!(world.read("known.toml").matches("\nsuite = ").count(), packages.leaks.len());
    world.guarded(&BASELINE).sh(packages.part).assert_status(0);
    assert!(!world.exists("~/leak"));
    world.unguarded().assert_makes("~/leak", &["sh", "-c", packages.part]);
}

table! { stay_apart;
    go_packages: Packages {
        ways: &["go test ./...", "cd go/a && go test example.invalid/acme/..."],
        leaks: &[": TestLoad", "go/a/b: TestLoad", "go/a: TestLoad"],
        part: "go test ./go/clean ./go/a",
    },
    crates_and_their_test_binaries: {
        tool("cargo-nextest");
        Packages {
            ways: &[
                "cargo test --offline --no-fail-fast",
                "cd crates/b/src && cargo-nextest nextest run --offline --no-fail-fast --workspace",
            ],
            leaks: &["crates/a: load", "crates/b/tests/same-name.rs: load", "crates/b: load", "crates/b: other"],
            part: "cargo test --offline -p a",
        }
    },
    npm_workspaces: Packages {
        ways: &["npm test --workspaces"],
        leaks: &["npm/a: load.test.js > load", "npm/b: load.test.js > load"],
        part: "cd npm/a && node --test",
    },
    python_packages: Packages {
        ways: &[
            "cd python/a; pytest; cd ../b/tests; pytest",
            "pytest python/a; cd npm; pytest ../python/b/tests",
            "pytest --import-mode=importlib python/a python/b",
            "pytest --import-mode=importlib -n1 python/b python/a",
            "python -I -m pytest python/a; python -I -m pytest python/b/tests/test_load.py",
        ],
        leaks: &["python/a: tests/test_load.py::test_load", "python/b: tests/test_load.py::test_load"],
        part: "cd python/a && pytest",
    },
}

#[test]
fn an_entry_holds_in_its_own_suite_and_one_with_no_suite_holds_in_all() {
    let world = monorepo();
    let run = world.guarded(&[]).sh("go test ./...");
    world.write("report.json", run.report_text());
    let judge = |suites: &[&str]| {
        let entry =
            |suite| format!("[[leak]]\nsuite = '{suite}'\ntest = 'TestLoad'\nkind = 'write'\ntarget = '~/leak'\n");
        let entries = String::from_iter(suites.iter().map(entry)).replace("suite = ''\n", "");
        world.write("known.toml", format!("version = 1\n{entries}"));
        let launch = world.unguarded().env("GITHUB_ACTIONS", "true");
        launch.run(&[crate::support::TESTFENCE, "report", "report.json", "--baseline=known.toml", "--junit=junit.xml"])
    };
    judge(&[""]).assert_stderr_has("no new leaks, 3 known;");

    let shown = judge(&[".", "go/clean", "not/run"]);
    for text in [
        "2 new leaks in 2 tests, 1 known",
        "1 stale baseline entry",
        "\nleak: TestLoad (in go/a/b)\n",
        "\nstale: TestLoad (in go/clean): ",
        "title=testfence%3A leak in TestLoad (in go/a)::",
    ] {
        assert!(format!("\n{}", shown.stderr).contains(text), "no {text:?}{shown}");
    }
    let junit = world.read("junit.xml");
    for class in ["testfence", "testfence (in go/a)", "testfence (in go/a/b)", "testfence (in go/clean)"] {
        assert!(junit.contains(&format!("name=\"TestLoad\" classname=\"{class}\"")), "{junit}");
    }
}

#[test]
fn an_adapter_can_say_where_its_tests_come_from() {
    let world = monorepo();
    let script = r#"say() { true 2>/dev/null <>"/dev/null/testfence/$1"; }
        for folder in python/a/tests npm/b go ..; do
            [ -d $folder ] || mkdir -p $folder
            say "suite/$PWD/$folder"; say "begin/$folder"; mkdir ~/leak; say end
        done"#;
    let run = world.guarded(&[]).run(&["bash", "-c", script]);
    assert_eq!(leaks(&run), [": ..", ": go", "npm/b: npm/b", "python/a: python/a/tests"], "{run}");

    let without_manifests = World::new();
    let run = without_manifests.guarded(&[]).run(&["bash", "-c", script]);
    assert_eq!(leaks(&run), [": ..", "go: go", "npm/b: npm/b", "python/a: python/a/tests"], "{run}");
}
