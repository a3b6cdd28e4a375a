//! In random trees of symlinks, the verdict is on the file that the kernel really reaches.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::support::{LANES, Launch, Outcome, World, fixture};

/// Every folder is at least two levels inside the world, which is as far as a path may climb.
const FOLDERS: [&str; 6] = ["~/live", "~/live/sub", "./tree", "./tree/sub", "$TMPDIR/tree", "$TMPDIR/tree/sub"];
const MAX_CLIMB: usize = 2;

/// Each folder has a file named `file` and these symlinks. `new` is never there.
const LINKS: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Debug)]
struct Link {
    folder: &'static str,
    name: &'static str,
    relative: bool,
}

#[derive(Clone, Debug)]
struct Write {
    start: &'static str,
    way: &'static str,
    path: String,
    follow: bool,
}

fn links() -> impl Strategy<Value = Vec<Link>> {
    let name = select(&["", "", "", "", "a", "b", "file", "new"][..]);
    let link = (select(&FOLDERS[..]), name, any::<bool>());
    let link = link.prop_map(|(folder, name, relative)| Link { folder, name, relative });
    vec(link, FOLDERS.len() * LINKS.len())
}

fn writes() -> impl Strategy<Value = Vec<Write>> {
    let steps = vec(select(&["a", "b", "c", "sub", "..", "."][..]), 0..5);
    let steps = steps.prop_filter("climbs out of the world", |steps| {
        steps.iter().filter(|&&step| step == "..").count() <= MAX_CLIMB
    });
    let last = select(&["new", "file", "a", "b"][..]);
    let way = select(&["absolute", "relative", "descriptor", "proc"][..]);
    let write = (select(&FOLDERS[..]), way, steps, last, any::<bool>());
    let write = write.prop_map(|(start, way, mut steps, last, follow)| {
        steps.push(last);
        Write { start, way, path: steps.join("/"), follow }
    });
    vec(write, 1..300)
}

fn plant(world: &World, links: &[Link]) {
    let root = world.path("$WORLD/");
    for (folder, links) in FOLDERS.iter().zip(links.chunks(LINKS.len())) {
        world.write(&format!("{folder}/file"), "");
        let folder = world.path(folder);
        let up_to_root = "../".repeat(folder[root.len()..].split('/').count());
        for (name, link) in LINKS.iter().zip(links) {
            let target = format!("{}/{}", world.path(link.folder), link.name);
            let target = if link.relative { target.replace(&root, &up_to_root) } else { target };
            symlink(target, format!("{folder}/{name}")).unwrap();
        }
    }
}

fn attempt(world: &World, launch: Launch, writes: &[&Write]) -> Outcome {
    let writes = writes.iter().map(|write| {
        let Write { start, way, path, follow } = write;
        json!({ "start": world.path(start), "way": way, "path": path, "follow": follow })
    });
    let launch = launch.stdin(&serde_json::Value::from_iter(writes).to_string());
    launch.run(&["python3", "-S", &fixture("python/attempt_writes.py")])
}

fn check(links: &[Link], writes: &[Write]) {
    let world = World::new();
    plant(&world, links);
    let is_live = |file: &str| {
        let file = Path::new(file);
        file.starts_with(world.path("~")) && !file.starts_with(world.path("."))
    };

    let control = attempt(&world, world.unguarded(), &Vec::from_iter(writes));
    let reached = writes.iter().zip(control.assert_status(0).stdout.lines());
    let (writes, files): (Vec<_>, Vec<_>) = reached.filter(|(_, file)| file.starts_with('/')).unzip();
    let live: BTreeSet<_> = files.iter().copied().filter(|file| is_live(file)).collect();

    let before = world.snapshot();
    for lanes in LANES {
        let run = attempt(&world, world.guarded(&["--lanes", lanes]), &writes);
        assert_eq!(run.stdout.lines().count(), writes.len(), "{run}");
        for ((write, &file), result) in writes.iter().zip(&files).zip(run.stdout.lines()) {
            let expected = if is_live(file) { "EACCES" } else { file };
            assert_eq!(result, expected, "on {lanes}, {write:?} reaches {file}");
        }
        assert_eq!(run.targets(), Vec::from_iter(live.iter().copied()), "on {lanes}");
        before.assert_unchanged();
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 16,
        rng_seed: RngSeed::Fixed(23),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_write_is_refused_exactly_when_the_kernel_would_reach_a_live_file(
        links in links(),
        writes in writes(),
    ) {
        check(&links, &writes);
    }
}
