//! The ways to install and start PHPUnit, and its corners.

use super::compare::{assert_names, assert_prints_as_unguarded};
use super::project;
use crate::support::{LEAKED, fixture, table};

const LEAKS: &[(&str, &str)] = &[
    ("child", "tests/AcmeTest.php > AcmeTest::test_child"),
    ("swallows", "tests/AcmeTest.php > AcmeTest::test_swallows"),
];
const CLEAN_SUMMARY: &str = "Errors: 1, Failures: 1, ";

#[test]
fn composers_layout_and_a_phar_get_the_adapter_too() {
    let world = project("phpunit");
    world.prepare("sh build.sh");
    let ways =
        ["vendor/bin/phpunit --process-isolation", "COMPOSER_ALLOW_SUPERUSER=1 composer test", "php phpunit-1.0.phar"];
    for script in ways {
        assert_names(&world, script, LEAKS).assert_stdout_has("Failures: 2");
    }
    assert_prints_as_unguarded(&world, "vendor/bin/phpunit CleanTest.php", CLEAN_SUMMARY);
    assert_prints_as_unguarded(&world, "php vendor/phpunit/phpunit/phpunit CleanTest.php", CLEAN_SUMMARY);
}

#[test]
fn no_other_outcome_excuses_a_leak() {
    let expected = [
        ("expects", "ExcusesTest.php > ExcusesTest::testExpectsAnException"),
        ("incomplete", "ExcusesTest.php > ExcusesTest::testIsIncomplete"),
        ("named", "ExcusesTest.php > ExcusesTest::testData with data set \"a:%2F/b%2F../c\""),
        ("numbered", "ExcusesTest.php > ExcusesTest::testData with data set #0"),
        ("set-up", "ExcusesTest.php > ExcusesTest::testSkipsInSetUp"),
        ("shared", "ExcusesTest.php > ExcusesTest"),
        ("skips", "ExcusesTest.php > ExcusesTest::testSkips"),
    ];
    let run = assert_names(&project("phpunit"), "phpunit ExcusesTest.php", &expected);
    assert_eq!(run.stdout.matches("\nlive write: ").count(), 6, "{run}");
    assert!(!run.stdout.contains("nnocent"), "{run}");
}

#[test]
fn isolated_tests_are_told_apart_from_their_neighbours() {
    let expected = [
        ("after", "MixedTest.php > MixedTest::testAfterData"),
        ("data", "MixedTest.php > MixedTest::testData with data set #1"),
        ("first", "MixedTest.php > MixedTest::testFirst"),
        ("plain", "MixedTest.php > MixedTest::testPlain"),
    ];
    let world = project("phpunit");
    assert_names(&world, "phpunit MixedTest.php", &expected).assert_stdout_has("Failures: 4");
    assert_names(&world, "phpunit --filter testAfterData MixedTest.php", &expected[..1])
        .assert_stdout_has("Failures: 1");
}

fn prints_as_unguarded(script: &str) {
    assert_prints_as_unguarded(&project("phpunit"), script, CLEAN_SUMMARY);
}

table! { prints_as_unguarded;
    a_clean_suite_prints_as_unguarded: "phpunit CleanTest.php",
    so_does_one_whose_global_state_is_watched:
        "phpunit --globals-backup --static-backup --strict-global-state CleanTest.php",
}

#[test]
fn the_users_own_settings_still_hold() {
    let world = project("phpunit");
    world.install(&fixture("runners/show"), "~/bin/meet");
    world.write("prepend.php", "<?php echo 'prepended', PHP_EOL;");
    world.write("ini/mine.ini", "auto_prepend_file = prepend.php");
    let launch = world.guarded(&[]).env("PHP_INI_SCAN_DIR", ":ini").env("SHOW", "env | grep -E '^(TESTFENCE_)?PHP_'");
    let run = launch.sh("phpunit --filter swallows");
    run.assert_blamed(&world, &LEAKS[1..]).assert_stdout_has("prepended\n").assert_stdout_has("Failures: 1");
    assert_eq!(world.read("$TMPDIR/shown"), "PHP_INI_SCAN_DIR=:ini\n");
}

#[test]
fn php_that_runs_no_tests_gets_no_adapter() {
    let world = project("phpunit");
    world.write("tool.php", "<?php echo count(get_included_files()), getenv('PHP_INI_SCAN_DIR');");
    world.guarded(&[]).sh("php tool.php phpunit").assert_clean().assert_stdout("1");
}

#[test]
fn a_version_that_is_too_old_is_left_alone() {
    let run = project("phpunit").guarded(&[]).run(&["php", "old/phpunit", "tests"]);
    run.assert_status(0).assert_stdout("old/phpunit tests").assert_stderr_has("its adapter never reported a test");
}

#[test]
fn after_an_error_of_its_own_the_adapter_steps_aside() {
    // PHPUnit itself has no need of this function, with which the adapter reads an answer.
    let world = project("phpunit");
    world.write("ini/mine.ini", "disable_functions = fgets");
    let run = assert_names(&world, "PHP_INI_SCAN_DIR=:ini phpunit", &[LEAKS[0], ("swallows", "nobody")]);
    run.assert_status(LEAKED).assert_stdout_has("OK (3 tests").assert_stderr_has("an adapter stepped aside");
}

#[test]
fn its_cache_of_results_is_no_leak_wherever_it_is() {
    let world = super::project("phpunit");
    let with_cache = |name: &str| format!("phpunit --filter innocent --cache-result-file ~/bin/{name}");
    world.guarded(&[]).sh(&with_cache(".phpunit.result.cache")).assert_clean();
    assert!(world.exists("~/bin/.phpunit.result.cache"));
    world.guarded(&[]).assert_stops("~/bin/other", &["sh", "-c", &with_cache("other")]);
}
