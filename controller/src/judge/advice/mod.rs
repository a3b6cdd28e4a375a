//! What a leak's `fix` says. People paste its rule without much thought, so that rule is the narrowest that works, and
//! there is none where it would let real damage through.

mod paths;
mod programs;
mod sockets;

pub use self::programs::{for_desktop, for_program};
use super::Judge;

impl Judge {
    /// Whether `--isolate` is off, and could be turned on.
    fn could_isolate(&self) -> bool {
        !self.policy.settings().run.isolate && !self.members.are_of_start()
    }
}
