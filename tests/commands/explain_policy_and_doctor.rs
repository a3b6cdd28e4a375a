//! `explain`, `policy` and `doctor`.

use crate::support::{LEAKED, World, table};

fn explains((arguments, status): (&[&str], i32)) {
    let world = World::new();
    world.stand_in("~/bin/kubectl");
    world.symlink("~/.acme", "link");
    let before = world.snapshot();
    let run = world.testfence(&[&["explain"], arguments].concat());
    run.assert_status(status).assert_stdout_has(if status == LEAKED { "live" } else { "allowed" });
    before.assert_unchanged();
}

table! { explains;
    explain_allows_the_project: (&["file"], 0),
    explain_finds_the_home_live: (&["../../.acme"], LEAKED),
    explain_follows_symlinks: (&["link"], LEAKED),
    explain_takes_a_runs_options: (&["--protect-checkout", "file"], LEAKED),
    explain_allows_a_read: (&["--read", "../../.aws/credentials"], 0),
    explain_finds_a_read_live: (&["--strict", "--read", "../../.aws/credentials"], LEAKED),
    explain_allows_a_program: (&["--exec", "ls"], 0),
    explain_finds_a_program_live: (&["--exec", "kubectl"], LEAKED),
    explain_allows_an_address: (&["--connect", "192.0.2.7:443"], 0),
    explain_allows_an_abstract_socket: (&["--connect", "@acme"], 0),
    explain_finds_an_abstract_socket_live: (&["--live-connect", "@/tmp/acme", "--connect", "@/tmp/acme"], LEAKED),
    explain_finds_an_address_live: (&["--connect", "192.0.2.7:6379"], LEAKED),
}

#[test]
fn explain_names_the_rule_and_where_it_came_from() {
    let world = World::new();
    world.write("testfence.toml", "write.live = 'gold*'");
    let run = world.testfence(&["explain", "golden/file"]);
    run.assert_status(LEAKED).assert_stdout_has("gold*").assert_stdout_has("testfence.toml");
    world.testfence(&["explain", "--live", "data", "data/file"]).assert_stdout_has("--live");
}

#[test]
fn policy_prints_built_in_rules_and_the_users_own() {
    let world = World::new();
    world.write("testfence.toml", "exec.live = 'deploy'");
    let run = world.testfence(&["policy", "--mode", "kill", "--live-exec", "release"]);
    let policy: toml::Table = run.assert_status(0).stdout.parse().unwrap();
    assert_eq!(policy["mode"].as_str(), Some("kill"));
    let programs = policy["exec"]["live"].as_array().unwrap();
    for name in ["kubectl", "deploy", "release"] {
        assert!(programs.contains(&name.into()), "no {name}{run}");
    }
}

#[test]
fn the_printed_policy_is_a_policy_file_with_the_same_verdicts() {
    let world = World::new();
    let run = world.testfence(&["policy", "--live", "data", "--allow", &world.path("~/.acme")]);
    world.write("testfence.toml", &run.assert_status(0).stdout);
    let launch = world.guarded(&[]);
    for place in ["data/file", "~/.other", ".git/config"] {
        launch.assert_live(place);
    }
    for place in ["file", "~/.acme/file", "~/.cache/pip/entry", "$TMPDIR/file"] {
        launch.assert_writable(place);
    }
}

#[test]
fn doctor_names_both_lanes_and_touches_nothing_live() {
    let world = World::new();
    let before = world.snapshot();
    world.testfence(&["doctor"]).assert_status(0).assert_stdout_has("shim").assert_stdout_has("kernel");
    before.assert_unchanged();
}
