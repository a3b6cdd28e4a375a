//! Which programs are live.

use crate::support::{LANES, STAND_IN_RAN, World};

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
    let command = [&helm, "file", &world.path("~/.acme")];
    world.guarded(&["--allow-exec", "helm"]).assert_refuses("~/.acme", &command);
    assert!(world.exists("file"));
    world.unguarded().assert_makes("~/.acme", &command);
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

#[test]
fn a_warning_names_the_cause_when_git_cannot_say_whether_a_fake_is_tracked() {
    let world = World::new();
    let fake = world.stand_in("fakes/kubectl");
    world.commit();
    let run = world.guarded(&[]).run(&[&fake]);
    run.assert_clean().assert_stdout(STAND_IN_RAN);
    assert!(!run.stderr.contains("could not ask git"), "{run}");

    let without_git = world.guarded(&[]).env("PATH", &world.path("~/bin")).run(&[&fake]);
    world.write(".git/index", "damaged");
    let damaged = world.guarded(&[]).run(&[&fake]);
    for (run, cause) in [(without_git, "No such file or directory"), (damaged, ".git/index")] {
        run.assert_stdout("").assert_blocked("exec", &fake);
        run.assert_stderr_has(&format!("every file counted as untracked: {cause}"));
    }
}

#[test]
fn a_program_in_a_cache_is_a_fake_only_if_that_is_in_a_temp_directory() {
    let world = World::new();
    let [fake, real] = ["$TMPDIR/target", "~/target"].map(|cache| {
        let program = world.stand_in(&format!("{cache}/tmp/kubectl"));
        world.guarded(&[]).env("CARGO_TARGET_DIR", &world.path(cache)).run(&[&program])
    });
    fake.assert_clean().assert_stdout(STAND_IN_RAN);
    real.assert_stdout("").assert_blocked("exec", &world.path("~/target/tmp/kubectl"));
}

#[test]
fn the_command_itself_is_found_on_the_path_that_it_will_have() {
    let world = World::new();
    let deploy = world.stand_in("~/other/deploy");
    world.write("testfence.toml", format!("tier.one.env.PATH = '{}'", world.path("~/other")));
    let launch = world.guarded(&["--lanes", "shim", "--tier", "one"]).env("PATH", &world.path("~/bin"));
    launch.run(&["deploy"]).assert_clean().assert_stdout(STAND_IN_RAN);
    launch.options(&["--live-exec", "deploy"]).run(&["deploy"]).assert_stdout("").assert_blocked("exec", &deploy);
}

#[test]
fn a_rule_that_opens_a_protected_checkout_changes_no_fake() {
    for home in ["~", "$WORLD/elsewhere"] {
        let world = World::new();
        let real = world.stand_in(".venv/bin/aws");
        let launch = world.guarded(&["--protect-checkout", "--allow", "."]).env("HOME", &world.path(home));
        launch.sh("cp .venv/bin/aws kubectl; ./kubectl").assert_clean().assert_stdout(STAND_IN_RAN);
        launch.run(&[&real]).assert_stdout("").assert_blocked("exec", &real);
    }
}

#[test]
fn a_script_whose_interpreter_is_live_is_refused_and_one_with_a_fake_runs() {
    let world = World::new();
    let (real, fake) = (world.stand_in("~/bin/kubectl"), world.stand_in("$TMPDIR/kubectl"));
    world.symlink("~/bin/kubectl", "alias");
    let lines = [("direct", &*real), ("by-link", "./alias apply"), ("by-script", "./direct"), ("by-fake", &fake)];
    for (script, interpreter) in lines {
        world.write(script, format!("#!{interpreter}\n"));
    }
    world.prepare("chmod +x direct by-*");
    for script in ["./direct", "./by-link", "./by-script"] {
        world.unguarded().sh(script).assert_stdout(STAND_IN_RAN);
        for lanes in LANES {
            let launch = world.guarded(&["--lanes", lanes]);
            launch.sh(script).assert_stdout("").assert_blocked("exec", &real);
            launch.run(&[script]).assert_stdout("").assert_blocked("exec", &real);
        }
    }
    for lanes in LANES {
        world.guarded(&["--lanes", lanes]).sh("./by-fake").assert_clean().assert_stdout(STAND_IN_RAN);
        let allowing = world.guarded(&["--lanes", lanes, "--allow-exec", "kubectl"]);
        allowing.sh("./by-script").assert_clean().assert_stdout(STAND_IN_RAN);
    }
}
