//! A runner that `auto` can see but not guard is named.

use super::{assert_unguarded, auto};
use crate::support::{Build, STAND_IN_RAN, TESTFENCE, World, compile};

#[test]
fn a_runner_behind_sudo_or_in_a_container_is_named_and_a_package_of_that_name_is_not() {
    let world = World::with_testfence_on_path();
    let (sudo, docker) = (world.stand_in("~/bin/sudo"), world.stand_in("~/bin/docker"));
    let run = auto(&world).sh(&format!("{sudo} python -m pytest; {docker} run --rm golang go test ./..."));
    run.assert_status(0).assert_stdout_has(STAND_IN_RAN);
    run.assert_stderr_has("pytest is not guarded, because sudo")
        .assert_stderr_has("go test is not guarded, because docker");
    assert_eq!(run.stderr.lines().count(), 2, "{run}");
    auto(&world).run(&[&sudo, "pytest"]).assert_stderr_has("pytest is not guarded, because sudo");
    assert_eq!(auto(&world).sh(&format!("{sudo} pip install pytest")).assert_stdout(STAND_IN_RAN).stderr, "");
}

#[test]
fn a_runner_under_a_debugger_stays_in_its_sight_and_is_named() {
    let world = World::with_testfence_on_path();
    world.install(&compile("create", Build::Dynamic), "~/bin/ctest");
    let run = auto(&world)
        .sh("gdb -nx -batch -ex 'set breakpoint pending on' -ex 'break puts' -ex run --args ctest ~/leaked");
    run.assert_stderr_has("ctest is not guarded, because gdb").assert_stdout_has("Breakpoint 1, ");
    assert_unguarded(&world, &run, "~/leaked");
}

#[test]
fn a_runner_is_named_once_testfence_has_been_removed() {
    let world = World::new();
    world.install(&compile("create", Build::Dynamic), "~/bin/ctest");
    let testfence = world.install(TESTFENCE, "$WORLD/testfence");
    let run = world.unguarded().run(&[&testfence, "auto", "--", "sh", "-c", "rm $WORLD/testfence; ctest ~/leaked"]);
    run.assert_stdout("ok").assert_stderr_has("ctest is not guarded, because testfence or its files have gone");
    assert_eq!(run.stderr.lines().count(), 1, "{run}");
}
