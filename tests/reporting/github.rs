//! Annotations and the step summary.

use super::{leak, leak_awkwardly, with_suite};
use crate::support::{LEAKED, Launch, Outcome, World};

fn on_github<'a>(world: &'a World, options: &[&str]) -> Launch<'a> {
    world.guarded(options).env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", &world.path("$WORLD/summary.md"))
}

/// The lines that GitHub's runner would take for commands.
fn commands(run: &Outcome) -> Vec<&str> {
    run.stderr.split(['\n', '\r']).filter(|line| line.trim_start().starts_with("::") || line.contains("##[")).collect()
}

#[test]
fn a_leak_is_an_error_on_its_tests_file_and_a_row_of_the_summary() {
    let world = with_suite();
    world.write("$WORLD/summary.md", "Earlier text");
    let run = on_github(&world, &[]).env("LEAKS", "token").current_dir("tests").run(&["pytest", "-q"]);
    let [command] = commands(&run)[..] else { panic!("not one annotation{run}") };
    assert!(command.starts_with("::error file=tests/test_acme.py,"), "{command}");
    assert!(command.contains("title=testfence%3A leak in test_acme.py%3A%3Atest_token::"), "{command}");
    assert!(command.contains("%0A  write    ~/.acme-token"), "{command}");
    assert!(!run.stdout.contains("::error"), "{run}");

    let summary = world.read("$WORLD/summary.md");
    assert!(summary.starts_with("Earlier text\n**testfence:** 1 leak in 1 test"), "{summary}");
    assert!(summary.contains("test_acme.py::test_token") && summary.contains("blocked, 2 times"), "{summary}");
}

#[test]
fn an_annotation_points_at_the_line_that_made_the_call() {
    let world = World::new();
    world.write("src/acme/store.py", "");
    let launch = world.unguarded().env("GITHUB_ACTIONS", "true");
    let run = launch.run(&[crate::support::TESTFENCE, "report", &crate::support::fixture("reporting/report-v1.json")]);
    assert!(commands(&run)[0].starts_with("::error file=src/acme/store.py,line=41,title="), "{run}");
}

#[test]
fn a_clean_run_still_prints_one_line() {
    let world = World::new();
    let run = on_github(&world, &[]).run(&["true"]);
    assert_eq!(run.assert_clean().stderr.lines().count(), 1, "{run}");
    assert!(world.read("$WORLD/summary.md").contains("no leaks"));
}

#[test]
fn nothing_is_annotated_off_github() {
    let run = World::new().guarded(&[]).sh(&leak("a", ".acme"));
    assert_eq!(commands(run.assert_status(LEAKED)), [""; 0]);
}

#[test]
fn what_fails_nothing_is_no_error() {
    let world = World::new();
    let known = on_github(&world, &["--baseline", "known.toml", "--update-baseline"]).sh(&leak("a", ".acme"));
    assert_eq!(commands(&known), [""; 0]);
    let audited = on_github(&world, &["--mode", "audit"]).sh(&leak("a", ".acme"));
    assert!(matches!(commands(&audited)[..], [only] if only.starts_with("::warning ")), "{audited}");
}

#[test]
fn annotations_begin_their_line_and_stay_within_githubs_ten() {
    let world = World::new();
    let script =
        format!("for test in $(seq 60); do {}; done; printf ... >&2", leak("$test", ".acme$(echo $test | tr 0-9 a-j)"));
    let run = on_github(&world, &[]).sh(&script);
    let commands = commands(&run);
    assert_eq!(commands.len(), 9, "{run}");
    assert!(commands[8].contains("52 more"), "{run}");
    assert!(world.read("$WORLD/summary.md").contains("And 10 more"));
}

#[test]
fn names_stay_text_in_commands_and_in_markdown() {
    let world = World::new();
    let run = leak_awkwardly(on_github(&world, &[]));
    let [command] = commands(&run)[..] else { panic!("not one command{run}") };
    let (properties, message) = command["::error ".len()..].split_once("::").unwrap();
    assert!(!properties.contains(',') && properties.contains("%250A%2C%3A%3Ax"), "{properties}");
    assert!(message.contains(r"%250A,::x\n::error::forged"), "{message}");

    let extensions = ["-e", "table", "-e", "strikethrough", "-e", "autolink"];
    let summary = world.path("$WORLD/summary.md");
    let html = world.unguarded().run(&[&["cmark-gfm", "--unsafe", &summary][..], &extensions].concat());
    let name = r"&lt;b&gt;&amp;amp;]]&gt;|`*_[a](b)_*\|%0A,::x\n::error::forged\r##[error]forged\u{1b}[1m";
    html.assert_stdout_has(&format!("<td><code>{name}")).assert_stdout_has(&format!("<td><code>~/{name}"));
    assert_eq!(html.stdout.matches("<td>").count(), 6, "{html}");
}

#[test]
fn a_summary_that_cannot_be_written_fails_nothing() {
    let world = World::new();
    let run = world.guarded(&[]).env("GITHUB_STEP_SUMMARY", &world.path("no/such/file")).run(&["true"]);
    run.assert_clean().assert_stderr_has("can't append to GITHUB_STEP_SUMMARY");
}
