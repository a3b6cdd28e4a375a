//! Bad input gets a clear error and status 125, and the command is not started.

use crate::support::{Launch, OWN_ERROR, TESTFENCE, World, table};

#[track_caller]
fn assert_rejected(world: &World, launch: Launch, options: &[&str], mentions: &[&str]) {
    let run = launch.run(&[&[TESTFENCE], options, &["--", "touch", "started"]].concat());
    run.assert_status(OWN_ERROR).assert_stdout("");
    for text in mentions {
        run.assert_stderr_has(text);
    }
    assert!(!run.stderr.contains("panicked"), "{run}");
    assert!(!world.exists("started"), "{run}");
}

fn bad_policy((policy, mentions): (&[u8], &[&str])) {
    let world = World::new();
    world.write("testfence.toml", policy);
    assert_rejected(&world, world.unguarded(), &[], &[mentions, &["testfence.toml"]].concat());
}

table! { bad_policy;
    broken_toml_shows_the_line: (b"mode = 'block'\n[write\n", &["[write"]),
    an_unknown_key_shows_the_line_and_the_nearest_name: (b"[write]\nalow = ['x']", &["alow = ['x']", "allow"]),
    an_unknown_table_suggests_the_nearest_name: (b"[conect]\n", &["[conect]", "connect"]),
    an_unknown_mode_suggests_the_nearest_name: (b"mode = 'tripwir'", &["mode = 'tripwir'", "tripwire"]),
    a_value_of_the_wrong_type_shows_the_line: (b"[connect]\noffline = 'yes'", &["offline = 'yes'"]),
    a_port_out_of_range_shows_the_line: (b"[connect]\nlive = [70000]", &["live = [70000]"]),
    a_bad_cidr_block_shows_the_line: (b"[connect]\nlive = ['10.0.0.0/99']", &["live = ['10.0.0.0/99']"]),
    a_bad_glob_shows_the_line: (b"[write]\nlive = ['data/[a']", &["live = ['data/[a']"]),
    a_policy_file_that_is_not_text_is_refused: (b"\xff\xfe\x00", &[]),
    a_policy_file_over_a_mebibyte_is_refused: (&b"#\n".repeat((1 << 19) + 1), &[]),
}

fn bad_options((options, mention): (&[&str], &str)) {
    let world = World::new();
    world.write("file", "");
    assert_rejected(&world, world.unguarded(), options, &[mention]);
}

table! { bad_options;
    an_unknown_flag_is_named: (&["--ofline"], "--ofline"),
    an_unknown_mode_is_named: (&["--mode", "gentle"], "gentle"),
    an_unknown_lane_is_named: (&["--lanes", "fast"], "fast"),
    a_bad_address_is_named: (&["--live-connect", "localhost:70000"], "70000"),
    a_missing_policy_file_is_named: (&["--config", "missing.toml"], "missing.toml"),
    an_endless_policy_file_is_refused: (&["--config", "/dev/zero"], "/dev/zero"),
    a_folder_is_no_policy_file: (&["--config", ".git"], ".git"),
    a_report_path_that_cannot_be_written_is_named: (&["--json", "file/report.json"], "file/report.json"),
    a_folder_is_no_report_path: (&["--json", ".git"], ".git"),
}

#[test]
fn a_bad_variable_is_named() {
    let world = World::new();
    assert_rejected(&world, world.unguarded().env("TESTFENCE_MODE", "gentle"), &[], &["gentle"]);
}

#[test]
fn a_misspelt_variable_gets_one_warning_and_a_runs_own_get_none() {
    let world = World::new();
    let run = world.guarded(&[]).env("TESTFENCE_STRCIT", "1").run(&["true"]);
    run.assert_status(0).assert_stderr_has("warning: TESTFENCE_STRCIT has no effect; did you mean TESTFENCE_STRICT?");
    assert_eq!(run.stderr.matches("warning").count(), 1, "{run}");

    let launch = world.guarded(&["--isolate"]).env("TESTFENCE_STRICT", "0").env("TESTFENCE_VERSION_WANTED", "1");
    let nested = launch.run(&[TESTFENCE, "--", "true"]);
    assert!(!nested.assert_status(0).stderr.contains("has no effect"), "{nested}");
}

#[test]
fn a_scripts_missing_interpreter_is_named() {
    let world = World::new();
    for (line, named) in [("#!/no/such/shell\n", "/no/such/shell"), ("#!/bin/sh\r\n", r"/bin/sh\r")] {
        world.write("check", line);
        world.prepare("chmod +x check");
        let run = world.guarded(&[]).run(&["./check"]);
        run.assert_status(127).assert_stderr_has(&format!("./check: its interpreter {named} was not found"));
    }
}

#[test]
fn a_missing_command_is_bad_usage() {
    let world = World::new();
    for arguments in [&[][..], &["--"], &["run"], &["--mode", "audit", "--"], &["explain"]] {
        let run = world.testfence(arguments);
        assert!(!run.assert_status(OWN_ERROR).stderr.is_empty(), "{run}");
    }
}

#[test]
fn the_tip_for_a_command_without_dashes_has_the_whole_command() {
    let run = World::new().testfence(&["go", "test", "-run", "A|B"]);
    run.assert_status(OWN_ERROR).assert_stderr_has("testfence -- go test -run 'A|B'\n");
}

#[test]
fn the_tip_for_a_command_without_dashes_hides_its_secrets() {
    let run = World::new().testfence(&["pytest", "--password=hunter2secret"]);
    run.assert_status(OWN_ERROR).assert_stderr_has("testfence -- pytest '--password=***'\n");
}

#[test]
fn asking_for_help_or_the_version_is_not_bad_usage() {
    let world = World::new();
    world.testfence(&["--help"]).assert_status(0).assert_stdout_has("--mode");
    world.testfence(&["--version"]).assert_status(0).assert_stdout_has(env!("CARGO_PKG_VERSION"));
}
