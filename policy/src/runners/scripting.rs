//! The runners of the shell, Ruby and PHP, and the harnesses that run any kind of test file.

use super::{Integration, Language, Runner, runner, without_adapter};

/// Debian's gems and `rake test` start Ruby by a name that has its version.
const RUBY_PROGRAMS: &[&str] = &[
    "minitest", "rails", "rake", "ruby", "ruby2.7", "ruby3.0", "ruby3.1", "ruby3.2", "ruby3.3", "ruby3.4", "ruby4.0",
    "ruby4.1",
];

pub const RUNNERS: &[Runner] = &[
    runner("bats", &["bats-exec-test"], &["bats"], Integration::Adapter(Language::Bash)),
    runner("RSpec", &["rspec"], &["rspec"], Integration::Adapter(Language::Ruby)),
    // A command line seldom shows which of the two a suite uses.
    runner(
        "minitest or test-unit",
        RUBY_PROGRAMS,
        &[
            "*_test.rb",
            "test_*.rb",
            "rake_test_loader.rb",
            "ruby* ... *minitest/autorun*",
            "minitest",
            "rails test",
            "rails test:*",
            "rails t",
        ],
        Integration::Adapter(Language::Ruby),
    ),
    runner(
        "PHPUnit",
        &["phpunit", "phpunit.phar", "php"],
        &["phpunit", "phpunit*.phar"],
        Integration::Adapter(Language::Php),
    ),
    // A harness is a script, so its program says nothing. The controller's `blame/harnesses/` knows each by its name here.
    runner("prove", &[], &["prove", "perl* ... *test_harness(*", "Build test"], Integration::FileHarness),
    runner("tap", &[], &["tap", "*/tap/bin/run.js", "*/tap/dist/esm/run.mjs"], Integration::FileHarness),
    runner("meson test", &[], &["meson test", "meson.py test", "meson.pyz test"], Integration::FileHarness),
    runner("automake", &[], &["test-driver", "tap-driver.sh"], Integration::FileHarness),
    Runner { test_files: (&["*.t"], &["use Test"]), ..without_adapter("a Perl test file", &[]) },
    without_adapter("ParaTest", &["paratest"]),
    without_adapter("Pest", &["pest"]),
    without_adapter("Cucumber", &["cucumber", "cucumber-js"]),
    without_adapter("ShellSpec", &["shellspec"]),
];

#[cfg(test)]
mod tests {
    use crate::runners::recognise;

    #[test]
    fn only_a_command_that_runs_tests_is_recognised() {
        let cases = [
            ("ruby bin/rails test:system", Some("minitest or test-unit")),
            ("ruby bin/rails server", None),
            ("php -d memory_limit=1G phpunit-11.5.phar", Some("PHPUnit")),
            ("php composer.phar require phpunit", None),
            ("perl -MTest::Harness -e test_harness(0) t/a.t", Some("prove")),
            ("perl ./Build test", Some("prove")),
            ("perl ./Build install", None),
            ("node /x/node_modules/tap/bin/run.js", Some("tap")),
            ("python3 /usr/bin/meson compile -C test", None),
            ("/bin/sh ../build-aux/tap-driver.sh --test-name a.sh -- ./a.sh", Some("automake")),
        ];
        for (command, expected) in cases {
            let runner = recognise(command.split(' ').map(str::as_bytes));
            assert_eq!(runner.map(|runner| runner.name), expected, "{command}");
        }
    }
}
