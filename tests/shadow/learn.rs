//! `testfence learn`

use super::{AS_ADA, give_to_ada};
use crate::support::{Build, LEAKED, Launch, OWN_ERROR, Outcome, STAND_IN_RAN, World, compile, with_two_users};

const NEW_TEST: &str =
    "import pathlib\ndef test_new():\n    (pathlib.Path.home() / '.config/acme/new').write_text('')\n";

/// The tools' own folder, and the Python that they use, may be closed to other users.
const COPY_PYTEST: &str = r#"cd "$(python3 -c 'import pytest; print(pytest.__path__[0])')/.." && mkdir "$WORLD/lib" &&
    cp -r pytest _pytest pluggy iniconfig packaging py.py "$WORLD/lib""#;

#[test]
fn a_suite_that_leaks_is_green_after_one_run_and_a_new_leak_fails_alone() {
    with_two_users(|| {
        for is_denied in [false, true] {
            let world = World::new();
            world.copy_project("legacy");
            let confine = world.install(&compile("confine", Build::Dynamic), "$WORLD/confine");
            world.prepare(COPY_PYTEST);
            let testfence = give_to_ada(&world);
            let deny = [&*confine, "no-namespaces"];
            let ada = world.unguarded().env("PYTHONPATH", &world.path("$WORLD/lib"));
            let ada = ada.under(&AS_ADA).under(if is_denied { &deny } else { &[] });
            let pytest = |words: &[&str]| {
                ada.run(&[&[&*testfence], words, &["--", "/usr/bin/python3", "-m", "pytest", "-q"]].concat())
            };
            let before = world.snapshot();
            pytest(&[]).assert_failed().assert_stderr_has("ImportError while loading conftest");

            let run = pytest(&["learn", "--write"]);
            run.assert_status(0)
                .assert_stdout_has("3 passed")
                .assert_stderr_has("wrote testfence.toml and known-leaks.toml");
            run.assert_stderr_has("added    ~/.config/acme/config\n    @@ -0,0 +1 @@\n    +color = red\n");
            pytest(&[]).assert_status(0).assert_stdout_has("3 passed").assert_stderr_has("no new leaks");
            before.assert_unchanged();

            // An unguarded run shows that the leaks are real, and leaves a used home, in which the baseline holds too.
            ada.run(&["/usr/bin/python3", "-m", "pytest", "-q"]).assert_stdout_has("3 passed");
            before.assert_changed();
            let before = world.snapshot();
            pytest(&[]).assert_status(0);
            world.write("test_new.py", NEW_TEST);
            pytest(&[]).assert_stdout_has("FAILED test_new.py::test_new").assert_stdout_has("1 failed, 3 passed");
            before.assert_unchanged();
        }
    });
}

#[test]
fn what_is_learned_in_two_homes_adds_up_and_a_mended_test_still_goes_stale() {
    let world = World::with_testfence_on_path();
    world.copy_project("two-homes");
    let pytest = |words: &str| world.unguarded().sh(&format!("testfence {words} -- pytest -q"));
    world.write("~/.acmerc", "mine");
    pytest("learn --write").assert_status(0);
    pytest("learn --write --shadow home").assert_status(0);
    for method in ["overlay", "home"] {
        pytest(&format!("--shadow {method}")).assert_status(0).assert_stdout_has("2 passed");
    }
    world.write("test_settings.py", "def test_saves(): pass\ndef test_tidies(): pass\n");
    pytest("--shadow overlay").assert_status(LEAKED).assert_stderr_has("stale: test_settings.py::test_tidies");
    pytest("--shadow home").assert_status(LEAKED).assert_stderr_has("stale: test_settings.py::test_saves");
}

fn learn(launch: &Launch, options: &str, script: &str) -> Outcome {
    launch.sh(&format!("testfence learn {options} -- sh -c '{script}'"))
}

#[test]
fn without_write_it_only_proposes_and_no_mode_makes_it_harmful() {
    let world = World::with_testfence_on_path();
    let run = learn(
        &world.unguarded().env("TESTFENCE_MODE", "audit"),
        "",
        "mkdir ~/.acme; cd ~/.acme; touch a b c d; exit 3",
    );
    run.assert_stderr_has("write    4 paths in ~/.acme  (diverted").assert_stderr_has("write    ~/.acme  (diverted)");
    run.assert_status(3).assert_stderr_has("+mode = \"shadow\"").assert_stderr_has("add --write to save");
    assert!(!world.exists("testfence.toml") && !world.exists("known-leaks.toml") && !world.exists("~/.acme"));
}

