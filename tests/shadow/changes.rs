//! The list of what would have changed.

use serde_json::{Value, json};

use super::{changes, shadowed};
use crate::support::World;

#[test]
fn only_text_gets_a_diff_and_no_secret_shows() {
    let world = World::new();
    for place in ["~/.acme/private", "~/.acme/touched", "~/.acme/settings", "~/.aws/config"] {
        world.write(place, "old\n");
    }
    let settings = "color = red\npassword = two words\n  \"api_key\": \"hunter2\",\nurl: https://ada:hunter2@host/\nuses hunter2abc\n";
    world.write("settings", settings);
    let script = r"cd ~/.acme; cp $OLDPWD/settings settings; chmod 600 private; touch touched; mkdir empty; ln -s settings link
        printf 'a\0b' > binary; head -c 2000000 /dev/zero | tr '\0' a > huge; echo x > gone; rm gone; printf '\033[2J' > escape
        echo hunter2 | tee token ../.aws/config > /dev/null; printf -- '-----BEGIN PRIVATE KEY-----\nhunter2\n' > signing";
    // The script is in a file, so that the report's command line has none of its secrets.
    world.write("script", script);
    let run = shadowed(&world, "overlay").env("ACME_TOKEN", "hunter2abc").run(&["sh", "script"]);

    let report = run.json();
    let facts = |change: &Value| json!([change["portable_path"], change["note"], change["size"], change["diff"]]);
    let masked = "@@ -1 +1,5 @@\n-old\n+color = red\n+password = ***\n+  \"api_key\": ***\n+url: https://ada:***@host/\n+uses ***\n";
    let expected = json!([
        ["~/.acme/binary", "binary", 3, null],
        ["~/.acme/empty", "folder", null, null],
        ["~/.acme/escape", null, 4, "@@ -0,0 +1 @@\n+\u{1b}[2J\n\\ No newline at end of file\n"],
        ["~/.acme/huge", "too large for a diff", 2_000_000, null],
        ["~/.acme/link", "symlink to settings", null, null],
        ["~/.acme/private", "mode 644 to 600", 4, null],
        ["~/.acme/settings", null, settings.len(), masked],
        ["~/.acme/signing", "holds credentials", 36, null],
        ["~/.acme/token", "holds credentials", 8, null],
        ["~/.aws/config", "holds credentials", 8, null],
    ]);
    assert_eq!(Value::from_iter(report["changes"].as_array().unwrap().iter().map(facts)), expected);
    assert!(
        !run.report_text().contains("hunter2") && !run.stderr.contains("hunter2") && !run.stderr.contains('\u{1b}'),
        "{run}"
    );
    run.assert_stderr_has("added    ~/.acme/huge  (too large for a diff, 1.9 MiB)");
}

#[test]
fn changes_survive_a_merge_and_known_ones_are_left_off_the_terminal() {
    let world = World::new();
    let launch = shadowed(&world, "auto").options(&["--baseline", "known.toml"]).env("TESTFENCE_TEST", "old");
    launch.clone().options(&["--update-baseline"]).sh("echo a > ~/.old").assert_status(0);
    let run = launch.sh("echo a > ~/.old; TESTFENCE_TEST=new sh -c 'echo b > ~/.new'");
    assert_eq!(changes(&run), ["added ~/.new", "added ~/.old"]);
    world.write("report.json", run.report_text());
    let merged = world.testfence(&["report", "report.json"]);
    merged.assert_stderr_has("would change: new\n  added    ~/.new\n    @@ -0,0 +1 @@\n    +b\n");
    assert!(!merged.stderr.contains("would change: old"), "{merged}");
}
