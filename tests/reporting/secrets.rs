//! No form of a report holds a secret. `controller/src/report/mask/tests.rs` has each way of writing one.

use crate::support::{Bystander, LEAKED, World};

#[test]
fn no_format_holds_a_secret_from_a_script_or_from_a_variable() {
    let world = World::new();
    let script =
        r#"DB_PASSWORD=hunter1 sh -c 'mkdir ~/."$ACME_TOKEN"; true' --token hunter1 "$ACME_TOKEN" 2> /dev/null"#;
    let launch =
        world.guarded(&["--junit", "out.xml"]).env("ACME_TOKEN", "hunter2").env("TESTFENCE_TEST", "a[hunter2]");
    let launch = launch.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", &world.path("summary.md"));
    let run = launch.sh(script);
    run.assert_leak("write", &world.path("~/.***"));
    launch.options(&["--baseline", "known.toml", "--update-baseline"]).sh(script).assert_status(0);
    let files = ["out.xml", "summary.md", "known.toml"].map(|file| world.read(file));
    for text in files.iter().chain([&run.stderr]).chain(&run.json) {
        assert!(!text.contains("hunter"), "{text}");
    }
}

#[test]
fn a_variable_that_was_set_during_the_run_is_masked_too() {
    let world = World::new();
    world.write("secret", "hunter2");
    let run = world.guarded(&[]).sh(r#"export ACME_TOKEN=$(cat secret); sh -c 'mkdir ~/.acme; true' "$ACME_TOKEN""#);
    run.assert_status(LEAKED);
    assert!(!run.report_text().contains("hunter2"), "{:?}", run.json);
}

#[test]
fn a_test_about_tokens_keeps_its_name() {
    let world = World::new();
    let name = "tests/test_api_key.py::test_token[password]";
    let command = ["sh", "-c", "mkdir ~/token.json; true", "-k", "secret", name];
    let run = world.guarded(&[]).env("TESTFENCE_TEST", name).env("DB_PASSWORD", "password").run(&command);
    assert_eq!(run.assert_leak("write", &world.path("~/token.json")).test.unwrap(), name);
    assert_eq!(run.report().command, command);
}

#[test]
fn reports_hold_no_variables_value_and_mask_secrets_in_command_lines() {
    let world = World::new();
    let secrets = ["--password=hunter2", "--token", "hunter2", "API_KEY=hunter2", "redis://ada:hunter2@db"];
    let command = [&["sh", "-c", "mkdir ~/.acme", "sh"][..], &secrets].concat();
    let run = world.guarded(&[]).env("ACME_SETTING", "hunter2").run(&command);
    run.assert_leak("write", &world.path("~/.acme"));
    assert!(!run.stderr.contains("hunter2"), "{run}");
    assert!(!run.report_text().contains("hunter2"), "{:?}", run.json);
}

#[test]
fn a_signalled_process_is_named_without_the_rest_of_its_title() {
    let (world, bystander) = (World::new(), Bystander::with_title("acme-server --password hunter2"));
    let script = format!("kill {}", bystander.pid());
    let run = world.guarded(&[]).sh(&script);
    run.assert_stderr_has("(acme-server)").assert_blocked("signal", &bystander.pid());
    assert!(!run.stderr.contains("hunter2") && !run.report_text().contains("hunter2"), "{run}");
    assert!(!bystander.was_signalled());
    world.unguarded().sh(&script).assert_status(0);
    assert!(bystander.was_signalled());
}

#[test]
fn short_secrets_in_connection_strings_urls_and_headers_are_masked() {
    let command = ["true", "Server=db;Pwd=x1;", "https://x2@example.com", "bearer x3", "ssh://git@example.com"];
    let masked = ["true", "Server=db;Pwd=***;", "https://***@example.com", "bearer ***", "ssh://git@example.com"];
    assert_eq!(World::new().guarded(&[]).run(&command).assert_clean().report().command, masked);
}

#[test]
fn policy_prints_a_url_without_its_password() {
    let world = World::new();
    for (url, shown) in
        [("redis://ada:hunter2@db/1", "redis://ada:***@db/1"), ("redis://:$PASSWORD@db", "redis://:$PASSWORD@db")]
    {
        world.write("testfence.toml", format!("redis.url = '{url}'"));
        world.testfence(&["policy"]).assert_status(0).assert_stdout_has(&format!("url = \"{shown}\""));
    }
}
