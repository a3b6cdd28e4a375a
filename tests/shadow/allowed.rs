//! What the policy allows is real under shadow mode too.

use super::{METHODS, changes, shadowed};
use crate::support::{Build, LEAKED, World, compile};

#[test]
fn allowed_writes_are_kept_and_diverted_ones_beside_them_are_not() {
    for method in METHODS {
        let world = World::new();
        for place in ["~/.npm/old", "~/.acme/state", "~/.acme/config"] {
            world.write(place, "old\n");
        }
        let allowed = ["--allow=~/.acme/state", "--allow=~/.acme/*.log", "--allow=~/.missing/models"];
        let run = shadowed(&world, method).options(&allowed).sh(
            "cd; mkdir -p .missing/models .cache/pip .cache/other .config/acme; cat .npm/old .acme/state
            for file in code/project/own .npm/new .acme/state .acme/config .acme/a.log .missing/models/a .cache/pip/a \\
                .cache/other/a .config/acme/a $TMPDIR/a; do echo new >> $file; done",
        );
        run.assert_status(LEAKED).assert_stdout("old\nold");
        assert_eq!(changes(&run), ["modified ~/.acme/config", "added ~/.config/acme/a"]);
        for place in [
            "own",
            "~/.npm/new",
            "~/.acme/a.log",
            "~/.missing/models/a",
            "~/.cache/pip/a",
            "~/.cache/other/a",
            "$TMPDIR/a",
        ] {
            assert_eq!(world.read(place), "new\n", "{place}, by {method}");
        }
        assert_eq!([world.read("~/.acme/state"), world.read("~/.acme/config")], ["old\nnew\n", "old\n"]);
        assert!(!world.exists("~/.config"), "{run}");
    }
}

#[test]
fn an_allowed_folder_comes_back_from_a_backup_in_a_live_place() {
    let ways = [
        "cp -r .acme .saved && rm -r .acme && cp -r .saved .acme",
        "cp -r .acme .saved && rm -r .acme && mv .saved .acme",
        "mv .acme .saved && mkdir .acme && touch .acme/new && rm -r .acme && mv .saved .acme",
        // The backup is thrown away, so the folder itself must stay.
        "mv .acme .saved",
    ];
    for (method, way) in METHODS.into_iter().flat_map(|method| ways.map(|way| (method, way))) {
        let world = World::new();
        world.write("~/.acme/deep/file", "precious");
        shadowed(&world, method).options(&["--allow=~/.acme"]).sh(&format!("cd && {way}")).assert_status(LEAKED);
        world
            .unguarded()
            .sh("cd; cat .acme/deep/file; find .acme .saved | xargs")
            .assert_stdout("precious.acme .acme/deep .acme/deep/file");
    }
}

#[test]
fn npm_makes_no_update_check_which_would_be_a_leak_in_some_runs() {
    let world = World::new();
    let setting = ["npm", "config", "get", "update-notifier"];
    shadowed(&world, "auto").run(&setting).assert_clean().assert_stdout("false");
    shadowed(&world, "auto").options(&["--offline=false"]).sh("echo [$npm_config_update_notifier]").assert_stdout("[]");
}

#[test]
fn in_a_protected_checkout_only_what_git_ignores_is_kept() {
    let world = World::new();
    world.write(".gitignore", "build/\n*.log\n");
    for place in ["source", "build/stale", "build/again/stale", "old.log"] {
        world.write(place, "old\n");
    }
    world.commit();
    let script = "rm -r build old.log; mkdir -p build/again; echo new | tee build/again/new source notes";
    let run = shadowed(&world, "overlay").options(&["--protect-checkout"]).sh(script);
    assert_eq!(changes(&run), ["added notes", "modified source"]);
    let listing = world.unguarded().sh("git status --short; find * -type f | sort");
    listing.assert_stdout("build/again/new\nsource");
}

#[test]
fn a_report_in_the_home_is_a_real_file() {
    let world = World::new();
    let report = world.path("~/report.xml");
    shadowed(&world, "overlay").options(&["--junit", &report]).sh("mkdir ~/.new").assert_status(LEAKED);
    assert!(world.read("~/report.xml").contains("~/.new  (diverted)"));
}

#[test]
fn what_a_statically_linked_program_writes_unseen_is_thrown_away() {
    let world = World::new();
    let calls = compile("calls", Build::Static);
    let run = shadowed(&world, "overlay").options(&["--lanes", "shim"]).sh(&format!("{calls} creat ~/.new"));
    run.assert_stdout("ok").assert_stderr_has("1 program unguarded");
    assert!(!world.exists("~/.new"));
}
