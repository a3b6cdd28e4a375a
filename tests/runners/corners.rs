//! The other ways to name a test, and to start testfence.

use super::project;
use crate::support::{LANES, LEAKED, TESTFENCE, World, fixture, in_namespaces, repository, tool};

#[test]
fn any_harness_can_name_its_tests_by_a_variable() {
    for lanes in LANES {
        let world = World::new();
        let script = "TESTFENCE_TEST=one mkdir ~/one; TESTFENCE_TEST=two sh -c 'mkdir ~/two; true'; mkdir ~/z; true";
        let run = world.guarded(&["--lanes", lanes]).sh(script);
        run.assert_status(LEAKED).assert_blamed(&world, &[("one", "one"), ("two", "two"), ("z", "nobody")]);
    }
}

#[test]
fn any_harness_can_speak_the_protocol() {
    let (world, command) = (World::new(), ["bash", &fixture("runners/harness.bash")]);
    for lanes in LANES {
        let run = world.guarded(&["--lanes", lanes]).run(&command);
        run.assert_blamed(&world, &[("between", "nobody"), ("second", "second/half")]);
        assert!(run.stdout.starts_with("live write: ~/second\n") && run.stdout.ends_with("\nsecond failed\n"), "{run}");
    }
    world.unguarded().run(&command).assert_status(0).assert_stdout("");
}

#[test]
fn a_thread_or_a_worker_can_say_whose_work_it_does() {
    let (world, harness) = (World::new(), fixture("runners/bindings.py"));
    let expected = [
        ("after", "nobody"),
        ("by-key", "unkeyed"),
        ("by-key-child", "unkeyed"),
        ("by-key-thread", "unkeyed"),
        ("ended", "feeds"),
        ("ended-child", "feeds"),
        ("ended-thread", "feeds"),
        ("late", "feeds"),
        ("open", "feeds"),
        ("open-child", "feeds"),
        ("open-thread", "feeds"),
        ("stray", "feeds"),
        ("stray-child", "feeds"),
        ("task", "unkeyed"),
        ("task-child", "unkeyed"),
        ("unknown", "nobody"),
        ("unknown-child", "nobody"),
        ("unknown-thread", "nobody"),
    ];
    let with_own_ids = ["unshare", "--user", "--map-current-user", "--pid", "--fork", "python", &harness];
    let direct = &with_own_ids[5..];
    for (lanes, command) in LANES.map(|lanes| (lanes, direct)).into_iter().chain([("auto", &with_own_ids[..])]) {
        let run = world.guarded(&["--lanes", lanes]).run(command);
        run.assert_status(LEAKED).assert_blamed(&world, &expected).assert_stdout("failed end:2\nfailed end");
        assert!(expected.iter().all(|(name, _)| !world.exists(&format!("~/{name}"))));
    }
    world.unguarded().run(direct).assert_status(0).assert_stdout("");
    assert!(expected.iter().all(|(name, _)| world.exists(&format!("~/{name}"))));
}

#[test]
fn unittest_blames_shared_set_up_and_takes_no_excuse() {
    let world = project("unittest");
    let expected = [
        ("class", "tearDownClass (corners.Corners)"),
        ("expects_failure", "corners.Corners.test_expects_failure"),
        ("module", "setUpModule (corners)"),
        ("skips", "corners.Corners.test_skips"),
    ];
    // With `b`, unittest captures the output.
    for flags in ["-v", "-vb"] {
        let run = world.guarded(&[]).run(&["python", "-m", "unittest", flags, "corners"]);
        run.assert_status(1).assert_blamed(&world, &expected);
        run.assert_stderr_has("test_innocent) ... ok").assert_stderr_has("FAILED (failures=2, errors=2");
    }
}

#[test]
fn pytest_gives_the_reason_in_its_summary_and_the_counts_in_its_junit_file() {
    let world = project("unittest");
    for more in [&[][..], &["-n", "1"]] {
        let run = world.guarded(&[]).env("COLUMNS", "120").run(&[&["pytest", "--junitxml=junit.xml"], more].concat());
        run.assert_stdout_has("FAILED test_acme.py::Acme::test_swallows - live write: ~/swallows\n");
        run.assert_stdout_has("2 failed, 1 passed");
        let junit = world.read("junit.xml");
        let case =
            |name: &str| junit.split("<testcase ").find(|case| case.contains(&format!("name=\"{name}\""))).unwrap();
        let property = r#"<property name="test_live_path_rejections_total.write" value="1" />"#;
        assert!(case("test_swallows").contains(property) && !case("test_innocent").contains("<property"), "{junit}");
    }
}

#[test]
fn a_rust_threads_own_name_is_never_taken_for_a_tests() {
    let world = project("cargo");
    for (threads, test) in [(1, "tests_with_a_long_name::worker"), (2, "nobody")] {
        let run = world.guarded(&[]).sh(&format!("cargo test --offline --lib -- --ignored --test-threads={threads}"));
        run.assert_status(101).assert_blamed(&world, &[("swallows", test)]);
    }
}

#[test]
fn a_rust_worker_that_outlives_its_test_loses_that_name() {
    let (world, script) = (project("cargo-pool"), "cargo test --offline --lib -- --test-threads=1");
    let run = world.guarded(&[]).sh(script);
    run.assert_status(101).assert_blamed(&world, &[("first", "first"), ("second", "nobody")]);
    assert!(!world.exists("~/first") && !world.exists("~/second"));
    world.unguarded().assert_makes("~/second", &["sh", "-c", script]);
}

