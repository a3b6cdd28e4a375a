//! How the action keys, restores and builds its testfence. `.ci/steps/packages` runs the real build.

use crate::support::{Launch, OWN_ERROR, TESTFENCE, World, fixture, repository};

const SOURCES: [&str; 7] = [
    "Cargo.toml",
    "Cargo.lock",
    "controller/adapters/python/sitecustomize.py",
    "detector/src/lib.rs",
    "packaging/action/install",
    "policy/src/lib.rs",
    "shim/src/lib.rs",
];

/// The runner downloads a tag or a branch as plain files, with no git history.
fn download(world: &World, folder: &str) {
    SOURCES.iter().for_each(|file| world.write(&format!("{folder}/{file}"), file));
}

fn step<'a>(world: &'a World, action: &str) -> Launch<'a> {
    for file in ["$TMPDIR/outputs", "$TMPDIR/path"] {
        world.write(file, "");
    }
    world
        .unguarded()
        .env("PATH", &format!("{}:/usr/bin:/bin", world.path("~/bin")))
        .env("GITHUB_ACTION_PATH", &world.path(action))
        .env("GITHUB_OUTPUT", &world.path("$TMPDIR/outputs"))
        .env("GITHUB_PATH", &world.path("$TMPDIR/path"))
        .env("RUNNER_TEMP", &world.path("$TMPDIR"))
        .env("TESTFENCE_ACTION_CACHE", "true")
        .env("BUILT", TESTFENCE)
}

fn script(name: &str) -> String {
    repository(&format!("packaging/action/{name}"))
}

fn output(world: &World, name: &str) -> Option<String> {
    world.read("$TMPDIR/outputs").lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
}

fn key(world: &World, step: Launch) -> Option<String> {
    step.run(&[&script("cache-key")]).assert_status(0);
    output(world, "key")
}

#[test]
fn the_key_follows_the_source_wherever_it_is_and_nothing_else() {
    let world = World::new();
    download(&world, "$WORLD/by a tag");
    let first = key(&world, step(&world, "$WORLD/by a tag")).unwrap();

    download(&world, ".");
    for other in ["README.md", "target/release/testfence", "controller/adapters/python/__pycache__/x.pyc"] {
        world.write(other, "");
    }
    let local = || key(&world, step(&world, ".")).unwrap();
    assert_eq!(local(), first);
    for file in SOURCES {
        world.write(file, "changed");
        assert_ne!(local(), first, "{file}");
        download(&world, ".");
    }
    assert_ne!(key(&world, step(&world, ".").env("RUSTFLAGS", "-Cinstrument-coverage")).unwrap(), first);
    world.prepare("mv shim/src/lib.rs shim/src/main.rs");
    assert_ne!(local(), first);
}

#[test]
fn the_key_names_the_system_its_libc_and_the_processor() {
    let world = World::new();
    download(&world, ".");
    for program in ["getconf", "sw_vers", "uname"] {
        world.install(&fixture("action/answer"), &format!("~/bin/{program}"));
    }
    for (system, processor, libc, expected) in [
        ("Linux", "x86_64", "getconf GNU_LIBC_VERSION:glibc 2.39", "Linux-glibc2.39-x86_64"),
        ("Linux", "aarch64", "getconf GNU_LIBC_VERSION:glibc 2.35", "Linux-glibc2.35-aarch64"),
        ("Linux", "x86_64", "", "Linux-musl-x86_64"),
        ("Darwin", "arm64", "sw_vers -productVersion:15.5", "Darwin-macos15-arm64"),
    ] {
        let answers = format!("uname -s:{system}\nuname -m:{processor}\n{libc}");
        let key = key(&world, step(&world, ".").env("ANSWERS", &answers)).unwrap();
        assert_eq!(key.rsplit_once('-').unwrap().0, format!("testfence-{expected}"));
    }
}

#[test]
fn there_is_no_key_if_the_cache_is_off_or_testfence_is_installed() {
    let world = World::new();
    download(&world, ".");
    assert_eq!(key(&world, step(&world, ".").env("TESTFENCE_ACTION_CACHE", "false")), None);
    let run = step(&world, ".").env("TESTFENCE_ACTION_CACHE", "maybe").run(&[&script("cache-key")]);
    run.assert_status(OWN_ERROR).assert_stdout_has("::error::The input `cache` must be true or false");
    world.symlink(TESTFENCE, "~/bin/testfence");
    assert_eq!(key(&world, step(&world, ".")), None);
}

#[test]
fn a_build_is_made_and_saved_only_if_the_cache_has_none_that_runs() {
    let world = World::new();
    download(&world, ".");
    key(&world, step(&world, "."));
    let cached = output(&world, "path").unwrap();
    world.install(&fixture("action/cargo"), "~/bin/cargo");
    let builds = || {
        let run = step(&world, ".").run(&[&script("install")]);
        let has_built = run.assert_status(0).stdout.contains("cargo ran");
        assert_eq!(output(&world, "built").is_some_and(|built| built == "true"), has_built);
        assert_eq!(world.read("$TMPDIR/path").trim_end(), cached);
        world.unguarded().run(&[&format!("{cached}/testfence"), "--version"]).assert_status(0);
        has_built
    };
    assert!(builds(), "the cache is empty");
    assert!(!builds(), "the cache has a build");
    world.prepare(&format!("ln -sf /bin/false {cached}/testfence"));
    assert!(builds(), "the cached build is broken");
}
