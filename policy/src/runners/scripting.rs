//! The runners of the shell, Ruby and PHP, and the harnesses that run any kind of test file.

use super::{Integration, Language, Runner, runner, without_adapter};

pub const RUNNERS: &[Runner] = &[
    runner("bats", &["bats-exec-test"], &["bats"], Integration::Adapter(Language::Bash)),
    runner("RSpec", &["rspec"], &["rspec"], Integration::Adapter(Language::Ruby)),
    without_adapter(
        "minitest or test-unit",
        &[
            "*_test.rb",
            "test_*.rb",
            "rake_test_loader.rb",
            "ruby* ... *minitest/autorun*",
            "minitest",
            "rails test",
            "rails t",
        ],
    ),
    without_adapter("PHPUnit", &["phpunit", "phpunit*.phar", "paratest", "pest"]),
    without_adapter("prove", &["prove"]),
    without_adapter("tap", &["tap"]),
    without_adapter("meson test", &["meson test", "meson.py test"]),
    without_adapter("automake", &["test-driver"]),
    without_adapter("Cucumber", &["cucumber", "cucumber-js"]),
    without_adapter("ShellSpec", &["shellspec"]),
];
