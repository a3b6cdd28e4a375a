use super::{Injection, Launch};
use crate::model::Runner;

pub fn starts(runner: &Runner, launch: &Launch) -> bool {
    launch.program_is(runner.programs)
}

pub fn inject(_launch: &Launch, _changes: &mut super::Changes) -> Injection {
    Err("there is none for this runner".to_owned())
}