#[test]
fn a_policy_keeps_its_comments_and_what_has_no_copy_is_only_a_comment() {
    let world = World::with_testfence_on_path();
    let kubectl = world.stand_in("~/bin/kubectl");
    let policy =
        "# Ours.\r\nmode = 'block' # For now.\r\ndefaults = 1\r\n\r\n[write]\r\n# Models.\r\nallow = [ '~/.models' ]";
    world.write("testfence.toml", policy);
    let script = format!("mkdir ~/.acme; {kubectl} get pods; true");
    let launch = world.unguarded().env("TESTFENCE_TEST", "two\nlines");
    let run = learn(&launch, "--write", &script);
    assert!(!run.assert_status(0).stdout.contains(STAND_IN_RAN));
    let expected = "# Ours.\nmode = \"shadow\" # For now.\ndefaults = 1\n\
        baseline = \"known-leaks.toml\" # these leaks fail nothing, and a new one fails its test\n\n\
        [write]\n# Models.\nallow = [ '~/.models' ]\n\n\
        # The tests also tried these, which stay refused. To allow one, add its rule and run `testfence learn --write` again.\n\
        #   exec kubectl, by two\\nlines\n#     [exec] allow = [\"kubectl get\"]\n";
    assert_eq!(world.read("testfence.toml"), expected.replace('\n', "\r\n"));

    learn(&launch, "--write", &script).assert_status(0).assert_stderr_has("the policy needs no change");
    let run = launch.sh(&format!("testfence -- sh -c '{script}'"));
    assert!(!run.assert_status(0).assert_stderr_has("2 known").stdout.contains(STAND_IN_RAN));
}

#[test]
fn a_policy_in_pyproject_is_edited_there_however_it_is_spelled() {
    let world = World::with_testfence_on_path();
    for table in [
        "[tool.testfence.write]\nallow = 'a'",
        "[tool]\ntestfence = { strict = false }",
        "[tool]\ntestfence.strict = false",
    ] {
        world.write("pyproject.toml", format!("[project]\nname = 'acme' # Ours.\n\n{table}\n"));
        learn(&world.unguarded(), "--write", "mkdir ~/.acme").assert_status(0);
        assert!(
            world.read("pyproject.toml").starts_with("[project]\nname = 'acme' # Ours.\n")
                && !world.exists("testfence.toml")
        );
        world.guarded(&[]).sh("mkdir ~/.acme").assert_status(0).assert_stderr_has("1 known");
    }
}

#[test]
fn a_clean_suite_gets_neither_shadow_mode_nor_a_baseline() {
    let world = World::with_testfence_on_path();
    learn(&world.unguarded(), "--write", "true").assert_status(0).assert_stderr_has("no leaks");
    assert_eq!(world.read("testfence.toml").parse::<toml::Table>().unwrap().to_string(), "defaults = 2\n");
    assert!(!world.exists("known-leaks.toml"));
}

#[test]
fn nothing_is_written_after_a_broken_run_or_over_an_edit() {
    let world = World::with_testfence_on_path();
    learn(&world.unguarded(), "--write", "mkdir ~/.acme; kill -9 $$")
        .assert_status(137)
        .assert_stderr_has("nothing was learned");
    world.testfence(&["learn", "--write", "--", "no-such-program"]).assert_status(127);
    learn(&world.unguarded(), "--write", "exit 4").assert_status(4).assert_stderr_has("no test and no leak");
    world
        .testfence(&["--strict", "learn", "--", "true"])
        .assert_status(OWN_ERROR)
        .assert_stderr_has("before the options");
    assert!(!world.exists("testfence.toml") && !world.exists("known-leaks.toml"));

    let run = learn(&world.unguarded(), "--write", r"echo \# Edited. > testfence.toml");
    run.assert_status(OWN_ERROR).assert_stderr_has("changed during the run");
    assert_eq!(world.read("testfence.toml"), "# Edited.\n");
}
