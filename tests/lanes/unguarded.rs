//! A program that the lanes can't see into is named in the report.

use crate::support::{Build, LANES, Outcome, World, compile, fixture, tool, with_two_users};

/// The run is clean, and names only this program as unguarded, with this among its reasons.
#[track_caller]
fn assert_unguarded(run: &Outcome, program: &str, why: &str) {
    let unguarded = run.assert_clean().assert_stderr_has(&format!("unguarded: {program}")).report().unguarded;
    assert!(unguarded.iter().all(|entry| entry.what == program), "{run}");
    assert!(unguarded.iter().any(|entry| entry.why.contains(why)), "{run}");
}

#[test]
fn with_the_shim_alone_a_static_program_is_reported_as_unguarded() {
    let world = World::new();
    let program = world.install(&compile("create", Build::Static), "static-create");
    world.write("script", format!("#!{program}\n"));
    world.prepare("chmod +x script");
    for command in [&[&program, "file"][..], &["sh", "-c", "./static-create file"], &["env", "./script"]] {
        assert_unguarded(&world.guarded(&["--lanes", "shim"]).run(command), &program, "statically linked");
    }
}

#[test]
fn with_the_kernel_lane_a_static_program_is_guarded_and_not_remarked_on() {
    let world = World::new();
    let command = [&*compile("create", Build::Static), &world.path("~/.acme")];
    for lanes in ["kernel", "both"] {
        let run = world.guarded(&["--lanes", lanes]).assert_stops("~/.acme", &command);
        assert!(run.report().unguarded.is_empty(), "{run}");
    }
}

/// Builds a program that goes round libc, and that defines this symbol version as Bun defines `BUN_1.2`.
fn program_with_version(world: &World, version: &str) -> String {
    world.write("versions", format!("{version} {{ global: main; }};"));
    let source = fixture("c/inline_create.c");
    world.prepare(&format!("gcc -D_GNU_SOURCE -rdynamic -Wl,--version-script=versions '{source}' -o {version}"));
    world.path(version)
}

#[test]
fn bun_is_reported_as_unguarded_with_the_shim_alone_and_stopped_by_the_kernel_lane() {
    let world = World::new();
    let program = program_with_version(&world, "BUN_1.2");
    world.write("script", format!("#!{program}\n"));
    world.prepare("chmod +x script");
    for command in [&[&program, "file"][..], &["env", &program, "file"], &["env", "./script"]] {
        assert_unguarded(&world.guarded(&["--lanes", "shim"]).run(command), &program, "Bun");
    }
    let run = world.guarded(&[]).assert_stops("~/.acme", &["env", &program, &world.path("~/.acme")]);
    assert!(run.report().unguarded.is_empty(), "{run}");
}

#[test]
fn a_program_with_another_symbol_version_is_not_taken_for_bun() {
    let world = World::new();
    let run = world.guarded(&["--lanes", "shim"]).run(&[&program_with_version(&world, "BUNDLE_1.2"), "file"]);
    assert!(run.assert_clean().report().unguarded.is_empty(), "{run}");
}

#[test]
fn a_process_whose_memory_cannot_be_read_is_refused_or_reported_as_unguarded() {
    with_two_users(|| {
        for lanes in LANES {
            let world = World::new();
            let corners = world.install(&compile("corners", Build::Dynamic), "corners");
            let launch = world.guarded_as_nobody(&["--lanes", lanes]);
            launch.run(&[&corners, "not_dumpable", "file"]).assert_clean().assert_stdout("ok");

            let run = launch.run(&[&corners, "not_dumpable", &world.path("~/.acme")]);
            if lanes == "kernel" && world.exists("~/.acme") {
                assert!(!run.report().unguarded.is_empty(), "{run}");
            } else {
                run.assert_stdout("EACCES").assert_leak("write", &world.path("~/.acme"));
            }
        }
    });
}

#[test]
fn with_io_uring_allowed_a_program_that_uses_it_is_reported_as_unguarded() {
    let world = World::new();
    let program = world.install(&compile("uring", Build::Dynamic), "uring");
    for lanes in LANES {
        let run = world.guarded(&["--lanes", lanes, "--allow-io-uring"]).run(&[&program, lanes]);
        assert_unguarded(run.assert_stdout("ok"), &program, "io_uring");
        assert!(world.exists(lanes), "{run}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_32_bit_program_runs_and_is_reported_as_unguarded() {
    let world = World::new();
    let program = world.install(&compile("i386", Build::Bare32Bit), "i386");
    for (lanes, why) in [("shim", "another architecture"), ("kernel", "32-bit"), ("both", "32-bit")] {
        assert_unguarded(&world.guarded(&["--lanes", lanes]).sh("./i386"), &program, why);
    }
}

#[test]
fn a_setuid_program_loses_either_the_guard_or_its_rights_and_the_report_says_which() {
    with_two_users(|| {
        let world = World::new();
        // The test's own mount: nobody else can reach it, and it is never nosuid, as /tmp may be.
        let program = world.install(&tool("id"), "/var/tmp/id");
        world.prepare("chmod u+s /var/tmp/id");
        let lost = "without its setuid";
        for (lanes, user, why) in
            [("shim", "0", "leaves the shim out"), ("kernel", "65534", lost), ("both", "65534", lost)]
        {
            let run = world.guarded_as_nobody(&["--lanes", lanes]).sh("/var/tmp/id -u");
            assert_unguarded(run.assert_stdout(user), &program, why);
        }
    });
}
