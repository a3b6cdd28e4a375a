//! The tests that run on macOS as well as on Linux. They use the shim lane, which both have. On
//! Linux each C program is also built with musl.

#[allow(dead_code, unused_imports)]
#[path = "../../support/mod.rs"]
mod support;

mod auto;
mod calls;
mod databases;
#[cfg(target_os = "macos")]
mod macos;
mod processes;
mod shadow;
mod shells;

use support::{Build, Launch, World, compile};

const CONFIG: &str = "~/.acme/config";
const NEW: &str = "~/.acme/new";

fn world() -> World {
    let world = World::new();
    for place in [CONFIG, "config", "scratch"] {
        world.write(place, format!("{place}\n"));
    }
    world
}

fn guarded<'a>(world: &'a World, options: &[&str]) -> Launch<'a> {
    world.guarded(&["--lanes", "shim"]).options(options)
}

/// `portable.c`, built for each C library that this system has.
fn programs() -> Vec<String> {
    let builds: &[Build] = if cfg!(target_os = "linux") { &[Build::Dynamic, Build::Musl] } else { &[Build::Dynamic] };
    builds.iter().map(|&build| compile("portable", build)).collect()
}
