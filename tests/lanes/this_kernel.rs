//! What testfence says of the kernel that it runs on. `scripts/vm` runs these under each of its settings.

use crate::support::kernel::{has_overlay, why_no_kernel_lane};
use crate::support::{LEAKED, OWN_ERROR, TESTFENCE, World, fixture};

#[test]
fn the_summary_and_the_report_name_the_lanes_that_there_are() {
    let world = World::new();
    let run = world.guarded(&[]).assert_stops("~/.acme", &["sh", "-c", "mkdir ~/.acme; true"]);
    match why_no_kernel_lane() {
        Some(cause) => {
            run.assert_stderr_has(&format!("shim lane only; no kernel lane: {cause}"));
            assert_eq!(run.report().lanes, ["shim"]);
            world.guarded(&["--lanes", "both"]).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has(cause);
        }
        None => assert_eq!(run.report().lanes, ["shim", "kernel"]),
    }
}

#[test]
fn doctor_says_what_works() {
    let run = World::new().testfence(&["doctor"]);
    let kernel_lane = why_no_kernel_lane().map_or("works".to_owned(), |cause| format!("does not work: {cause}"));
    let copy = if has_overlay() { "an overlay" } else { "a throwaway home. There is no overlay: " };
    run.assert_status(0)
        .assert_stdout_has("shim lane    works")
        .assert_stdout_has(&format!("kernel lane  {kernel_lane}"))
        .assert_stdout_has(&format!("shadow mode  works, by {copy}"));
}

#[test]
fn shadow_mode_takes_the_copy_that_there_is() {
    let world = World::new();
    let run = world.guarded(&["--mode", "shadow"]).sh("echo x > ~/.acme && cat ~/.acme");
    run.assert_status(LEAKED).assert_stdout("x");
    assert_eq!(run.json()["shadow"], if has_overlay() { "overlay" } else { "home" }, "{run}");
    assert!(!world.exists("~/.acme"));
}

#[test]
fn a_descriptor_for_reading_a_live_file_gives_no_right_to_write_it() {
    let world = World::new();
    world.write("~/.acme", "precious\n");
    let script = "exec 3< ~/.acme; echo x > /dev/fd/3; true";
    world.guarded(&[]).sh(script).assert_blocked("write", &world.path("~/.acme"));
    assert_eq!(world.read("~/.acme"), "precious\n");
    world.prepare(script);
    assert_eq!(world.read("~/.acme"), "x\n");
}

/// The table of leaks looks for pending signals, which gVisor does not show.
#[test]
fn a_signal_to_a_process_outside_the_run_is_refused() {
    let world = World::new();
    let script = r#"sleep 600 & "$0" -- kill -TERM $!; echo $?; kill -KILL $!; wait $!; echo $?"#;
    world.unguarded().run(&["sh", "-c", script, TESTFENCE]).assert_stdout("1\n137").assert_stderr_has("1 leak");
    world.unguarded().sh("sleep 600 & env kill -TERM $!; wait $!").assert_status(143);
}

/// Under Yama's scope 1 a process has one chosen reader, and the shim must not put the controller in its place.
#[test]
fn under_start_a_program_keeps_the_reader_that_it_has_chosen() {
    let world = World::new();
    let program = fixture("choose_reader.py");
    let control = world.unguarded().run(&["python3", &program]);
    let script = r#"eval "$("$0" start)"; python3 "$1"; "$0" stop"#;
    let run = world.unguarded().run(&["sh", "-c", script, TESTFENCE, &program]);
    run.assert_status(0).assert_stdout(control.assert_status(0).stdout.trim_end());
}
