//! RSpec, minitest and test-unit. Each adapter is a file that Ruby or RSpec is told to require.

use std::ffi::OsString;

use super::launch::read_head;
use super::{Injection, Launch};
use crate::model::{Runner, runner_of};
use crate::text;

const RSPEC: &str = "rspec";
const LAUNCHERS: [&str; 3] = ["ruby", "jruby", "bundle"];
/// Text that shows Ruby code to be tests, or to load some.
const SIGNS_OF_TESTS: [&str; 8] =
    ["minitest", "Minitest", "MiniTest", "test/unit", "test-unit", "Test::Unit", "test_helper", "spec_helper"];

pub fn starts(runner: &Runner, launch: &Launch) -> bool {
    if runner.programs.contains(&RSPEC) {
        return starts_rspec(launch);
    }
    (launch.program_is(runner.programs) || has_launcher(launch))
        && (runner_of(&launch.words).is_some_and(|found| found.name == runner.name)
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

fn has_launcher(launch: &Launch) -> bool {
    launch.names().next().is_some_and(|program| LAUNCHERS.iter().any(|name| program.starts_with(name)))
}

fn starts_rspec(launch: &Launch) -> bool {
    launch.program_is(&[RSPEC]) || has_launcher(launch) && launch.names().any(|name| name == RSPEC)
}

/// A task usually starts another Ruby for its tests, but it may load them into rake's own process.
fn is_rake_with_tests(launch: &Launch) -> bool {
    let Some(position) = launch.names().position(|name| name == "rake") else { return false };
    let is_script = launch.script_word().as_ref() == Some(&launch.words[position]);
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
    let script = launch.script_word();
    let mut options = launch.words[1..].iter().take_while(|word| Some(*word) != script.as_ref());
    let has_sign_in_file =
        |script: &str| launch.file(script).is_some_and(|path| has_sign(&text::of_bytes(&read_head(&path))));
    options.any(|option| !option.starts_with("-I") && has_sign(option))
        || script.is_some_and(|script| is_named_as_tests(&script) || has_sign_in_file(&script))
}

/// The table of runners has only the names that surely run tests. These are for a file that may be RSpec's.
fn is_named_as_tests(script: &str) -> bool {
    let stem = script.rsplit('/').next().and_then(|name| name.strip_suffix(".rb"));
    stem.is_some_and(|stem| stem.ends_with("_spec") || stem.starts_with("spec_") || stem.starts_with("tc_"))
}
