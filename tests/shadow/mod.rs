//! Shadow mode, and `testfence learn`. `leaks/write_is_diverted.rs` has the table of writes.

mod allowed;
mod changes;
mod diverting;
mod faults;
mod learn;
mod overlay;

use crate::support::{Launch, Outcome, TESTFENCE, World};

const METHODS: [&str; 2] = ["overlay", "home"];

/// An ordinary user. `nobody` will not do, since in a user namespace all other users' files look like that one's.
const AS_ADA: [&str; 4] = ["setpriv", "--reuid=4242", "--regid=4242", "--clear-groups"];

fn shadowed<'a>(world: &'a World, method: &str) -> Launch<'a> {
    world.guarded(&["--mode", "shadow", "--shadow", method])
}

/// Gives the world to that user, and returns a copy of testfence that they can run.
fn give_to_ada(world: &World) -> String {
    let testfence = world.install(TESTFENCE, "$WORLD/testfence");
    world.prepare(r#"chown -hR 4242:4242 "$WORLD""#);
    testfence
}

/// Each change, as its kind and its portable path.
fn changes(run: &Outcome) -> Vec<String> {
    let line =
        |change: &serde_json::Value| format!("{} {}", change["change"], change["portable_path"]).replace('"', "");
    run.json()["changes"].as_array().unwrap().iter().map(line).collect()
}
