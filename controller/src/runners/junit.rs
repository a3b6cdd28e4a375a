//! JUnit 5, which gets its adapter from a Java agent.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use testfence_policy::patch::{LENT_VARIABLE, RUNS_VARIABLE};

use super::{Launch, Setting};
use crate::state::RUN_ID;
use crate::text;

const OPTIONS: &str = "JAVA_TOOL_OPTIONS";
/// What the command line of a JVM that runs tests has somewhere.
const SIGNS: [&str; 4] = ["junit.platform.console", "junit-platform-console", "surefirebooter", "Gradle Test Executor"];

pub fn adapt(launch: &Launch) -> Option<Vec<Setting>> {
    lend(launch).or_else(|| take_back(launch))
}

fn lend(launch: &Launch) -> Option<Vec<Setting>> {
    launch.names().next().filter(|name| *name == "java")?;
    // The JVM says on standard error that it has picked up the variable, so no other may have it.
    let mut words = launch.words.windows(2).filter(|pair| !is_class_path(&pair[0])).map(|pair| &pair[1]);
    words.find(|word| SIGNS.iter().any(|sign| word.contains(sign)))?;
    let option = format!("-javaagent:{}", text::of(agent(launch)?));
    Some(vec![launch.with_option(OPTIONS, &option), (LENT_VARIABLE, Some(option.into()))])
}

/// A JVM can't change its own environment, so this is done for each program that a test starts.
fn take_back(launch: &Launch) -> Option<Vec<Setting>> {
    let lent = text::of(launch.variable(LENT_VARIABLE)?);
    let options = launch.variable(OPTIONS).map(text::of).unwrap_or_default().replacen(&lent, "", 1);
    let options = Some(options.trim_start()).filter(|options| !options.is_empty());
    Some(vec![(OPTIONS, options.map(Into::into)), (LENT_VARIABLE, None)])
}

fn is_class_path(option: &str) -> bool {
    matches!(option, "-cp" | "-classpath" | "--class-path")
}

/// The first JVM that has JUnit and a compiler builds the agent for all later runs.
fn agent(launch: &Launch) -> Option<PathBuf> {
    // Held while one builds. A build that failed would only fail again for each JVM of that kind.
    static TRIED: Mutex<Vec<(PathBuf, String)>> = Mutex::new(Vec::new());
    let mut tried = TRIED.lock().ok()?;
    let sources = PathBuf::from(launch.adapter("junit")?);
    let jars = ["adapter.jar", "agent.jar"];
    if !jars.iter().all(|name| sources.join(name).exists()) {
        let jvm = Some((launch.program(&launch.words[0])?, class_path(launch)?)).filter(|jvm| !tried.contains(jvm))?;
        tried.push(jvm.clone());
        let scratch = tempfile::tempdir_in(&sources).ok()?;
        build(launch, jvm, &sources, scratch.path())?;
        for name in jars {
            fs::set_permissions(scratch.path().join(name), fs::Permissions::from_mode(0o644)).ok()?;
            fs::rename(scratch.path().join(name), sources.join(name)).ok()?;
        }
    }
    Some(sources.join("agent.jar"))
}

fn build(launch: &Launch, (program, class_path): (PathBuf, String), sources: &Path, scratch: &Path) -> Option<()> {
    let mut java = Command::new(program);
    java.args(["-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]).arg(sources.join("Build.java"));
    java.arg(sources).arg(scratch).arg(class_path).current_dir(launch.directory()?);
    for name in [OPTIONS, RUNS_VARIABLE, RUN_ID] {
        java.env_remove(name);
    }
    // The launcher reaps every child, so the status may be lost. The jars tell whether it worked.
    let _ = java.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
    Some(())
}

fn class_path(launch: &Launch) -> Option<String> {
    let from_file = |word: &str| shlex::split(&fs::read_to_string(launch.file(word.strip_prefix('@')?)?).ok()?);
    let words: Vec<_> = launch.words.iter().flat_map(|word| from_file(word).unwrap_or(vec![word.clone()])).collect();
    let given = words.windows(2).find(|pair| is_class_path(&pair[0]) || pair[0] == "-jar");
    given.map(|pair| pair[1].clone()).or_else(|| launch.variable("CLASSPATH").map(text::of))
}
