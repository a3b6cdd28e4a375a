//! Keeps a run's source lines and stacks, each only once, and within a bound.

use std::collections::HashSet;
use std::sync::Arc;

use super::sharing::intern;
use crate::model::{Leak, SourceLine, Stack};

/// How many frames all the different stacks may have together. Each takes one word.
const MAX_FRAMES: usize = 250_000;

#[derive(Default)]
pub struct Stacks {
    lines: HashSet<Arc<SourceLine>>,
    stacks: HashSet<Arc<Stack>>,
    frame_count: usize,
}

impl Stacks {
    /// Makes a leak share its `at` and its `stack` with earlier ones. Past the bound, a new stack is dropped.
    pub fn share(&mut self, leak: &mut Leak) {
        if let Some(at) = &mut leak.at {
            intern(&mut self.lines, at);
        }
        let Some(mut stack) = leak.stack.take() else { return };
        if !self.stacks.contains(&stack) {
            if self.frame_count + stack.len() > MAX_FRAMES {
                return;
            }
            self.frame_count += stack.len();
            let lines = Arc::make_mut(&mut stack);
            lines.shrink_to_fit();
            for line in lines {
                intern(&mut self.lines, line);
            }
        }
        intern(&mut self.stacks, &mut stack);
        leak.stack = Some(stack);
    }
}
