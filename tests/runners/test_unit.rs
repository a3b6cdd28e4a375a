//! The ways to start test-unit, and its corners.

use super::compare::{assert_names, assert_prints_as_unguarded};
use super::project;
use crate::support::table;

fn is_named_and_failed(script: &str) {
    let expected = [
        ("child", "test/acme_test.rb > AcmeTest#test_child"),
        ("swallows", "test/acme_test.rb > AcmeTest#test_swallows"),
    ];
    assert_names(&project("test-unit"), script, &expected).assert_stdout_has("3 tests, 0 assertions, 2 failures");
}

table! { is_named_and_failed;
    by_rakes_task: "rake test",
    by_a_script_that_collects_the_tests: "ruby run.rb",
}

#[test]
fn neither_omit_nor_pend_excuses_a_leak() {
    let expected = [
        ("data", "excuses.rb > Excuses#test: has data[guilty]"),
        ("omits", "excuses.rb > Excuses#test: omits"),
        ("pending", "excuses.rb > Excuses#test: is pending"),
        ("startup", "excuses.rb > Excuses <startup>"),
    ];
    assert_names(&project("test-unit"), "ruby excuses.rb", &expected).assert_stdout_has("3 failures, 0 errors");
}

#[test]
fn the_adapter_causes_no_warning_and_is_in_no_backtrace() {
    let summary = "1 failures, 1 errors, 1 pendings, 1 omissions";
    assert_prints_as_unguarded(&project("test-unit"), "ruby -w clean.rb --verbose", summary);
}

#[test]
fn on_a_version_that_it_does_not_know_the_adapter_steps_aside() {
    let run = project("test-unit").guarded(&[]).run(&["ruby", "unknown_version.rb"]);
    run.assert_status(0).assert_stdout("it ran").assert_stderr_has("an adapter stepped aside");
}
