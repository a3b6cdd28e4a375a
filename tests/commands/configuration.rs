//! The policy file, variables and flags, and how they combine.

use crate::support::{LANES, LEAKED, OWN_ERROR, Report, STAND_IN_RAN, Server, TESTFENCE, World, table};

fn makes_data_live(policy: &str) {
    let world = World::new();
    world.write("testfence.toml", policy);
    world.mkdir("elsewhere");
    let launch = world.guarded(&[]).env("DATA", &world.path("data")).current_dir("elsewhere");
    launch.assert_live("data/file");
    launch.assert_writable("elsewhere/data/file");
}

table! { makes_data_live;
    a_path_is_relative_to_the_policy_file: "[write]\nlive = ['data']",
    a_path_may_start_with_a_tilde: "[write]\nlive = ['~/code/project/data']",
    a_path_may_hold_a_variable: "[write]\nlive = ['$DATA']",
    a_path_may_be_a_glob: "[write]\nlive = ['da*']",
    an_entry_whose_variable_is_unset_is_skipped: "[write]\nlive = ['$UNSET', '$UNSET/tmp', 'data']",
    a_byte_order_mark_changes_nothing: "\u{feff}[write]\nlive = ['data']",
    crlf_changes_nothing: "[write]\r\nlive = ['data']\r\n",
    a_trailing_slash_changes_nothing: "[write]\nlive = ['data/']",
    a_lone_string_is_a_list_of_one: "[write]\nlive = 'data'",
}

#[test]
fn the_nearest_policy_file_is_used() {
    let world = World::new();
    world.write("testfence.toml", "write.live = 'outer'");
    world.write("package/testfence.toml", "write.live = 'inner'");
    let launch = world.guarded(&[]).current_dir("package");
    launch.assert_live("package/inner");
    launch.assert_writable("outer");
}

#[test]
fn a_policy_file_above_the_project_is_not_used() {
    let world = World::new();
    world.write("~/code/testfence.toml", "write.allow = '~'");
    world.guarded(&[]).assert_live("~/.acme");
}

#[test]
fn config_names_another_policy_file() {
    let world = World::new();
    world.write("testfence.toml", "write.live = 'one'");
    world.write("ci/strict.toml", "write.live = '../two'");
    for launch in
        [world.guarded(&["--config", "ci/strict.toml"]), world.guarded(&[]).env("TESTFENCE_CONFIG", "ci/strict.toml")]
    {
        launch.assert_writable("one");
        launch.assert_live("two");
    }
}

#[test]
fn editing_the_policy_file_during_a_run_changes_nothing() {
    let world = World::new();
    let script = r#"echo "write.allow = '~'" > testfence.toml; touch ~/.acme"#;
    world.guarded(&[]).assert_stops("~/.acme", &["sh", "-c", script]);
}

#[test]
fn flags_beat_variables_and_variables_beat_the_file() {
    let world = World::new();
    world.write("testfence.toml", "mode = 'audit'");
    let script = "touch ~/.acme; true";
    world.guarded(&[]).sh(script).assert_status(0);
    let launch = world.guarded(&[]).env("TESTFENCE_MODE", "tripwire");
    assert!(!launch.sh(script).assert_status(LEAKED).only_leak().blocked);
    assert!(launch.options(&["--mode", "block"]).sh(script).only_leak().blocked);
}

#[test]
fn lists_add_up() {
    let world = World::new();
    world.write("testfence.toml", "write.live = 'a'");
    let launch = world.guarded(&["--live", "d", "--live", "e"]).env("TESTFENCE_LIVE", "b:c");
    let live = ["a", "b", "c", "d", "e"].map(|place| world.path(place));
    assert_eq!(launch.sh("mkdir a b c d e f").targets(), live);
}

#[test]
fn the_policy_file_names_roots_for_reads() {
    let world = World::new();
    world.write("~/My App/secret", "secret");
    world.write("testfence.toml", "read.live = ['~/My App']");
    let run = world.guarded(&[]).sh("cat ~/'My App/secret' testfence.toml");
    run.assert_stdout("read.live = ['~/My App']").assert_leak("read", &world.path("~/My App/secret"));
}

#[test]
fn path_options_have_variables() {
    let world = World::new();
    let launch = world.guarded(&[]);
    launch.clone().env("TESTFENCE_ALLOW", &world.path("~/.acme")).assert_writable("~/.acme");
    launch.clone().env("TESTFENCE_PROTECT_CHECKOUT", "1").assert_live("file");
    launch.clone().env("TESTFENCE_PROTECT_CHECKOUT", "0").assert_writable("file");
    launch.clone().env("TESTFENCE_STRICT", "true").assert_live("file");
    launch.env("TESTFENCE_LIVE_READ", "file").sh("cat file").assert_leak("read", &world.path("file"));
}

#[test]
fn program_options_have_variables() {
    let world = World::new();
    let deploy = world.stand_in("~/bin/deploy");
    world.stand_in("~/bin/helm");
    let launch = world.guarded(&[]).env("TESTFENCE_LIVE_EXEC", "release,deploy");
    let run = launch.env("TESTFENCE_ALLOW_EXEC", "gh,helm").sh("~/bin/helm; ~/bin/deploy");
    run.assert_stdout(STAND_IN_RAN).assert_leak("exec", &deploy);
}

