//! A program that is no runner behaves as it does without `auto`.

use super::{assert_unguarded, auto, project, take_reports};
use crate::support::{Build, World, compile, in_namespaces, table};

#[test]
fn a_user_commits_installs_and_edits_dotfiles() {
    let world = project("jest");
    world.prepare("npm pkg set name=jest version=1.0.0");
    let script = "set -e; git add --all; git commit -qm pytest; git config --global alias.t pytest; echo '# go test' >> ~/.bashrc
                  npm install --offline --no-audit --silent --global --prefix ~/.local .; grep -q '^NoNewPrivs:.0' /proc/self/status";
    let run = auto(&world).run(&["bash", "-c", script]);
    assert_eq!(run.assert_status(0).stderr, "");
    assert!(take_reports(&world).is_empty());
    for place in [".git/refs/heads/main", "~/.gitconfig", "~/.bashrc", "~/.local/lib/node_modules/jest"] {
        assert!(world.exists(place), "{place} is missing");
    }
}

#[test]
fn a_script_that_only_mentions_a_runner_or_is_named_like_a_test_is_left_alone() {
    let world = project("node");
    assert_unguarded(&world, &auto(&world).sh("node mentions-a-runner.js"), "~/swallows");
    assert_unguarded(&world, &auto(&world).sh("python speed_test.py"), "~/swallows");
}

/// In the script, `$LAUNCH`, `$SHOW` and `$STATIC` are C fixtures.
fn is_the_same(script: &str) {
    let world = World::with_testfence_on_path();
    world.mkdir("~/bin/gotestsum");
    world.write("~/bin/jest", "not executable");
    let [with, without] = [auto(&world), world.unguarded().env("NO_COLOR", "1")].map(|launch| {
        let launch = launch.env("LAUNCH", &compile("launch", Build::Dynamic));
        let launch = launch.env("SHOW", &compile("show_environment", Build::Dynamic));
        let run = launch.env("STATIC", &compile("show_environment", Build::Static)).sh(script);
        assert!(!run.stdout.is_empty(), "{run}");
        (run.status, run.stdout, run.stderr)
    });
    assert_eq!(with, without);
}

table! { is_the_same;
    the_environment_gains_only_two_variables: "$SHOW | grep -v -e ^LD_PRELOAD= -e ^TESTFENCE_AUTO= | sort",
    a_cleared_environment_stays_cleared: "env -i A=1 $SHOW; env -i A=1 $STATIC; env -i A=1 /usr/bin/env B=2 $SHOW",
    a_filtered_environment_keeps_its_own_preload: "env -i LD_PRELOAD=libm.so.6 $SHOW; env -i LD_PRELOAD= $SHOW",
    a_long_filtered_environment_is_whole: "env -i $(seq -f 'V%g=1' 1000) $SHOW",
    a_missing_runner_is_missing: "for way in execv execvp posix_spawn posix_spawnp; do $LAUNCH $way pabot; done",
    what_is_no_program_fails_as_ever: "$LAUNCH execv ~/bin/gotestsum; $LAUNCH execv ~/bin/jest",
    a_runner_that_is_only_asked_its_version_is_not_wrapped: "pytest --version",
    signals_and_descriptors_are_the_callers: "grep -e SigIgn -e SigBlk /proc/self/status; ls /proc/self/fd",
    the_status_is_the_commands: "echo ending; exit 42",
}

#[test]
fn a_program_for_musl_or_with_a_sanitizer_runs() {
    let world = World::with_testfence_on_path();
    for build in [Build::Musl, Build::AddressSanitizer] {
        let run = auto(&world).run(&[&compile("create", build), &world.path("~/made")]);
        assert_eq!(run.stderr, "");
        assert_unguarded(&world, run.assert_stdout("ok"), "~/made");
    }
}

#[test]
fn a_sandbox_that_hides_the_detector_gets_no_complaint_from_the_loader() {
    in_namespaces(|| {
        let world = World::with_testfence_on_path();
        let run = auto(&world).sh("bwrap --dev-bind / / --tmpfs /var/tmp sh -c 'echo ${LD_PRELOAD-unset}'");
        assert_eq!(run.assert_stdout("unset").stderr, "");
    });
}

#[test]
fn the_users_own_preload_stays_and_a_runner_gets_no_detector() {
    let world = World::with_testfence_on_path();
    world.install(&compile("show_environment", Build::Dynamic), "~/bin/ctest");
    let launch = auto(&world).env("LD_PRELOAD", "libm.so.6");
    launch.sh("echo $LD_PRELOAD").assert_stdout_has("libm.so.6:/");
    let run = launch.sh("ctest | grep ^LD_PRELOAD=");
    assert!(run.stdout.contains("=libm.so.6:/") && !run.stdout.contains("auto"), "{run}");
}
