//! `[env]`

use crate::support::{LEAKED, OWN_ERROR, World, table};

fn project() -> World {
    let world = World::new();
    world.copy_project("isolation/env-contract");
    world.write(
        ".env",
        "\u{feff}# shipped\r\nexport MYAPP_MODE=\"fast lane\" # why\r\nMYAPP_LEVEL=1\r\nMYAPP_COLOUR=red\r\n",
    );
    world
}

#[test]
fn tests_start_from_the_base_file_and_not_from_the_shell() {
    let world = project();
    let launch = world.guarded(&[]).env("MYAPP_DEBUG", "1").env("MYAPP_MODE", "mine");
    let run = launch.sh("env | grep ^MYAPP_ | sort");
    run.assert_clean().assert_stdout("MYAPP_COLOUR=blue\nMYAPP_LEVEL=1\nMYAPP_MODE=fast lane");
}

#[test]
fn the_base_file_brings_back_neither_the_real_home_nor_the_shell() {
    let world = project();
    world.write(".env", format!("KUBECONFIG={}\nMYAPP_A=$HOME\nMYAPP_B=${{MYAPP_MINE:-shipped}}", world.path("~/k")));
    let script = r#"[ "$MYAPP_A/.kube/config" = "$KUBECONFIG" ] && [ "$MYAPP_A" = ~ ] && echo $MYAPP_B"#;
    world.guarded(&["--isolate"]).env("MYAPP_MINE", "mine").sh(script).assert_clean().assert_stdout("shipped");
}

#[test]
fn an_undeclared_variable_fails_the_test_that_set_or_passed_it() {
    let world = project();
    for lanes in ["shim", "both"] {
        let run = world.guarded(&["--lanes", lanes]).run(&["pytest"]);
        run.assert_stdout_has("2 failed, 2 passed");
        let expected =
            [("MYAPP_PASSED", "test_parity.py::test_passes_one"), ("MYAPP_SET", "test_parity.py::test_sets_one")];
        run.assert_blamed(&world, &expected);
        assert!(run.report().leaks.iter().all(|leak| leak.kind == "env" && !leak.blocked && leak.count == 1), "{run}");
        assert!(!run.report_text().contains("hunter2") && !run.stderr.contains("hunter2"), "{run}");
    }
    world.unguarded().run(&["pytest"]).assert_stdout_has("4 passed");
}

#[test]
fn with_no_base_file_a_test_that_restores_its_variables_is_still_innocent() {
    let world = project();
    world.write("testfence.toml", "env.watch = 'MYAPP_SET'");
    let run = world.guarded(&[]).run(&["pytest"]);
    run.assert_blamed(&world, &[("MYAPP_SET", "test_parity.py::test_sets_one")]).assert_stdout_has("1 failed");
}

#[test]
fn the_kernel_lane_sees_a_variable_that_is_passed() {
    let world = project();
    world.write("script", "MYAPP_PASSED=1 env | grep PASSED");
    let run = world.guarded(&["--lanes", "kernel"]).run(&["sh", "script"]);
    run.assert_status(LEAKED).assert_stdout("MYAPP_PASSED=1").assert_leak("env", "MYAPP_PASSED");
}

#[test]
fn the_summary_warns_of_unused_overrides_and_untested_shipped_values() {
    let run = project().guarded(&[]).run(&["pytest", "-k", "declared"]);
    let warnings = run.assert_clean().json()["warnings"].to_string();
    for name in ["MYAPP_UNUSED", "MYAPP_LEVEL", "MYAPP_COLOUR"] {
        assert!(warnings.contains(name) && run.stderr.contains(name), "no {name}{run}");
    }
    assert!(!warnings.contains("MYAPP_SEED") && !warnings.contains("MYAPP_MODE"), "{run}");
}

fn is_refused((policy, cause): (&str, &str)) {
    let world = World::new();
    world.symlink("~", "link");
    world.write("broken.env", "A=1\nsecret words\n");
    world.write("testfence.toml", policy);
    world.guarded(&[]).sh("touch ran").assert_status(OWN_ERROR).assert_stderr_has(cause);
    assert!(!world.exists("ran"));
}

table! { is_refused;
    an_override_without_a_reason_is_an_error: ("[env.override]\nA = { value = \"1\" }", "A has no reason"),
    a_bare_override_is_an_error: ("[env.override]\nA = \"1\"", "a table with a reason"),
    an_override_into_the_home_is_an_error: ("[env.override]\nA = { value = \"{home}/x\", reason = \"r\" }", "live root"),
    an_override_by_tilde_is_an_error: ("[env.override]\nA = { value = \"sqlite:~/x\", reason = \"r\" }", "live root"),
    an_override_through_a_symlink_is_an_error: ("[env.override]\nA = { value = \"link/x\", reason = \"r\" }", "live root"),
    a_missing_base_is_an_error: ("[env]\nbase = \"missing.env\"", "missing.env"),
    a_broken_base_is_an_error: ("[env]\nbase = \"broken.env\"", "broken.env:2"),
}

fn with_base_file(text: &str) -> World {
    let world = World::new();
    world.write("testfence.toml", "env.base = '.env'");
    world.write(".env", text);
    world
}

/// The files are so large that a quadratic parser would pass the deadline for a hang.
fn is_read((text, len): (String, usize)) {
    with_base_file(&text).guarded(&[]).sh("echo ${#A}").assert_clean().assert_stdout(&len.to_string());
}

table! { is_read;
    the_longest_values_that_exec_passes_are_read: (format!("A={}\n", "a".repeat(131_069)).repeat(7), 131_069),
    a_base_file_of_many_lines_is_read: ("#\nA=1\n".repeat(170_000), 1),
    a_value_of_many_hashes_is_read: (format!("A=a{}\n", "#".repeat(130_000)).repeat(7), 130_001),
    deeply_nested_defaults_are_read: (format!("A={}abc{}", "${B:-".repeat(170_000), "}".repeat(170_000)), 3),
}

fn is_past_a_limit((text, place, limit): (String, &str, &str)) {
    let run = with_base_file(&text).guarded(&[]).sh("true");
    run.assert_status(OWN_ERROR).assert_stderr_has(place).assert_stderr_has(limit);
}

/// A file that sets `A` to 100 kB, and goes on with `rest`.
fn after_a_long_value(rest: &str) -> String {
    format!("A={}\n{rest}", "a".repeat(100_000))
}

table! { is_past_a_limit;
    a_value_that_keeps_doubling_is_refused: (format!("A=a\n{}", "A=$A$A\n".repeat(40)), ".env:18:", "128 KiB"),
    a_line_that_repeats_a_long_value_is_refused:
        (after_a_long_value(&format!("B={}", "$A".repeat(400_000))), ".env:2:", "128 KiB"),
    more_variables_than_exec_passes_are_refused:
        (after_a_long_value(&String::from_iter((0..99).map(|n| format!("B{n}=$A\n")))), ".env:63:", "6 MiB"),
    copying_a_long_value_without_end_is_refused:
        (after_a_long_value(&"B=$A\n".repeat(180_000)), ".env:2685:", "256 MiB"),
}
