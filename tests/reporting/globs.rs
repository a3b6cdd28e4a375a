//! Baseline entries for many tests, or for many targets.

use super::{CHECK, UPDATE, entries, writes};
use crate::support::{LEAKED, World};

/// Plain words, so that none is taken for a random name.
fn names(count: usize) -> impl Iterator<Item = String> {
    ('a'..='z').take(count).map(|letter| format!("my{letter}"))
}

#[test]
fn twenty_tests_with_one_leak_get_a_glob_that_excuses_nothing_else() {
    let world = World::new();
    let suite = |count| writes(names(count).map(|name| (format!("old/a.py::test_{name}"), "~/.acme")));
    world.guarded(UPDATE).sh(&suite(19)).assert_stderr_has("19 added");
    world.write("known.toml", "");
    world.guarded(UPDATE).sh(&suite(20)).assert_status(0);
    assert_eq!(entries(&world), ["old/a.py::test_* ~/.acme"]);

    let others =
        [("old/a.py::test_z", "~/.acme"), ("old/a.py::test_mya", "~/.other"), ("old/b.py::test_mya", "~/.acme")];
    world.guarded(CHECK).sh(&writes(others)).assert_status(LEAKED).assert_stderr_has("2 new leaks in 2 tests, 1 known");
}

#[test]
fn a_glob_is_not_stale_when_only_some_of_its_tests_ran() {
    let world = World::new();
    world.write("known.toml", "version = 1\n[[leak]]\ntest = 'old/*'\nkind = 'write'\ntarget = '~/.acme'\n");
    world.guarded(UPDATE).sh(&writes([("old/a", "~/.other")])).assert_status(0).assert_stderr_has("1 added, 0 removed");
}

#[test]
fn many_targets_get_a_wildcard_only_in_an_applications_folder() {
    let world = World::new();
    let suite = |folder: &str| writes(names(20).map(|name| (format!("a.py::{name}"), folder.replace('#', &name))));
    let script = [suite("~/.acme/out/#.json"), suite("~/.config/tool/#/log"), suite("~/.config/#")].join("; ");
    world.guarded(UPDATE).sh(&script).assert_status(0);
    let written = entries(&world);
    assert_eq!(written[..3], ["a.py::* ~/.acme/out/*.json", "a.py::* ~/.config/tool/**", "a.py::mya ~/.config/mya"]);
    assert_eq!(written.len(), 22);

    let others = ["~/.acme/out/new.json", "~/.acme/out/new.txt", "~/.acme/new.json", "~/.config/new"];
    let run = world.guarded(CHECK).sh(&writes(others.map(|file| ("a.py::new", file))));
    run.assert_stderr_has("3 new leaks in 1 test, 1 known");
}

#[test]
fn an_id_with_a_star_or_a_backslash_names_just_its_own_test() {
    let world = World::new();
    let ids = ["a[*]", r"b\\c", r"d\*"];
    let each_writes = |file| writes(ids.map(|id| (id, file)));
    let unescaped = ids.map(|id| format!("[[leak]]\ntest = '{id}'\nkind = 'write'\ntarget = '~/.acme'\n"));
    world.write("known.toml", format!("version = 1\n{}", unescaped.concat()));
    world.guarded(CHECK).sh(&each_writes("~/.acme")).assert_status(0);
    world.guarded(UPDATE).sh(&each_writes("~/.other")).assert_status(0).assert_stderr_has("3 added, 3 removed");

    let run = world.guarded(CHECK).sh(&writes(["a[x]", r"b\c", r"d\x"].map(|id| (id, "~/.other"))));
    run.assert_stderr_has("testfence: 3 leaks in 3 tests");
    world.guarded(CHECK).sh(&each_writes("~/.acme")).assert_stderr_has("3 stale baseline entries");
}
