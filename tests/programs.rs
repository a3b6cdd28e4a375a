//! Which programs are live.

use crate::support::{STAND_IN_RAN, World};

#[test]
fn programs_that_act_on_live_systems_are_live() {
    let world = World::new();
    let names = "argocd aws az crontab docker gcloud gh helm herdr kubectl launchctl sudo systemctl terraform";
    let programs = Vec::from_iter(names.split(' ').map(|name| world.stand_in(&format!("~/bin/{name}"))));
    let script = "for program in ~/bin/*; do $program; done";
    assert_eq!(world.unguarded().sh(script).stdout.lines().count(), programs.len());
    assert_eq!(world.guarded(&[]).sh(script).assert_stdout("").targets(), programs);
}

#[test]
fn an_allowed_program_runs_and_stays_guarded() {
    let world = World::new();
    let helm = world.install("/usr/bin/touch", "~/bin/helm");
    let run = world.guarded(&["--allow-exec", "helm"]).run(&[&helm, "file", &world.path("~/.acme")]);
    run.assert_leak("write", &world.path("~/.acme"));
    assert!(world.exists("file"));
}

#[test]
fn the_policy_file_adds_and_allows_programs() {
    let world = World::new();
    let deploy = world.stand_in("~/bin/deploy");
    world.stand_in("~/bin/helm");
    world.write("testfence.toml", "exec = { live = ['deploy'], allow = ['helm'] }");
    let run = world.guarded(&[]).sh("~/bin/helm; ~/bin/deploy");
    run.assert_stdout(STAND_IN_RAN).assert_leak("exec", &deploy);
}

#[test]
fn a_symlink_that_the_run_makes_to_the_real_program_is_no_fake() {
    let world = World::new();
    let kubectl = world.stand_in("~/bin/kubectl");
    let run = world.guarded(&[]).sh("ln -s ~/bin/kubectl kubectl; ./kubectl");
    run.assert_stdout("").assert_leak("exec", &kubectl);
}
