//! JUnit 5, which gets its adapter from a Java agent.
//!
//! The agent goes on the command line. In `JAVA_TOOL_OPTIONS`, the JVM would announce it, and tests would pass it on.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;

use super::Launch;
use crate::model::Runner;
use crate::{os, text};

/// What the command line of a JVM that runs tests has somewhere.
const SIGNS: [&str; 5] = [
    "junit.platform.console",
    "junit-platform-console",
    "surefirebooter",
    "surefire.booter.ForkedBooter",
    "Gradle Test Executor",
];
/// No more than this is read of an `@argfile`.
const MAX_ARGUMENT_FILE: u64 = 4 << 20;

pub fn starts(runner: &Runner, launch: &Launch) -> bool {
    if !launch.program_is(runner.programs) {
        return false;
    }
    // Many a JVM that runs no tests has JUnit on its class path, so that is not enough.
    let words = expanded_words(launch);
    let mut words = words.windows(2).filter(|pair| !is_search_path(&pair[0])).map(|pair| &pair[1]);
    words.any(|word| SIGNS.iter().any(|sign| word.contains(sign)))
}

/// Whether a JVM that is no known runner has what it takes to start JUnit through its API, as Ant's and IDEs' do.
pub fn may_use_api(launch: &Launch) -> bool {
    let has_launcher =
        |word: &String| word.contains("junit-platform-launcher") || word.contains("junit-platform-console");
    launch.program_is(&["java"]) && expanded_words(launch).iter().any(has_launcher)
}

/// The command line with the agent in it.
pub fn with_agent(launch: &Launch) -> Result<Vec<OsString>, String> {
    let java = launch.executable().ok_or("its java was not found")?;
    if matches!(os::interpreter_of(&java), Ok(Some(_))) {
        return Err("this java is a script, so the agent waits for the JVM that it starts".to_owned());
    }
    // Without this module, a JVM that is given an agent does not start.
    let libraries = java.parent().map(|bin| bin.with_file_name("lib")).unwrap_or_default();
    let has_library = |name| libraries.join(name).exists();
    let is_cut_down = has_library("modules") && !has_library("libinstrument.so") && !has_library("libinstrument.dylib");
    if is_cut_down || expanded_words(launch).iter().any(|word| word.starts_with("--limit-modules")) {
        return Err("this JVM may lack the module java.instrument".to_owned());
    }
    let option = OsString::from(format!("-javaagent:{}", launch.adapter("junit/agent.jar")?));
    let mut words = launch.exact_words.clone();
    if !words.contains(&option) {
        words.insert(1, option);
    }
    Ok(words)
}

/// The command's words, with those of each `@argfile` in its place.
fn expanded_words(launch: &Launch) -> Vec<String> {
    let read = |word: &str| {
        let mut content = Vec::new();
        let file = File::open(launch.file(word.strip_prefix('@')?)?).ok()?;
        file.take(MAX_ARGUMENT_FILE).read_to_end(&mut content).ok()?;
        // Java's quotes and comments are close enough to a shell's.
        shlex::split(&text::of_bytes(&content))
    };
    launch.words.iter().flat_map(|word| read(word).unwrap_or_else(|| vec![word.clone()])).collect()
}

fn is_search_path(option: &str) -> bool {
    matches!(option, "-cp" | "-classpath" | "--class-path" | "-p" | "--module-path")
}
