//! RSpec, minitest and test-unit. Each adapter is a file that Ruby or RSpec is told to require.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;

use testfence_policy::runners::{recognise, script_of};

use super::{Injection, Launch};
use crate::model::Runner;
use crate::text;

const RSPEC: &str = "rspec";
const LAUNCHERS: [&str; 3] = ["ruby", "jruby", "bundle"];
/// Text that shows Ruby code to be tests, or to load some.
const SIGNS_OF_TESTS: [&str; 8] =
    ["minitest", "Minitest", "MiniTest", "test/unit", "test-unit", "Test::Unit", "test_helper", "spec_helper"];
/// Requires come first, so this much of a script shows whether it has tests.
const SCRIPT_HEAD: u64 = 16 * 1024;

pub fn starts(runner: &Runner, launch: &Launch) -> bool {
    if runner.programs.contains(&RSPEC) {
        return starts_rspec(launch);
    }
    (launch.program_is(runner.programs) || has_launcher(launch))
        && (recognise(words(launch)).is_some_and(|found| found.name == runner.name)
            || is_rake_with_tests(launch)
            || has_code_with_tests(launch))
}

pub fn inject(launch: &Launch) -> Injection {
    if starts_rspec(launch) {
        let option = format!("--require={}", launch.adapter("ruby/testfence_rspec.rb")?);
        return Ok(vec![launch.with_option("SPEC_OPTS", &option)]);
    }
    let option = format!("-r{}", launch.adapter("ruby/testfence_autorun.rb")?);
    let mut options = OsString::from(&option);
    match launch.variable("RUBYOPT") {
        Some(theirs) if text::of(theirs).contains(&option) => return Ok(Vec::new()),
        // The space is there even before an empty value, which the adapter can thus put back.
        Some(theirs) => options.extend([" ".as_ref(), theirs]),
        None => {}
    }
    Ok(vec![("RUBYOPT", Some(options))])
}

fn words<'a>(launch: &'a Launch) -> impl Iterator<Item = &'a [u8]> + Clone {
    launch.words.iter().map(String::as_bytes)
}

fn has_launcher(launch: &Launch) -> bool {
    launch.names().next().is_some_and(|program| LAUNCHERS.iter().any(|name| program.starts_with(name)))
}

fn starts_rspec(launch: &Launch) -> bool {
    launch.program_is(&[RSPEC]) || has_launcher(launch) && launch.names().any(|name| name == RSPEC)
}

/// A task usually starts another Ruby for its tests, but it may load them into rake's own process.
fn is_rake_with_tests(launch: &Launch) -> bool {
    let Some(position) = launch.names().position(|name| name == "rake") else { return false };
    let is_script = script_of(words(launch)) == Some(launch.words[position].as_bytes());
    // In `bundle update rake`, it is only a gem's name.
    if position > 0 && !is_script && launch.words[position - 1] != "exec" {
        return false;
    }
    let is_task = |word: &&String| !word.starts_with('-') && !word.contains('=');
    let mut tasks = launch.words[position + 1..].iter().filter(is_task).peekable();
    // The default task is nearly always the tests.
    tasks.peek().is_none() || tasks.any(|task| task.split(':').any(|part| matches!(part, "test" | "spec" | "default")))
}

/// Looks at what Ruby is given to run: its script, and the values of `-e` and `-r`.
fn has_code_with_tests(launch: &Launch) -> bool {
    if !launch.names().next().is_some_and(|program| program.starts_with("ruby")) {
        return false;
    }
    let has_sign = |code: &str| SIGNS_OF_TESTS.iter().any(|sign| code.contains(sign));
    let script = script_of(words(launch)).map(text::of_bytes);
    let mut options = launch.words[1..].iter().take_while(|word| Some(*word) != script.as_ref());
    options.any(|option| !option.starts_with("-I") && has_sign(option))
        || script.is_some_and(|script| is_named_as_tests(&script) || has_sign(&read_head(launch, &script)))
}

/// The table of runners has only the names that surely run tests. These are for a file that may be RSpec's.
fn is_named_as_tests(script: &str) -> bool {
    let stem = script.rsplit('/').next().and_then(|name| name.strip_suffix(".rb"));
    stem.is_some_and(|stem| stem.ends_with("_spec") || stem.starts_with("spec_") || stem.starts_with("tc_"))
}

fn read_head(launch: &Launch, script: &str) -> String {
    let mut head = Vec::new();
    if let Some(file) = launch.file(script).and_then(|path| File::open(path).ok()) {
        let _ = file.take(SCRIPT_HEAD).read_to_end(&mut head);
    }
    String::from_utf8_lossy(&head).into_owned()
}
