//! The ways to start minitest, and its corners.

use super::compare::{assert_names, assert_prints_as_unguarded};
use super::project;
use crate::support::{LEAKED, fixture, table};

fn is_named_and_failed(script: &str) {
    let expected = [
        ("child", "test/acme_test.rb > AcmeTest#test_child"),
        ("swallows", "test/acme_test.rb > AcmeTest#test_swallows"),
    ];
    assert_names(&project("minitest"), script, &expected).assert_stdout_has("3 runs, 0 assertions, 2 failures");
}

table! { is_named_and_failed;
    by_rakes_task: "rake test",
    by_minitests_task: "rake --rakefile=minitest.rake test",
    in_rakes_own_process: "rake",
    under_bundler: "bundle exec ruby test/acme_test.rb",
    by_rake_under_bundler: "bundle exec rake",
    by_rails: "ruby bin/rails test",
    when_minitest_is_loaded_first: "ruby -rminitest/autorun -e 'load \"test/acme_test.rb\"'",
}

#[test]
fn a_spec_is_named_by_its_description() {
    let expected = [
        ("child", "spec/acme_spec.rb > child#test_0001_runs"),
        ("swallows", "spec/acme_spec.rb > swallows#test_0001_runs"),
    ];
    assert_names(&project("minitest"), "ruby spec/acme_spec.rb", &expected).assert_stdout_has("2 failures");
}

#[test]
fn a_test_in_one_of_railss_forks_is_named_and_failed() {
    let expected = [("child", "forks.rb > AcmeTest#test_child"), ("swallows", "forks.rb > AcmeTest#test_swallows")];
    let script = "ruby -rminitest forks.rb";
    assert_names(&project("minitest"), script, &expected).assert_stdout_has("3 runs, 3 assertions, 2 failures");
}

#[test]
fn a_skip_does_not_excuse_a_leak() {
    let expected = [("skips", "excuses.rb > Excuses#test_skips"), ("thread", "excuses.rb > Excuses#test_has_a_thread")];
    assert_names(&project("minitest"), "ruby excuses.rb", &expected).assert_stdout_has("2 failures, 0 errors, 1 skips");
}

#[test]
fn after_an_error_of_its_own_the_adapter_steps_aside() {
    let expected = [("first", "breaks_the_adapter.rb > Broken#test_first"), ("second", "nobody")];
    let run = assert_names(&project("minitest"), "ruby breaks_the_adapter.rb", &expected);
    run.assert_status(LEAKED).assert_stdout_has("2 runs, 0 assertions, 0 failures").assert_stderr_has("stepped aside");
}

fn prints_as_unguarded(script: &str) {
    assert_prints_as_unguarded(&project("minitest"), script, "1 failures, 1 errors, 1 skips");
}

table! { prints_as_unguarded;
    the_adapter_causes_no_warning_and_is_in_no_backtrace: "MT_DEBUG=1 ruby -w clean.rb --seed 1 --verbose",
    the_adapter_is_not_counted_by_coverage: "ruby -r./coverage_helper clean.rb --seed 1",
}

/// The test starts `meet`, which here shows what it was given.
fn a_child_sees_the_users_options(script: &str) {
    let world = project("minitest");
    world.install(&fixture("runners/show"), "~/bin/meet");
    let script = format!("{script} test/acme_test.rb -n test_innocent >/dev/null && cat $TMPDIR/shown");
    let show = "echo shown; env | grep RUBYOPT | sort";
    let control = world.unguarded().env("SHOW", show).sh(&script);
    world.guarded(&[]).env("SHOW", show).sh(&script).assert_clean().assert_stdout(control.stdout.trim_end());
}

table! { a_child_sees_the_users_options;
    with_no_options: "ruby",
    with_empty_options: "RUBYOPT= ruby",
    with_options: "RUBYOPT='-W0 -rset' ruby",
    with_bundlers_options: "bundle exec ruby",
    with_bundler_loaded_first: "ruby -rbundler/setup",
}

#[test]
fn ruby_that_runs_no_tests_gets_no_adapter() {
    let world = project("minitest");
    world.write("tool.rb", "p defined?(Testfence)");
    world.write("tasks.rake", "task(:build) { p defined?(Testfence) }");
    let script = "ruby -Itest tool.rb minitest && ruby tool.rb rake && rake --rakefile=tasks.rake build";
    world.guarded(&[]).sh(script).assert_clean().assert_stdout("nil\nnil\nnil");
}
