//! Each test runner names and fails the test that leaked.
//!
//! Every suite under `fixtures/runners` has the same three tests: `child` leaks through a child,
//! `swallows` leaks by itself and swallows the error, and `innocent` runs between or beside them.

mod bats;
mod compare;
mod corners;
mod go;
mod harnesses;
mod javascript;
mod journal;
mod launching;
mod minitest;
mod naming;
mod patterns;
mod phpunit;
mod pytest;
mod python;
mod quiet;
mod rspec;
mod test_unit;

use naming::{Runner, USUAL, names_and_fails, project};

use crate::support::table;

const CARGO_NAME: &str = "tests_with_a_long_name::{}";
const RUBY_NAME: &str = "test/acme_test.rb > AcmeTest#test_{}";
const PHP_NAME: &str = "tests/AcmeTest.php > AcmeTest::test_{}";
const JUNIT_BUILD: &str = "javac -cp /usr/share/java/junit-jupiter-api.jar -nowarn AcmeTest.java";

table! { names_and_fails;
    unittest: Runner {
        folder: "unittest",
        serial: &[("python -m unittest", "test_acme.Acme.test_{}")],
        parallel: &[("python threads.py", "test_acme.Acme.test_{}")],
        failed: &["FAIL: test_{} "],
        ..USUAL
    },
    // The binary fails as a whole, and testfence's report names the tests.
    cargo_test: Runner {
        folder: "cargo",
        serial: &[("cargo test --offline --lib -- --test-threads=1", CARGO_NAME)],
        parallel: &[("cargo test --offline --lib -q -- --test-threads=3", CARGO_NAME)],
        failed: &["leak: tests_with_a_long_name::{}"],
        ..USUAL
    },
    doctests: Runner {
        folder: "cargo",
        parallel: &[("cargo test --offline --doc -- --test-threads=3", "src/lib.rs - {} (line ")],
        failed: &["- {} (line", "FAILED"],
        ..USUAL
    },
    cargo_nextest: Runner {
        folder: "cargo",
        needs: &["cargo-nextest"],
        parallel: &[("cargo-nextest nextest run --offline --no-fail-fast -j3", CARGO_NAME)],
        failed: &["FAIL", "::{}"],
        ..USUAL
    },
    // The control leaves a pass in Go's cache.
    go_test: Runner {
        folder: "go",
        serial: &[("go test ./...", "TestAcme/{}")],
        parallel: &[("go test -parallel 3 ./...", "TestAcme/{}")],
        failed: &["--- FAIL: TestAcme/{}"],
        lanes: &["auto"],
        ..USUAL
    },
    node_test: Runner {
        folder: "node",
        serial: &[("node --test-reporter=tap all.test.mjs", "all.test.mjs > acme > {}")],
        parallel: &[
            ("node --test --test-reporter=tap --test-concurrency=3 *.test.js", "{}.test.js > {}"),
            ("node --test --test-reporter=tap all.test.mjs", "all.test.mjs > acme > {}"),
        ],
        failed: &["not ok", "- {}"],
        ..USUAL
    },
    jest: Runner {
        folder: "jest",
        serial: &[("jest all.test.js", "all.test.js > acme > {}")],
        parallel: &[
            ("jest --no-cache -w3 child innocent swallows", "{}.test.js > {}"),
            ("jest all.test.js", "all.test.js > acme > {}"),
        ],
        failed: &["● ", " {}"],
        ..USUAL
    },
    vitest: Runner {
        folder: "vitest",
        serial: &[("vitest run all.test", "all.test.mjs > acme > {}")],
        parallel: &[
            ("VITEST_MIN_THREADS=3 vitest run --pool=threads --maxWorkers=3 child innocent swallows", "{}.test.mjs > {}"),
            ("vitest run all.test", "all.test.mjs > acme > {}"),
        ],
        failed: &["FAIL", "> {}"],
        ..USUAL
    },
    mocha: Runner {
        folder: "mocha",
        serial: &[("mocha -R tap all.test.js", "all.test.js > acme > {}")],
        parallel: &[("mocha -R tap --parallel --jobs 3 child.test.js innocent.test.js swallows.test.js", "{}.test.js > {}")],
        failed: &["not ok", " {}"],
        ..USUAL
    },
    bats: Runner {
        folder: "bats",
        serial: &[("bats acme.bats", "acme.bats > it's {}")],
        parallel: &[("bats --jobs 3 acme.bats", "acme.bats > it's {}")],
        failed: &["not ok", "it's {}"],
        ..USUAL
    },
    ctest: Runner {
        folder: "ctest",
        build: "cmake -B build",
        serial: &[("ctest --test-dir build", "{}")],
        parallel: &[("cd build && ctest -j3", "{}")],
        failed: &[" - {} ("],
        ..USUAL
    },
    rspec: Runner {
        folder: "rspec",
        serial: &[("rspec", "spec/acme_spec.rb > acme {}")],
        // RSpec itself runs one example at a time, so parallel runs are several of it.
        parallel: &[("printf '%s\\n' child innocent swallows | xargs -P3 -n1 rspec -e", "spec/acme_spec.rb > acme {}")],
        failed: &["rspec ./spec/acme_spec.rb:", "# acme {}"],
        ..USUAL
    },
    minitest: Runner {
        folder: "minitest",
        needs: &["ruby"],
        serial: &[("ruby test/acme_test.rb", RUBY_NAME)],
        parallel: &[("ruby -Itest test/acme_test.rb", RUBY_NAME)],
        failed: &["AcmeTest#test_{} ["],
        ..USUAL
    },
    test_unit: Runner {
        folder: "test-unit",
        needs: &["ruby"],
        serial: &[("ruby test/acme_test.rb", RUBY_NAME)],
        failed: &["Failure: test_{}(AcmeTest)"],
        ..USUAL
    },
    phpunit: Runner {
        folder: "phpunit",
        needs: &["phpunit"],
        serial: &[("phpunit", PHP_NAME), ("phpunit --process-isolation", PHP_NAME)],
        // PHPUnit itself runs one test at a time, so parallel runs are several of it.
        parallel: &[("printf '%s\\n' child innocent swallows | xargs -P3 -n1 phpunit --filter", PHP_NAME)],
        failed: &[") AcmeTest::test_{}"],
        ..USUAL
    },
    prove: Runner {
        folder: "prove",
        needs: &["prove"],
        serial: &[("prove", "t/{}.t")],
        parallel: &[("prove -j3 t", "t/{}.t")],
        failed: &["t/{}.t", "(Wstat: "],
        ..USUAL
    },
    automake: Runner {
        folder: "harnesses",
        needs: &["autoreconf", "automake"],
        build: harnesses::AUTOMAKE_BUILD,
        serial: &[("make -C build check", "tests/{}.sh")],
        parallel: &[("make -C build -j3 check", "tests/{}.sh")],
        failed: &["FAIL: {}.sh"],
        ..USUAL
    },
    meson: Runner {
        folder: "harnesses",
        needs: &["meson", "ninja"],
        build: "meson setup build",
        parallel: &[("meson test -C build --suite usual --num-processes 3", "{}")],
        failed: &["{} ", "exit status 99"],
        ..USUAL
    },
    junit: Runner {
        folder: "junit",
        build: JUNIT_BUILD,
        serial: &[("java -jar /usr/share/java/junit-platform-console-standalone.jar -cp . -c AcmeTest", "AcmeTest#{}")],
        parallel: &[(
            "cp parallel.properties junit-platform.properties &&
             java -jar /usr/share/java/junit-platform-console-standalone.jar -cp . -c AcmeTest",
            "AcmeTest#{}",
        )],
        failed: &["JUnit Jupiter:AcmeTest:{}()"],
        ..USUAL
    },
}
