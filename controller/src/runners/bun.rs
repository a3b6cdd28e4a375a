//! `bun test`, whose adapter is a script that it is told to preload.

use super::node::bundle::{Bundle, is_preloaded, with_options};
use super::{Changes, Injection, Launch, node};
use crate::model::Runner;

const BUNDLE: Bundle = Bundle {
    // Bun's coverage leaves out what is in a folder of this name.
    name: "bun/node_modules/testfence.cjs",
    files: &[
        "node/internals.cjs",
        "node/runtime.cjs",
        "bun/adapter.cjs",
        "bun/context.cjs",
        "bun/titles.cjs",
        "bun/watch.cjs",
    ],
};

pub fn starts(runner: &Runner, launch: &Launch) -> bool {
    node::is_test_command(runner, launch)
}

pub fn inject(launch: &Launch, changes: &mut Changes) -> Injection {
    let bundle = BUNDLE.install(launch)?;
    if !is_preloaded(launch, &bundle) {
        changes.words = Some(with_options(launch, vec![format!("--preload={bundle}")]));
        log::debug!("runner: its adapter comes by --preload");
    }
    Ok(Vec::new())
}