#[test]
fn address_options_have_variables() {
    let (world, server) = (World::new(), Server::tcp("127.0.0.1:0"));
    let explain = |variable, value: &str, address| {
        world.unguarded().env(variable, value).run(&[TESTFENCE, "explain", "--connect", address])
    };
    explain("TESTFENCE_ALLOW_CONNECT", "1", &server.address).assert_status(LEAKED);
    explain("TESTFENCE_ALLOW_CONNECT", &format!("1,{}", server.address), &server.address).assert_status(0);
    explain("TESTFENCE_LIVE_CONNECT", "1,192.0.2.7:80", "192.0.2.7:80").assert_status(LEAKED);
    explain("TESTFENCE_OFFLINE", "1", "192.0.2.7:80").assert_status(LEAKED);
}

#[test]
fn run_options_have_variables() {
    let world = World::new();
    let launch = world.unguarded().env("TESTFENCE_LANES", "shim").env("TESTFENCE_JSON", "out.json");
    launch.run(&[TESTFENCE, "--", "true"]).assert_status(0);
    assert_eq!(Report::parse(&world.read("out.json")).lanes, ["shim"]);
}

#[test]
fn ten_thousand_rules_work() {
    let world = World::new();
    let list = |pattern: &str| Vec::from_iter((0..5000).map(|n| pattern.replace('N', &n.to_string())));
    let (live, allow) = (list("data/live-N"), list("~/allowed-N"));
    world.write("testfence.toml", format!("[write]\nlive = {live:?}\nallow = {allow:?}"));
    world.mkdir("data");
    for lanes in LANES {
        let script = "touch data/live-4999 data/live-5000 ~/allowed-4999 ~/allowed-5000";
        let run = world.guarded(&["--lanes", lanes]).sh(script);
        assert_eq!(run.targets(), [world.path("~/allowed-5000"), world.path("data/live-4999")]);
    }
}

const PYPROJECT: &str = "[project]\nname = 'acme'\n\n[tool.testfence.write]\nlive = ['golden']\n";

#[test]
fn pyproject_serves_as_the_policy_from_a_subfolder_too() {
    let world = World::new();
    world.write("pyproject.toml", PYPROJECT);
    world.write("golden/out", "precious");
    world.write("sub/pyproject.toml", "[project]\nname = 'sub'\n");
    let run = world.guarded(&[]).current_dir("sub").sh("echo x > ../golden/out");
    run.assert_leak("write", &world.path("golden/out"));
    assert_eq!(world.read("golden/out"), "precious");
}

#[test]
fn testfence_toml_takes_the_place_of_pyproject() {
    let world = World::new();
    world.write("pyproject.toml", PYPROJECT);
    world.write("testfence.toml", "");
    world.guarded(&[]).run(&["mkdir", "golden"]).assert_clean();
}

#[test]
fn a_wrong_key_in_pyproject_is_shown_with_its_line() {
    let world = World::new();
    world.write("pyproject.toml", PYPROJECT.replace("live", "liev"));
    world.testfence(&["--", "true"]).assert_status(OWN_ERROR).assert_stderr_has("pyproject.toml:5");
}

#[test]
fn a_version_1_policy_file_keeps_every_setting() {
    let world = World::new();
    world.install(&crate::support::fixture("policy-v1.toml"), "testfence.toml");
    world.write(".env", "MYAPP_MODE=shipped\n");
    let run = world.unguarded().env("VAULT_ROOT", "/vault").run(&[crate::support::TESTFENCE, "policy"]);
    let printed = &run.assert_status(0).stdout;
    let expected = r#"mode = "tripwire"|allow-io-uring = true|project/tests/golden"|"/vault"|"~/models/*.bin"|
        "~/.cache/my-models"|protect-checkout = true|"~/.aws"|"~/.aws/config"|"deploy-*"|"helm"|"db.internal:5432"|
        "10.0.0.0/8"|"@abstract"|"5432"|"~/db.sock"|offline = true|enabled = true|"MYAPP_SECRET_*"|"~/.cache/shared"|
        project/.env"|"MYAPP_*"|"{tmp}/data"|"tests set it"|MYAPP_LEVEL = "2"|"redis://127.0.0.1:6379/15"|
        scripts = true|timeout = "30m"|max-memory = "4294967296""#;
    let missing = Vec::from_iter(expected.split('|').map(str::trim).filter(|text| !printed.contains(text)));
    assert!(missing.is_empty(), "{missing:?}{run}");
}

#[test]
fn the_table_in_pyproject_is_found_however_toml_spells_it() {
    let world = World::new();
    for text in ["[tool.\"testfence\".write]\nlive = 'golden'", "[tool]\ntestfence = { write.live = 'golden' }"] {
        world.write("pyproject.toml", text);
        world.guarded(&[]).run(&["mkdir", "golden"]).assert_blocked("write", &world.path("golden"));
    }
    world.write("pyproject.toml", "dependencies = ['testfence'\n");
    world.guarded(&[]).run(&["mkdir", "golden"]).assert_clean();
}
