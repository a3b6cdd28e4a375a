//! What only a Mac has.

use crate::calls::{connect_is_refused, mode_is_kept, write_is_refused};
use crate::support::{LEAKED, OWN_ERROR, table};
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

#[test]
fn start_is_refused_with_its_reason() {
    world().testfence(&["start"]).assert_status(OWN_ERROR).assert_stderr_has("DYLD_INSERT_LIBRARIES");
}
