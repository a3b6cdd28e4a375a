//! RSpec, whose adapter is a file that it is told to require.

use super::{Injection, Launch};
use crate::model::Runner;

const LAUNCHERS: [&str; 3] = ["ruby", "jruby", "bundle"];

pub fn starts(runner: &Runner, launch: &Launch) -> bool {
    let Some(program) = launch.names().next() else { return false };
    let is_launcher = LAUNCHERS.iter().any(|name| program.starts_with(name));
    runner.programs.contains(&program) || is_launcher && launch.names().any(|name| runner.programs.contains(&name))
}

pub fn inject(launch: &Launch) -> Injection {
    Ok(vec![launch.with_option("SPEC_OPTS", &format!("--require={}", launch.adapter("rspec/testfence.rb")?))])
}
