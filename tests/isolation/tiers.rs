//! `--tier` and `--all-tiers`

use rustix::process::Signal;

use crate::support::{LEAKED, OWN_ERROR, World};

fn project() -> World {
    let world = World::new();
    let tiers = "[tier.release]\nenv = { MYAPP_GATE = \"release\" }\n[tier.beta]\nenv = { MYAPP_GATE = \"beta\" }\n";
    world.write("testfence.toml", format!("[env]\nwatch = \"MYAPP_*\"\n{tiers}"));
    world
}

#[test]
fn a_tier_sets_its_variables() {
    let world = project();
    world.guarded(&["--tier", "beta"]).sh("printenv MYAPP_GATE").assert_clean().assert_stdout("beta");
    world.guarded(&["--tier", "relase"]).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has("`release`?");
    World::new().guarded(&["--all-tiers"]).run(&["true"]).assert_status(OWN_ERROR).assert_stderr_has("no tiers");
}

#[test]
fn every_tier_runs_and_any_failing_one_fails_the_run() {
    let launch = project();
    let launch = launch.guarded(&["--all-tiers"]);
    launch.sh("printenv MYAPP_GATE").assert_clean().assert_stdout("release\nbeta");
    launch.sh("printenv MYAPP_GATE; [ $MYAPP_GATE = beta ] || exit 7").assert_status(7).assert_stdout("release\nbeta");
}

#[test]
fn a_tier_reaches_the_commands_of_tox() {
    let world = project();
    world.copy_project("isolation/tiers");
    world.guarded(&["--tier", "beta"]).run(&["tox", "-q"]).assert_clean().assert_stdout_has("beta\n");
}

#[test]
fn the_report_keeps_the_tiers_apart() {
    let run = project().guarded(&["--all-tiers"]).sh("mkdir ~/.acme; true");
    let report = run.assert_status(LEAKED).json();
    let tiers: Vec<_> = report["leaks"].as_array().unwrap().iter().map(|leak| &leak["tier"]).collect();
    assert_eq!(tiers, ["release", "beta"]);
}

#[test]
fn an_interruption_ends_the_remaining_tiers_too() {
    let world = project();
    let running =
        world.guarded(&["--all-tiers"]).spawn(&["sh", "-c", "printenv MYAPP_GATE | tee started; exec sleep 600"]);
    world.wait_for("started");
    running.signal(Signal::INT);
    running.wait().assert_status(130).assert_stdout("release").report();
}
