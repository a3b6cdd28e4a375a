//! The file calls that a Go test binary clears by itself.

use super::{go_sh, project};
use crate::support::{Gate, TESTFENCE, in_namespaces, table};

const PROJECT: &str = "runners/go-file-calls";

/// The line that a fixture's test has printed.
fn line<'a>(stdout: &'a str, start: &str) -> Option<&'a str> {
    stdout.lines().find(|line| line.starts_with(start))
}

fn plain_calls_pass((options, flags, make_round_trips): (&[&str], &str, bool)) {
    let (world, script) = (project(PROJECT), format!("go test {flags} -run Plain"));
    let (control, run) = (go_sh(world.unguarded(), &script), go_sh(world.guarded(options), &script));
    run.assert_clean().assert_stdout_has(&format!("many calls made a round trip: {make_round_trips}"));
    let allocations = line(&control.assert_status(0).stdout, "allocations");
    assert!(allocations.is_some() && allocations == line(&run.stdout, "allocations"), "{run}{control}");
}

table! { plain_calls_pass;
    plain_calls_make_no_round_trip: (&[], "", false),
    under_the_kernel_lane_alone_every_call_is_trapped: (&["--lanes", "kernel"], "", true),
    with_coverage_every_call_is_trapped: (&[], "-cover", true),
}

#[test]
fn only_the_direct_importers_of_syscall_are_compiled_again() {
    let world = project(PROJECT);
    go_sh(world.unguarded(), "go test -run Nothing").assert_status(0);
    let compiled = || go_sh(world.guarded(&[]), "go test -x -run Nothing 2>&1 | grep '/compile '; true").stdout;
    let first = compiled();
    assert!(first.contains(" -p main ") && !first.contains(" -p acme/library "), "{first}");
    assert_eq!(compiled(), "");
}

#[test]
fn no_way_from_a_temp_directory_to_the_home_gets_a_pass() {
    let world = project(PROJECT);
    let removed = ["remove-by-descriptor", "remove-through-link"];
    let made = ["dangling-link", "dot-dot", "high-descriptor", "link-by-descriptor", "mkdir-through-link"];
    let made = [&made[..], &["mkdir-with-slash", "open-through-link", "swapped-link", "working-directory"]].concat();
    removed.iter().for_each(|name| world.write(&format!("~/{name}"), ""));
    let mut expected =
        Vec::from_iter(made.iter().chain(&removed).map(|name| (name.to_string(), format!("TestLeaks/{name}"))));
    expected.sort();
    let exists = |name: &&str| world.exists(&format!("~/{name}"));

    let run = go_sh(world.guarded(&[]), "go test -run Leaks");
    assert_eq!(run.assert_failed().blamed(&world), expected, "{run}");
    assert!(removed.iter().all(exists) && !made.iter().any(exists), "{run}");
    let control = go_sh(world.unguarded(), "go test -run Leaks");
    assert!(made.iter().all(exists) && !removed.iter().any(exists), "{control}");
}

fn a_rule_within_an_allowed_place_holds((option, rule, place): (&str, &str, &str)) {
    let world = project(PROJECT);
    world.write(place, "real");
    let (rule, target) = (world.path(rule), world.path(place));
    let options = if option.is_empty() { vec![] } else { vec![option, &rule] };
    let run = go_sh(world.guarded(&options).env("TARGET", &target), "go test -run WritesTarget");
    assert_eq!((run.assert_failed().only_leak().target, world.read(place)), (target.clone(), "real".into()), "{run}");
    go_sh(world.unguarded().env("TARGET", &target), "go test -run WritesTarget").assert_status(0);
    assert_eq!(world.read(place), "changed");
}

table! { a_rule_within_an_allowed_place_holds;
    a_live_folder_in_temp_stays_live: ("--live", "$TMPDIR/live", "$TMPDIR/live/file"),
    a_live_file_in_temp_stays_live: ("--live", "$TMPDIR/file", "$TMPDIR/file"),
    a_live_glob_in_temp_stays_live: ("--live", "$TMPDIR/*/*.db", "$TMPDIR/data/shop.db"),
    a_file_that_may_not_be_read_stays_so: ("--live-read", "$TMPDIR/secrets", "$TMPDIR/secrets/file"),
    the_projects_settings_stay_live: ("", "", "config/.env.local"),
}

#[test]
fn no_call_gets_a_pass_once_the_run_has_mounted() {
    in_namespaces(|| {
        let world = project(PROJECT);
        world.mkdir("$TMPDIR/mounted");
        let target = world.path("$TMPDIR/mounted/file");
        let script = format!("MOUNT=$HOME TARGET={target} go test -exec 'unshare --mount' -run WritesTarget");
        go_sh(world.guarded(&[]), &script).assert_blocked("write", &world.path("~/file"));
        assert!(!world.exists("~/file"));
        go_sh(world.unguarded(), &script).assert_status(0);
        assert!(world.exists("~/file"));
    });
}

#[test]
fn a_clean_test_passes_when_the_runs_files_are_gone() {
    // Here the run's files are the test's own.
    in_namespaces(|| {
        let world = project(PROJECT);
        go_sh(world.guarded(&[]), "go test -o plain.test -run Nothing").assert_clean();
        let gate = Gate::new(&world);
        let script = "echo > began; read _ < $TMPDIR/gate; ./plain.test -test.run PlainCalls";
        let running = world.guarded(&[]).spawn(&["sh", "-c", script]);
        world.wait_for("began");
        world.prepare("rm -r /var/tmp/testfence-*/run-*");
        gate.open();
        let run = running.wait();
        run.assert_status(0).assert_stderr_has("had no shim lane");
        run.assert_stdout_has("many calls made a round trip: true");
    });
}

#[test]
fn tests_still_link_for_a_platform_that_has_no_pass() {
    let world = project(PROJECT);
    go_sh(world.guarded(&[]), "GOARCH=386 go test -vet=off -exec true").assert_clean().assert_stdout_has("ok");
}

#[test]
fn the_first_go_test_on_a_machine_may_be_in_a_nested_run() {
    in_namespaces(|| {
        let world = project(PROJECT);
        let script = format!("{TESTFENCE} --allow $GOCACHE -- go test -run PlainCalls");
        let run = go_sh(world.guarded(&["--lanes", "shim"]), &script);
        assert!(run.assert_status(0).report().leaks.is_empty(), "{run}");
        run.assert_stdout_has("many calls made a round trip: false");
    });
}
