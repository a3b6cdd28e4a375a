//! What only a Mac has.

use crate::auto::{LEAKY_TEST, assert_stopped, auto};
use crate::calls::{connect_is_refused, mode_is_kept, write_is_refused};
use crate::support::{Build, LEAKED, OWN_ERROR, World, compile, table};
use crate::{CONFIG, NEW, guarded, programs, world};

table! { write_is_refused;
    open_nocancel: ("open_nocancel", CONFIG),
    openat_nocancel: ("openat_nocancel", CONFIG),
    renamex_np: ("renamex_np", CONFIG),
    clonefile: ("clonefile", NEW),
    fclonefileat: ("fclonefileat", NEW),
    copyfile: ("copyfile", CONFIG),
    setattrlist: ("setattrlist", CONFIG),
    setxattr: ("setxattr", CONFIG),
    chflags: ("chflags", CONFIG),
    lchmod: ("lchmod", CONFIG),
    acl_set_file: ("acl_set_file", CONFIG),
}

table! { mode_is_kept;
    open_nocancel_keeps_its_variadic_mode: "open_nocancel",
    openat_nocancel_keeps_its_variadic_mode: "openat_nocancel",
}

table! { connect_is_refused;
    connect_nocancel: "connect_nocancel",
    connectx: "connectx",
}

/// APFS can't exchange data, so there is no unguarded control.
#[test]
fn exchangedata() {
    let world = world();
    let run = guarded(&world, &[]).run(&[&programs()[0], "exchangedata", &world.path(CONFIG), "scratch"]);
    run.assert_stdout("EACCES").assert_leak("write", &world.path(CONFIG));
}

fn another_spelling_is_live(respell: fn(&str) -> String) {
    let (world, place) = (world(), "$TMPDIR/caf\u{e9}/file");
    world.write(place, "precious");
    let command = [&programs()[0], "open", &respell(&world.path(place))];
    let run = guarded(&world, &["--live", &world.path("$TMPDIR/caf\u{e9}")]).run(&command);
    run.assert_status(LEAKED).assert_stdout("EACCES");
    assert_eq!(world.read(place), "precious");

    world.unguarded().run(&command).assert_stdout("ok");
    assert_eq!(world.read(place), "");
}

table! { another_spelling_is_live;
    in_upper_case: |path| path.to_uppercase(),
    with_a_separate_accent: |path| path.replace('\u{e9}', "e\u{301}"),
    without_private: |path| path.trim_start_matches("/private").to_owned(),
    on_the_data_volume: |path| format!("/System/Volumes/Data{path}"),
}

#[test]
fn the_library_is_live_but_for_toolchains_caches() {
    let world = world();
    guarded(&world, &[]).assert_live("~/Library/Application Support/Acme/settings");
    guarded(&world, &[]).assert_live("~/Library/Caches/Acme/file");
    guarded(&world, &[]).assert_writable("~/Library/Caches/pip/file");
}

/// Should the guard fail, they only print their usage.
#[test]
fn the_tools_for_preferences_and_the_keychain_are_live_in_any_case() {
    let world = world();
    for program in ["/usr/bin/defaults", "/usr/bin/security", "/usr/bin/DEFAULTS"] {
        let run = guarded(&world, &[]).sh(&format!("{program} help; exit 0"));
        assert_eq!(run.assert_status(LEAKED).only_leak().kind, "exec", "{run}");
    }
}

#[test]
fn a_protected_program_runs_and_is_reported_as_unguarded() {
    let world = world();
    for command in [&["/usr/bin/sw_vers"][..], &["/bin/sh", "-c", "/usr/bin/sw_vers; exit"]] {
        let run = guarded(&world, &[]).run(command);
        let unguarded = run.assert_clean().assert_stdout_has("macOS").report().unguarded;
        assert!(unguarded.iter().map(|entry| &entry.what).eq(["/usr/bin/sw_vers"]), "{run}");
    }
}

/// Installs a launcher that has the hardened runtime, as uv has, and prints its own path.
fn hardened_uv(world: &World) -> String {
    let program = compile("own_path", Build::Dynamic);
    world.prepare(&format!("cp '{program}' ~/bin/uv && codesign --force --options runtime --sign - ~/bin/uv"));
    // It takes its first argument for a command, so `uv run` needs one of that name.
    world.symlink("/usr/bin/env", "~/bin/run");
    world.copy_project("pytest-blame");
    world.path("~/bin/uv")
}

#[test]
fn a_hardened_launcher_is_guarded_and_takes_itself_for_the_original() {
    let world = world();
    let uv = hardened_uv(&world);
    for command in [&["uv", "pytest", LEAKY_TEST][..], &["/usr/bin/env", "uv", "pytest", LEAKY_TEST]] {
        let run = guarded(&world, &[]).run(command);
        assert_eq!(run.stdout.lines().next(), Some(&*uv), "{run}");
        assert_eq!(run.assert_leak("write", &world.path("~/test_swallows")).test.as_deref(), Some(LEAKY_TEST));
        assert!(run.report().unguarded.is_empty() && !world.exists("~/test_swallows"), "{run}");
    }
}

#[test]
fn auto_follows_a_hardened_launcher() {
    let world = world();
    hardened_uv(&world);
    assert_stopped(&world, &auto(&world).sh(&format!("uv run pytest {LEAKY_TEST}; exit")));
}

#[test]
fn auto_warns_of_a_command_that_it_cannot_follow() {
    auto(&world())
        .run(&["/usr/bin/sw_vers"])
        .assert_status(0)
        .assert_stderr_has("no runner that /usr/bin/sw_vers starts");
}

#[test]
fn start_is_refused_with_its_reason() {
    world().testfence(&["start"]).assert_status(OWN_ERROR).assert_stderr_has("DYLD_INSERT_LIBRARIES");
}
