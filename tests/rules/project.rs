//! Where the project is, and what `--protect-checkout` makes of it.

use crate::support::{LANES, LEAKED, TESTFENCE, World};

#[test]
fn the_project_is_the_top_of_the_checkout() {
    let world = World::new();
    world.mkdir("deep/inside");
    world.guarded(&[]).current_dir("deep/inside").assert_writable("file");
}

#[test]
fn in_a_submodule_the_project_is_the_outermost_checkout() {
    let world = World::new();
    world.prepare(
        "git init -q $TMPDIR/library && git -C $TMPDIR/library commit -q --allow-empty -m x &&
         git -c protocol.file.allow=always submodule -q add $TMPDIR/library",
    );
    let launch = world.guarded(&[]).current_dir("library");
    launch.assert_writable("file");
    launch.assert_live(".git/modules/library/config");
}

#[test]
fn a_linked_worktree_is_its_own_project_and_the_common_git_directory_is_live() {
    let world = World::new();
    world.commit();
    world.prepare("git worktree add -q ~/code/linked");
    let launch = world.guarded(&[]).current_dir("~/code/linked");
    launch.assert_writable("~/code/linked/file");
    launch.assert_live("file");
    launch.assert_live(".git/config");
    launch.sh("git status --short").assert_clean();
}

#[test]
fn without_a_checkout_the_project_is_where_the_policy_file_is() {
    let world = World::new();
    world.write("~/plain/testfence.toml", "");
    world.mkdir("~/plain/inside");
    world.guarded(&[]).current_dir("~/plain/inside").assert_writable("~/plain/file");
}

#[test]
fn with_neither_the_project_is_the_working_directory() {
    let world = World::new();
    world.mkdir("~/plain/inside");
    let launch = world.guarded(&[]).current_dir("~/plain/inside");
    launch.assert_writable("~/plain/inside/file");
    launch.assert_live("~/plain/file");
}

#[test]
fn a_dotfiles_repository_at_the_home_is_no_checkout() {
    let world = World::new();
    world.prepare("git init -q ~ && mkdir ~/plain");
    let launch = world.guarded(&[]).current_dir("~/plain");
    launch.assert_writable("~/plain/file");
    launch.assert_live("~/notes.txt");
}

#[test]
fn the_root_directory_is_never_a_project() {
    let world = World::new();
    let explain = [TESTFENCE, "explain", "/etc/acme.conf"];
    world.unguarded().current_dir("/").run(&explain).assert_status(LEAKED);
}

#[test]
fn committing_or_staging_in_the_checkout_is_a_leak() {
    let world = World::new();
    world.commit();
    world.write("file", "");
    for lanes in LANES {
        for script in ["git add file", "git commit --allow-empty -m x", "git update-index --force-write-index"] {
            let run = world.guarded(&["--lanes", lanes]).sh(script);
            let leaks = run.assert_failed().targets();
            assert!(!leaks.is_empty() && leaks.iter().all(|leak| leak.contains("/.git/")), "{run}");
        }
    }
    let history = world.unguarded().sh("git status --short; git log --format=%s");
    history.assert_stdout("?? file\nCommit");
}

fn checkout_with_ignore_rules() -> World {
    let world = World::new();
    world.write(".gitignore", "/build/\n*.log\n!keep.log\n");
    world.write("src/.gitignore", "generated\n");
    world.write("src/main.c", "");
    world.commit();
    world
}

#[test]
fn a_protected_checkout_is_live_but_for_what_git_ignores() {
    let world = checkout_with_ignore_rules();
    for lanes in LANES {
        let launch = world.guarded(&["--lanes", lanes, "--protect-checkout"]);
        for place in ["src/main.c", "untracked", "keep.log", "generated"] {
            assert_eq!(launch.assert_live(place).locus.as_deref(), Some("checkout"));
        }
        for place in ["build/output", "src/test.log", "src/generated"] {
            launch.assert_writable(place);
        }
    }
}

#[test]
fn an_ignored_folder_can_be_made_and_removed_in_a_protected_checkout() {
    let world = checkout_with_ignore_rules();
    let script = "mkdir -p build/deep && touch build/deep/file && rm -r build";
    world.guarded(&["--protect-checkout"]).sh(script).assert_clean();
}

#[test]
fn a_temp_directory_in_a_protected_checkout_is_writable() {
    let world = checkout_with_ignore_rules();
    let launch = world.guarded(&["--protect-checkout"]).env("TMPDIR", &world.path("scratch"));
    launch.assert_writable("scratch/file");
}

#[test]
fn strict_and_the_policy_file_protect_the_checkout_too() {
    let world = checkout_with_ignore_rules();
    world.guarded(&["--strict"]).assert_live("src/main.c");
    world.write("testfence.toml", "write.protect-checkout = true");
    world.guarded(&[]).assert_live("src/main.c");
}

#[test]
fn testfence_cwd_is_the_remedy_for_a_write_to_a_protected_checkout() {
    let world = World::new();
    world.copy_project("protected-checkout");
    world.commit();
    world.prepare("git worktree add -q ../linked");
    for (checkout, base_temp) in [("code/project", "$TMPDIR/base"), ("code/linked", "~/code/linked/base")] {
        let launch = world.guarded(&["--protect-checkout"]).current_dir(&format!("~/{checkout}"));
        let run = launch.run(&["pytest", "--basetemp", &world.path(base_temp)]);
        run.assert_stdout_has("2 failed, 3 passed").assert_stdout_has("testfence_cwd fixture");
        let made = format!("{checkout}/generated");
        let tests = ["test_checkout.py::test_generates_in_place", "test_checkout.py::test_the_fixture_weakens_nothing"];
        run.assert_blamed(&world, &tests.map(|test| (&*made, test)));
        assert!(!world.exists(&format!("~/{made}")));
    }
    world.write(".gitignore", "build/\n");
    world.guarded(&["--protect-checkout"]).sh("rm -rf build").assert_clean();
    world.guarded(&["--protect-checkout"]).sh("mkdir base; true").assert_status(LEAKED);
}
