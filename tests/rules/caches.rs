//! Another tool's folder in the cache directory may be filled and refreshed. The rest of that directory stays live.

use crate::support::{LANES, LEAKED, World, table};

/// A world whose cache has been used before.
fn used_world() -> World {
    let world = World::new();
    for file in ["~/.cache/fonts/list", "~/.cache/fonts/old/index", "~/.cache/huggingface/token", "~/.ssh/config"] {
        world.write(file, "old\n");
    }
    world
}

fn is_allowed(script: &str) {
    for lanes in LANES {
        used_world().guarded(&["--lanes", lanes]).sh(&format!("set -e; cd ~/.cache; {script}")).assert_clean();
    }
}

table! { is_allowed;
    a_new_folder_may_be_filled: "mkdir -p plots/styles; echo x > plots/styles/a; chmod 700 plots; ln -s styles plots/b",
    a_file_may_be_refreshed: "echo x > fonts/list; echo x > fonts/new; mv fonts/new fonts/list; touch fonts/old",
    what_the_run_made_may_be_removed: "mkdir -p plots/a; touch plots/a/b fonts/lock; rm -r plots fonts/lock",
    a_folder_may_be_moved_into_place: "mkdir -p $TMPDIR/new/a; mv $TMPDIR/new plots; mv plots/a plots/b; rm -r plots",
    a_cached_file_may_be_linked_into_the_project: "ln fonts/list ~/code/project/list",
    downloads_may_have_names_like_those_of_credentials:
        "mkdir -p huggingface/hub/m/s; touch huggingface/hub/m/s/token.json huggingface/tokenizer.json",
}

/// Runs a line of shell that must leak into a place and change nothing, and then shows that it does change the home.
fn assert_leaks(world: &World, options: &[&str], script: &str, place: &str) {
    let (script, before) = (format!("({script}); true"), world.snapshot());
    for lanes in LANES {
        let run = world.guarded(options).options(&["--lanes", lanes]).sh(&script);
        run.assert_status(LEAKED).assert_blocked("write", &world.path(place));
        assert!(before.changes().is_empty(), "the home changed{run}");
    }
    world.unguarded().sh(&script);
    assert!(!before.changes().is_empty(), "the control changed nothing");
}

fn is_a_leak((options, script, place): (&[&str], &str, &str)) {
    assert_leaks(&used_world(), options, script, place);
}

table! { is_a_leak;
    removing_an_old_file_is_a_leak: (&[], "rm ~/.cache/fonts/list", "~/.cache/fonts/list"),
    a_write_that_fails_does_not_make_an_old_file_the_runs_own:
        (&[], "touch ~/.cache/fonts/list/.; rm ~/.cache/fonts/list", "~/.cache/fonts/list"),
    moving_an_old_folder_away_is_a_leak:
        (&[], "python -c 'import os, sys; os.rename(*sys.argv[1:])' ~/.cache/fonts ~/.cache/x", "~/.cache/fonts"),
    a_stored_token_is_live: (&[], "echo x > ~/.cache/huggingface/token", "~/.cache/huggingface/token"),
    so_is_any_tools_file_of_credentials: (&[], "echo x > ~/.cache/fonts/credentials.json", "~/.cache/fonts/credentials.json"),
    a_file_in_no_folder_is_live: (&[], "echo x > ~/.cache/notes", "~/.cache/notes"),
    the_folder_with_the_checkouts_name_is_live: (&[], "mkdir ~/.cache/project", "~/.cache/project"),
    strict_turns_the_rule_off: (&["--strict"], "echo x > ~/.cache/fonts/list", "~/.cache/fonts/list"),
    so_does_a_live_folder: (&["--live", "~/.cache/fonts"], "echo x > ~/.cache/fonts/list", "~/.cache/fonts/list"),
    so_does_a_live_home: (&["--live", "~"], "echo x > ~/.cache/fonts/list", "~/.cache/fonts/list"),
}

#[test]
fn a_symlink_in_a_cache_opens_nothing() {
    let world = used_world();
    world.symlink("~/.ssh", "~/.cache/fonts/keys");
    world.symlink("~/.ssh", "~/.cache/keys");
    assert_leaks(&world, &[], "echo x > ~/.cache/fonts/keys/config", "~/.ssh/config");
    assert_leaks(&world, &[], "echo y > ~/.cache/keys/config", "~/.ssh/config");
}

