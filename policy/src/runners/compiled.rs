//! The runners of compiled languages.

use super::{Integration, Language, Runner, runner, without_adapter};

pub const RUNNERS: &[Runner] = &[
    Runner {
        unless: &["-c"],
        ..runner(
            "go test",
            &["go", "gotestsum"],
            &["go test", "gotestsum", "*.test ... -test.*"],
            Integration::Adapter(Language::Go),
        )
    },
    runner(
        "JUnit",
        &["java"],
        &[
            "java ... *junit.platform.console*",
            "java ... *junit-platform-console*",
            "java ... *surefirebooter*",
            "java ... *surefire.booter.ForkedBooter",
            "java ... *Gradle*Test*Executor*",
            // A daemon that is already running would start these tools' tests out of sight.
            "gradle ... test",
            "gradle ... *:test",
            "gradle ... check",
            "gradlew ... test",
            "gradlew ... *:test",
            "gradlew ... check",
            "mvn ... test",
            "mvn ... verify",
            "mvnw ... test",
            "mvnw ... verify",
        ],
        Integration::Adapter(Language::Java),
    ),
    runner(
        "cargo-nextest",
        &["cargo-nextest"],
        &["cargo-nextest ... run", "cargo-nextest ... r"],
        Integration::Nextest,
    ),
    runner("ctest", &["ctest"], &["ctest"], Integration::CTest),
    Runner {
        unless: &["--no-run"],
        ..runner("cargo test", &[], &["cargo test", "cargo t", "*/deps/*-????????????????"], Integration::Libtest)
    },
    without_adapter("Bazel", &["bazel test", "bazelisk test"]),
    without_adapter("Ginkgo", &["ginkgo"]),
    without_adapter("dotnet test", &["dotnet test"]),
    without_adapter("swift test", &["swift test"]),
    without_adapter("dart test", &["dart test", "flutter test"]),
    without_adapter("zig test", &["zig test", "zig ... test"]),
];
