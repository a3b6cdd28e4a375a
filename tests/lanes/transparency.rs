//! A guarded program sees what it would see unguarded.

use crate::support::{Build, LANES, World, compile, table};

#[track_caller]
fn assert_prints(lanes: &[&str], command: &[&str], output: &str) {
    let world = World::new();
    world.unguarded().run(command).assert_status(0).assert_stdout(output);
    for lanes in lanes {
        world.guarded(&["--lanes", lanes]).run(command).assert_clean().assert_stdout(output);
    }
}

fn check((name, output): (&str, &str)) {
    assert_prints(&LANES, &[&compile("manners", Build::Dynamic), name], output);
}

table! { check;
    a_bad_pointer_gives_efault: ("bad_pointers", &["EFAULT"; 8].join("\n")),
    a_bad_descriptor_gives_ebadf: ("bad_descriptor", "EBADF\nEBADF"),
    a_call_that_succeeds_keeps_errno: ("errno_after_success", "EDOM"),
    an_open_gets_the_lowest_descriptor_and_its_own_flags: ("descriptors", "3 4 0"),
    an_open_may_have_sloppy_flags: ("sloppy_flags", "ok\nok\nok\nok"),
    a_blocked_fifo_open_can_be_cancelled: ("cancelled_fifo_open", "cancelled"),
    a_blocked_fifo_open_can_be_interrupted: ("interrupted_fifo_open", "EINTR"),
}

/// The kernel lane alone can't promise this: it is the shim that spares a call the round trip.
#[test]
fn a_fast_timer_interrupts_no_call() {
    let command = [&compile("manners", Build::Dynamic), "calls_under_a_timer"];
    assert_prints(&["shim", "both"], &command, "0 interrupted, timer ran");
}

#[test]
fn a_cleared_environment_stays_cleared_with_the_kernel_lane() {
    assert_prints(&["kernel", "both"], &["env", "-i", "/usr/bin/env"], "");
}

#[test]
fn a_script_with_no_interpreter_line_still_runs() {
    let script = "echo 'echo ran' > script; chmod +x script; ./script; env ./script";
    assert_prints(&LANES, &["sh", "-c", script], "ran\nran");
}

#[test]
fn arguments_arrive_unchanged() {
    let command = ["printf", "[%s]", "", "a b", "--mode", "--", "*"];
    assert_prints(&LANES, &command, "[][a b][--mode][--][*]");
}

#[test]
fn the_command_inherits_descriptors_signal_dispositions_and_limits_and_no_more() {
    let world = World::new();
    let set_up = "trap '' HUP USR1; umask 027; ulimit -Sn 200; exec 7< /dev/null; exec \"$@\"";
    let wrapper = ["sh", "-c", set_up, "sh"];
    for command in [
        &["ls", "/proc/self/fd"][..],
        &["grep", "-E", "^(SigIgn|SigBlk|Umask)", "/proc/self/status"],
        &["cat", "/proc/self/limits"],
    ] {
        let control = world.unguarded().under(&wrapper).run(command);
        for lanes in LANES {
            let run = world.guarded(&["--lanes", lanes]).under(&wrapper).run(command);
            run.assert_clean().assert_stdout(control.stdout.trim_end());
        }
    }
}

#[test]
fn standard_input_and_output_are_the_commands_own() {
    let world = World::new();
    let run = world.guarded(&[]).stdin("one\ntwo\n").sh("cat; touch ~/.acme; echo three >&2");
    assert_eq!(run.assert_stderr_has("three\n").stdout, "one\ntwo\n");
}

/// Where the kernel lacks a call, the guard must pass on its error.
fn gives_what_it_gives_unguarded((call, place): (&str, &str)) {
    let world = World::new();
    world.write(place, "text");
    let command = [&compile("calls", Build::Dynamic), call, &world.path(place)];
    let control = world.unguarded().run(&command);
    for lanes in LANES {
        world.guarded(&["--lanes", lanes]).run(&command).assert_clean().assert_stdout(control.stdout.trim_end());
    }
}

table! { gives_what_it_gives_unguarded;
    file_setattr_works_on_an_allowed_file: ("file_setattr", "file"),
    setxattrat_works_on_an_allowed_file: ("setxattrat", "file"),
    an_empty_path_reopens_an_allowed_file: ("openat_empty_path", "file"),
    an_empty_path_without_its_flag_is_no_leak: ("openat_empty_path_without_the_flag", "~/.acme"),
}