#[test]
fn a_file_that_a_variable_makes_live_stays_live_in_a_cache() {
    let world = used_world();
    let launch = world.guarded(&[]).env("KUBECONFIG", &world.path("~/.cache/fonts/kubeconfig"));
    launch.assert_stops("~/.cache/fonts/kubeconfig", &["sh", "-c", "echo x > $KUBECONFIG; true"]).assert_status(LEAKED);
}

#[test]
fn the_cache_directory_may_be_missing_or_named_by_its_variable() {
    let world = World::new();
    world.guarded(&[]).sh("mkdir -p ~/.cache/plots && touch ~/.cache/plots/a").assert_clean();
    let launch = world.guarded(&[]).env("XDG_CACHE_HOME", &world.path("~/var/cache"));
    launch.sh("mkdir -p $XDG_CACHE_HOME/plots && touch $XDG_CACHE_HOME/plots/a").assert_clean();
}

#[test]
fn explain_knows_the_rule() {
    let world = used_world();
    world.testfence(&["explain", "~/.cache/fonts/list"]).assert_status(0).assert_stdout_has("another tool's cache");
    world.testfence(&["explain", "~/.cache/project/list"]).assert_status(LEAKED);
}

/// A manifest, what it says, and the folder that this makes the project's own.
fn is_the_projects_own((manifest, content, folder): (&str, &str, &str)) {
    let (world, place) = (used_world(), format!("~/.cache/{folder}"));
    world.guarded(&[]).sh(&format!("mkdir {place} && rmdir {place}")).assert_clean();
    world.write(manifest, content);
    world.guarded(&[]).assert_stops(&place, &["sh", "-c", &format!("mkdir {place}; true")]).assert_status(LEAKED);
}

table! { is_the_projects_own;
    a_python_project_owns_its_folder: ("pyproject.toml", "\u{feff}[project]\r\nname = 'Acme-Store'\r\n", "acme_store"),
    a_python_program_owns_its_folder: ("pyproject.toml", "[project.scripts]\nacme = 'x:y'", "acme"),
    a_python_package_owns_its_folder: ("src/acme/__init__.py", "", "acme"),
    a_setup_script_owns_its_folder: ("setup.py", "filename = 'x'\nsetup(name=\"acme\")", "acme"),
    a_package_in_a_monorepo_owns_its_folder: ("packages/a/package.json", r#"{"name": "@acme/store"}"#, "store-nodejs"),
    a_crate_owns_its_folder: ("crates/a/Cargo.toml", "[package]\nname = 'a'\n[[bin]]\nname = 'acme'", "acme"),
    a_go_module_owns_its_folder: ("go.mod", "module example.invalid/acme/v2\n", "acme"),
    a_gem_owns_its_folder: ("acme.gemspec", "", "acme"),
    a_maven_project_owns_its_folder:
        ("pom.xml", "<parent><artifactId>a</artifactId></parent>\n<artifactId>acme</artifactId>", "com.example.acme"),
}

#[test]
fn a_dependency_or_a_fixture_is_no_package_of_the_project() {
    let world = World::new();
    world.write("node_modules/plots/package.json", r#"{"name": "plots"}"#);
    world.write("tests/data/package.json", r#"{"name": "plots"}"#);
    world.write("env/pyvenv.cfg", "");
    world.write("env/plots/__init__.py", "");
    world.write("acme/__init__.py", "");
    world.write("acme/plots/__init__.py", "");
    world.write("package.json", "{ not JSON");
    world.guarded(&[]).sh("mkdir -p ~/.cache/plots").assert_clean();
}

#[test]
fn a_baselines_entry_for_what_is_now_allowed_is_a_warning_and_not_stale() {
    let world = used_world();
    let baseline = |targets: &[&str]| {
        let entry = |target| format!("[[leak]]\nkind = 'write'\ntarget = '{target}'\n");
        world.write("known.toml", format!("version = 1\n{}", String::from_iter(targets.iter().map(entry))));
    };
    let launch = world.guarded(&["--baseline", "known.toml"]);
    baseline(&["~/.cache/fonts/tmp*", "~/.local/share/virtualenvs"]);
    launch.run(&["true"]).assert_status(0).assert_stderr_has("the baseline has 2 known leaks for a tool's cache");
    launch.clone().options(&["--update-baseline"]).run(&["true"]).assert_stderr_has("0 added, 2 removed");
    baseline(&["~/.cache/fonts/tmp*", "~/.cache/project/a", "~/.acme"]);
    launch.run(&["true"]).assert_status(LEAKED).assert_stderr_has("2 stale baseline entries");
}
