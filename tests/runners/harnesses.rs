//! The corners of prove, automake and meson, which start a process for each test file.

use super::compare::{assert_names, assert_prints_as_unguarded};
use super::project;

/// The build has a tree of its own, so that a test's command has a path that leads back to the source.
pub const AUTOMAKE_BUILD: &str = "autoreconf --install && mkdir build && cd build && ../configure";

#[test]
fn under_prove_neither_todo_nor_a_skip_excuses_a_leak() {
    let expected = [("skips", "excuses/skips.t"), ("todo", "excuses/todo.t")];
    let run = assert_names(&project("prove"), "prove excuses :: Makefile.PL", &expected);
    assert_eq!(run.stdout.matches("Non-zero exit status: 23").count(), 2, "{run}");
    run.assert_stderr_has("live write: ~/todo");
}

#[test]
fn a_file_that_is_a_rust_test_binary_keeps_its_own_names() {
    let world = project("prove");
    world.prepare("mkdir rust && rustc --test acme.rs -o rust/acme");
    assert_names(&world, "prove --exec '' rust/acme", &[("rust", "leaks")]).assert_stdout_has("exit status: 23");
}

#[test]
fn a_file_that_hides_its_command_line_is_failed_but_not_named() {
    let run = assert_names(&project("prove"), "prove renamed", &[("renamed", "nobody")]);
    run.assert_stdout_has("Non-zero exit status: 23");
}

#[test]
fn perls_make_test_is_like_prove() {
    let world = project("prove");
    world.prepare("perl Makefile.PL");
    let run = assert_names(&world, "make test", &[("child", "t/child.t"), ("swallows", "t/swallows.t")]);
    run.assert_stderr_has("Failed 2/3 test programs");
}

#[test]
fn prove_prints_as_unguarded() {
    assert_prints_as_unguarded(&project("prove"), "prove -v --merge clean | grep -v wallclock", "Failed test:  2");
}

/// One test has them all, because the build takes seconds.
#[test]
fn automake_fails_a_leak_whatever_would_excuse_it() {
    let world = project("harnesses");
    world.prepare(AUTOMAKE_BUILD);
    let expected =
        [("adapted", "__main__.Acme.test_leaks"), ("expected", "excuses/expected.sh"), ("skips", "excuses/skips.sh")];
    let run = assert_names(&world, "make -C build/excuses check", &expected);
    for line in ["ERROR: expected.sh", "\nFAIL: skips.sh", "ERROR: adapted.py", "XFAIL: fails.sh"] {
        run.assert_stdout_has(line);
    }

    let script = "make -C build/excuses check TESTS=expected.sh DISABLE_HARD_ERRORS=yes";
    assert_names(&world, script, &expected[1..2]).assert_stdout_has("XPASS: expected.sh");

    let script = "make -C build check LOG_DRIVER='sh $(top_srcdir)/build-aux/tap-driver.sh'";
    let run = assert_names(&world, script, &[("child", "tests/child.sh"), ("swallows", "tests/swallows.sh")]);
    run.assert_stdout_has("ERROR: child.sh - exited with status 23").assert_stdout_has("# ERROR: 2");

    assert_prints_as_unguarded(&world, "make -C build/excuses check TESTS=fails.sh", "# XFAIL: 1");
}

#[test]
fn meson_fails_a_leak_whatever_would_excuse_it_and_its_build_is_no_test() {
    let world = project("harnesses");
    world.prepare("meson setup build");
    let expected =
        [("adapted", "__main__.Acme.test_leaks"), ("expected", "expected"), ("skips", "skips"), ("step", "nobody")];
    let run = assert_names(&world, "rm -f build/step; meson test -C build --suite excuses", &expected);
    assert_eq!(failures_in(&run.stdout), 3, "{run}");

    let script = "meson test -C build --no-rebuild --suite tap --suite one --suite other --wrapper nice --test-args x";
    let expected = [
        ("child", "child by TAP"),
        ("one", "acme:one / twin"),
        ("other", "acme:other / twin"),
        ("swallows", "swallows by TAP"),
    ];
    let run = assert_names(&world, script, &expected);
    assert_eq!(failures_in(&run.stdout), 4, "{run}");

    let script = "meson test -C build --no-rebuild --suite clean --num-processes 1 | grep -v MALLOC_PERTURB_";
    assert_prints_as_unguarded(&world, script, "EXPECTEDFAIL");
}

fn failures_in(mesons_output: &str) -> usize {
    mesons_output.lines().find_map(|line| line.strip_prefix("Fail:")?.trim().parse().ok()).unwrap_or(0)
}
