//! JUnit 5, which gets its adapter from a Java agent.

use testfence_policy::patch::LENT_VARIABLE;

use super::{Launch, Setting};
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
    let option = format!("-javaagent:{}", launch.adapter("junit/agent.jar")?);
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
