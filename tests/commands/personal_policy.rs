//! The user's own policy file, whose `live` entries add to every project's.

use crate::support::{LEAKED, OWN_ERROR, Server, World, table};

const FILE: &str = "~/.config/testfence/testfence.toml";

#[test]
fn its_live_entries_add_to_the_projects_policy() {
    let (world, server) = (World::new(), Server::udp("127.0.0.1:0"));
    world.write("testfence.toml", "write.live = 'golden'");
    world.guarded(&[]).assert_writable("notes/mine");
    let policy =
        "write.live = ['notes', '$TMPDIR/vault']\nread.live = '~/diary'\nexec.live = 'deploy'\nconnect.live = ";
    world.write(FILE, format!("{policy}{}", server.port()));

    for place in ["golden/a", "notes/mine", "$TMPDIR/vault/a"] {
        world.guarded(&[]).assert_live(place);
    }
    world.guarded(&[]).assert_writable("other/a");
    for target in [["--read", "~/diary"], ["--exec", "deploy"], ["--connect", server.port()]] {
        world
            .testfence(&[&["explain"], &target[..]].concat())
            .assert_status(LEAKED)
            .assert_stdout_has("testfence/testfence.toml:");
    }
    world.testfence(&["policy"]).assert_stdout_has(&format!("your own {}", world.path(FILE)));
}

#[test]
fn a_project_can_allow_a_place_below_an_entry_but_not_the_entry_itself() {
    let world = World::new();
    world.write(FILE, "write.live = '~/work'");
    world.write("testfence.toml", "write.allow = ['~/work', '~/work/scratch']");
    world.guarded(&[]).assert_live("~/work/a");
    world.guarded(&[]).assert_writable("~/work/scratch/a");
}

#[test]
fn xdg_config_home_says_where_it_is_and_config_does_not_turn_it_off() {
    let world = World::new();
    world.write("~/settings/testfence/testfence.toml", "write.live = 'notes'");
    world.write("other.toml", "");
    world.guarded(&["--config", "other.toml"]).env("XDG_CONFIG_HOME", &world.path("~/settings")).assert_live("notes/a");
    world.guarded(&[]).assert_writable("notes/a");
}

#[test]
fn no_allow_entry_is_offered_against_it_nor_where_one_would_lose() {
    let world = World::new();
    world.write(FILE, "write.live = 'notes'");
    world.write("testfence.toml", "write.live = ['golden', './stamp']\nexec.live = 'deploy'");
    let is_offered = |target: &[&str]| {
        world.testfence(&[&["explain"], target].concat()).assert_status(LEAKED).stdout.contains("--allow")
    };
    assert!(!is_offered(&["notes/a"]) && !is_offered(&["stamp"]) && !is_offered(&["--exec", "deploy"]));
    assert!(is_offered(&["golden/a"]));
}

fn is_refused((content, cause): (&str, &str)) {
    let world = World::new();
    world.write(FILE, content);
    let run = world.guarded(&[]).sh("echo ran");
    run.assert_status(OWN_ERROR)
        .assert_stdout("")
        .assert_stderr_has("testfence/testfence.toml:2")
        .assert_stderr_has(cause);
}

table! { is_refused;
    an_allow_list: ("[write]\nallow = '~/x'", "it belongs in a project's own policy"),
    a_mode: ("\nmode = 'audit'", "it belongs in a project's own policy"),
    a_misspelled_key: ("[write]\nliv = '~/x'", "expected `live`"),
    a_wrong_address: ("[connect]\nlive = '10.0.0.0/99'", "10.0.0.0/99"),
}
