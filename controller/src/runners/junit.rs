//! JUnit 5, which gets its adapter from a Java agent.

use testfence_policy::patch::LENT_VARIABLE;

use super::{Injection, Launch, VariableChange};
use crate::model::Runner;
use crate::text;

const OPTIONS: &str = "JAVA_TOOL_OPTIONS";
/// What the command line of a JVM that runs tests has somewhere.
const SIGNS: [&str; 4] = ["junit.platform.console", "junit-platform-console", "surefirebooter", "Gradle Test Executor"];

pub fn starts(runner: &Runner, launch: &Launch) -> bool {
    // The JVM says on standard error that it has picked up the variable, so one that runs no tests must not get it.
    // Having JUnit on the class path is therefore not enough.
    let mut words = launch.words.windows(2).filter(|pair| !is_class_path(&pair[0])).map(|pair| &pair[1]);
    launch.program_is(runner.programs) && words.any(|word| SIGNS.iter().any(|sign| word.contains(sign)))
}

pub fn inject(launch: &Launch) -> Injection {
    let option = format!("-javaagent:{}", launch.adapter("junit/agent.jar")?);
    Ok(vec![launch.with_option(OPTIONS, &option), (LENT_VARIABLE, Some(option.into()))])
}

/// A JVM can't change its own environment, so the agent is removed from that of each program that a test starts.
pub fn remove_agent(launch: &Launch) -> Option<Vec<VariableChange>> {
    let agent = text::of(launch.variable(LENT_VARIABLE)?);
    let options = launch.variable(OPTIONS).map(text::of).unwrap_or_default().replacen(&agent, "", 1);
    let options = Some(options.trim_start()).filter(|options| !options.is_empty());
    Some(vec![(OPTIONS, options.map(Into::into)), (LENT_VARIABLE, None)])
}

fn is_class_path(option: &str) -> bool {
    matches!(option, "-cp" | "-classpath" | "--class-path")
}
