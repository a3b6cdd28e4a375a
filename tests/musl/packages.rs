//! pip and npm, which must choose musl's package over glibc's. The latter holds only a stand-in here.

use crate::root::{built, unguarded};
use crate::support::{LEAKED, STAND_IN_RAN, World};

const LEAK: &str = "sh -c 'touch ~/leaked; true'";

fn with_packages() -> World {
    let world = World::new();
    world.prepare(&format!("cp -R '{}' $WORLD/dist", built("dist")));
    world
}

#[test]
fn pip_chooses_the_musllinux_wheel_and_its_plugin_guards_pytest() {
    let world = with_packages();
    world.copy_project("pytest-plugin");
    let python = world.path("$WORLD/venv/bin/python");
    // The archive's binary is not on this PATH.
    let launch = unguarded(&world).env("PATH", &world.path("$WORLD/venv/bin:/usr/bin:/bin"));
    launch.sh("python3 -m venv --system-site-packages --without-pip $WORLD/venv").assert_status(0);
    let run = launch.sh(&format!("{python} -m pip install --no-index --find-links $WORLD/dist testfence"));
    run.assert_status(0).assert_stdout_has("-musllinux_1_2_");

    // The last has the shim of a run that has ended, whose `syscall` must not take the place of libc's.
    for script in
        ["python -m pytest", "python driver.py", r#"eval "$(testfence start)"; testfence stop; python driver.py"#]
    {
        let run = launch.sh(script);
        run.assert_stdout_has("live write: ~/leaked").assert_stderr_has("leak: test_home.py::test_leaks");
        run.assert_stderr_has("test_home.py:7 in test_leaks");
        assert!(!world.exists("~/leaked"), "{run}");
    }
    launch.sh("python -m pytest --no-testfence").assert_status(0);
    assert!(world.exists("~/leaked"));
}

/// The root has no Node, so npm runs outside it and is told the libc. A registry would supply the two optional packages.
fn install_by_npm(options: &str) -> World {
    let world = with_packages();
    world.write("package.json", "{}");
    let npm = "npm install --offline --no-audit --no-fund --loglevel=error";
    world.prepare(&format!(
        "{npm} --force --package-lock-only --save-optional $WORLD/dist/testfence-linux-*.tgz && rm package-lock.json &&
        {npm} {options} $WORLD/dist/testfence-[0-9]*.tgz"
    ));
    world
}

fn installed(world: &World) -> String {
    world.unguarded().sh("ls node_modules | sed -E 's/-(x64|arm64)//' | xargs").stdout.trim_end().to_owned()
}

#[track_caller]
fn assert_launcher_stops_a_leak_in_the_root(world: &World) {
    let run = unguarded(world).sh(&format!("node_modules/.bin/testfence -- {LEAK}"));
    run.assert_status(LEAKED).assert_stderr_has("~/leaked  (blocked");
    assert!(!world.exists("~/leaked"));
}

#[test]
fn npm_installs_only_musls_binary_for_musl_and_that_runs_anywhere() {
    let world = install_by_npm("--libc=musl");
    assert_eq!(installed(&world), "testfence testfence-linux-musl");
    assert_launcher_stops_a_leak_in_the_root(&world);
    world.unguarded().sh(&format!("node_modules/.bin/testfence -- {LEAK}")).assert_status(LEAKED);
}

#[test]
fn npm_installs_only_glibcs_binary_for_glibc_and_the_root_says_what_is_missing() {
    let world = install_by_npm("");
    assert_eq!(installed(&world), "testfence testfence-linux");
    let run = unguarded(&world).sh("node_modules/.bin/testfence");
    run.assert_status(crate::support::OWN_ERROR).assert_stderr_has("-musl is missing");
}

/// This machine has musl's loader too.
#[test]
fn with_both_binaries_the_launcher_takes_the_systems_own() {
    let world = install_by_npm("--libc=musl");
    world.prepare(
        "for package in $WORLD/dist/testfence-linux-*.tgz; do
        name=${package##*/}; folder=node_modules/${name%-*}
        mkdir -p $folder && tar -xf $package --strip-components=1 -C $folder
    done",
    );
    assert_eq!(installed(&world), "testfence testfence-linux testfence-linux-musl");
    assert_launcher_stops_a_leak_in_the_root(&world);
    world.unguarded().sh("node_modules/.bin/testfence").assert_stdout(STAND_IN_RAN);
}
