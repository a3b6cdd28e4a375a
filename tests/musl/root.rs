//! Runs commands in the system that `scripts/musl-root` makes.

use std::path::Path;

use crate::support::{Build, Launch, World, compile, repository};

/// The absolute path of something that `.ci/steps/musl` has made. A missing one fails the test.
#[track_caller]
pub fn built(name: &str) -> String {
    let path = repository(&format!("target/musl/{name}"));
    assert!(Path::new(&path).exists(), "this test needs {path}: run .ci/steps/musl");
    path
}

/// The binary from the release archive.
pub fn testfence() -> String {
    built("unpacked/bin/testfence")
}

/// Nothing of this machine shows there but the world, and that binary as `/usr/local/bin/testfence`. Each launch has
/// its own `/tmp`, `/var/tmp` and processes.
pub fn in_root<'a>(world: &World, launch: Launch<'a>) -> Launch<'a> {
    let (own, bwrap) = (world.path("$WORLD"), crate::support::tool("bwrap"));
    let system = ["--ro-bind", &built("root"), "/", "--dev", "/dev", "--proc", "/proc"];
    let scratch = ["--tmpfs", "/tmp", "--tmpfs", "/var/tmp", "--tmpfs", "/home", "--bind", &own, &own];
    let binary = ["--tmpfs", "/usr/local", "--ro-bind", &testfence(), "/usr/local/bin/testfence"];
    let user = ["--unshare-user", "--uid", "1000", "--gid", "1000", "--unshare-pid", "--die-with-parent"];
    launch
        .under(&[&[&*bwrap][..], &system, &scratch, &binary, &user].concat())
        .binary("/usr/local/bin/testfence")
        .env("PATH", &format!("{}:/usr/local/bin:/usr/bin:/bin", world.path("~/bin")))
}

pub fn unguarded(world: &World) -> Launch<'_> {
    in_root(world, world.unguarded())
}

pub fn guarded<'a>(world: &'a World, options: &[&str]) -> Launch<'a> {
    in_root(world, world.guarded(options))
}

/// Compiles a C fixture, and puts it where the root can see it.
pub fn program(world: &World, name: &str, build: Build) -> String {
    world.install(&compile(name, build), &format!("$WORLD/{build:?}/{name}"))
}

#[test]
fn the_root_has_no_glibc() {
    let world = World::new();
    let create = program(&world, "create", Build::Dynamic);
    unguarded(&world).sh(&format!("{create} made")).assert_status(127);
    assert!(!world.exists("made"));
    let run = unguarded(&world).sh("find /lib /usr | grep -e /libc.so -e /ld-");
    run.assert_stdout(&format!("/lib/ld-musl-{}.so.1", std::env::consts::ARCH));
}