#[test]
fn a_rust_test_is_named_for_a_thread_that_it_joins_in_any_layout_of_cargos_folders() {
    let world = project("cargo-threads");
    let launch = world.guarded(&[]).env("RUSTC_BOOTSTRAP", "1").env("MEETING", &world.path("$TMPDIR/meeting"));
    let command = ["cargo", "test", "--offline", "--lib", "-Zbuild-dir-new-layout", "--", "--test-threads=3"];
    let run = launch.run(&command);
    run.assert_status(101).assert_blamed(&world, &[("joins", "tests_with_a_long_name::joins")]);
    assert!(!world.exists("~/joins") && !world.exists("$TMPDIR/meeting/missed"), "{run}");
    world.unguarded().env("RUSTC_BOOTSTRAP", "1").assert_makes("~/joins", &command);
}

/// Under `python -I` there is no adapter, and only pytest's own variable says which test is running.
#[test]
fn a_child_that_another_test_can_feed_is_not_put_down_to_the_test_that_started_it() {
    let world = project("workers");
    let starts = "test_workers.py::test_starts";
    let expected = [
        ("input", "nobody"),
        ("leftover", starts),
        ("own", starts),
        ("own-child", starts),
        ("pipe", "nobody"),
        ("socket", "nobody"),
        ("stray", "nobody"),
        ("stray-child", "nobody"),
        ("told", starts),
    ];
    let run = world.guarded(&[]).run(&["python", "-I", "-m", "pytest"]);
    run.assert_status(LEAKED).assert_blamed(&world, &expected);

    // An adapter may be able to follow the stray thread.
    let is_childs = |(name, _): &(String, String)| !name.starts_with("stray");
    let by_variable = Vec::from_iter(run.blamed(&world).into_iter().filter(is_childs));
    for lanes in ["shim", "kernel"] {
        let run = world.guarded(&["--lanes", lanes]).run(&["pytest"]);
        let blamed = run.assert_stdout_has("1 failed, 1 passed").blamed(&world);
        assert_eq!(Vec::from_iter(blamed.into_iter().filter(is_childs)), by_variable, "{run}");
    }
    assert!(expected.iter().all(|(name, _)| !world.exists(&format!("~/{name}"))));
    world.unguarded().run(&["pytest"]).assert_status(0);
    assert!(expected.iter().all(|(name, _)| world.exists(&format!("~/{name}"))));
}

#[test]
fn the_child_of_a_stray_thread_that_has_exited_fails_no_bystander() {
    let world = World::new();
    world.install(&fixture("python-work/outlives.py"), "outlives.py");
    let run = world.guarded(&[]).run(&["pytest", "outlives.py"]);
    run.assert_status(LEAKED).assert_blamed(&world, &[("late", "outlives.py::test_guilty")]);
    assert!(!world.exists("~/late"));
    world.unguarded().assert_makes("~/late", &["pytest", "outlives.py"]);
}

#[test]
fn testfence_can_be_cargos_runner() {
    tool("cargo-nextest");
    let world = project("cargo");
    let version = world.unguarded().run(&["rustc", "-vV"]).stdout;
    let triple = version.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
    let variable = format!("CARGO_TARGET_{}_RUNNER", triple.to_uppercase().replace('-', "_"));
    let launch = world.unguarded().env(&variable, TESTFENCE);
    launch.sh("cargo test --offline --lib innocent").assert_status(0).assert_stderr_has("no leaks");
    for script in ["cargo test --offline --lib", "cargo-nextest nextest run --offline --no-fail-fast"] {
        launch.sh(script).assert_failed().assert_stderr_has("leak: tests_with_a_long_name::swallows");
    }
    assert!(!world.exists("~/swallows") && !world.exists("~/child"));
}

#[test]
fn testfence_can_be_go_tests_exec() {
    let world = project("go");
    let go_test = |pattern| world.unguarded().run(&["go", "test", "-exec", TESTFENCE, "-run", pattern]);
    go_test("/innocent").assert_status(0);
    go_test("/swallows").assert_failed().assert_stdout_has("~/swallows");
    assert!(!world.exists("~/swallows"));
}

#[test]
fn a_runner_that_is_the_command_itself_needs_no_shim() {
    let world = project("mocha");
    let run = world.guarded(&["--lanes", "kernel"]).run(&["mocha", "swallows.test.js"]);
    run.assert_status(1).assert_blamed(&world, &[("swallows", "swallows.test.js > swallows")]);
}

#[test]
fn a_java_with_a_junit_command_line_is_run_only_by_the_test() {
    // Nothing from an earlier run is in this /var/tmp.
    in_namespaces(|| {
        let command = "java -jar junit-platform-console.jar";
        for lanes in LANES {
            let world = World::new();
            world.install(&fixture("runners/log-arguments-and-leak"), "~/bin/java");
            let launch = world.guarded(&["--lanes", lanes]);
            for run in [launch.run(&Vec::from_iter(command.split(' '))), launch.sh(&format!("{command}; true"))] {
                run.assert_status(LEAKED).assert_blocked("write", &world.path("~/leaked"));
            }
            assert_eq!(world.read("$TMPDIR/arguments"), "-jar junit-platform-console.jar\n".repeat(2));
            assert!(!world.exists("~/leaked"));
            world.unguarded().assert_makes("~/leaked", &["java"]);
        }
    });
}

#[test]
fn the_junit_jars_are_up_to_date_with_their_sources() {
    World::new().unguarded().run(&["python", &repository("scripts/junit_jars.py"), "--check"]).assert_status(0);
}
